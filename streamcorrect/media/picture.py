"""One view of NumPy arrays and PyAV frames alike: planes of samples, and what their values mean."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from streamcorrect.arrays import Array, Size
from streamcorrect.errors import MediaError
from streamcorrect.media.averaging import averaged, halved
from streamcorrect.media.cuda_frames import SEMI_PLANAR, in_memory, on_gpu, sample_format
from streamcorrect.media.frame_tags import copy_tags

ChromaSiting = Literal["left", "center", "topleft", "top", "bottomleft", "bottom"]

LIMITED_RANGE, FULL_RANGE = 1, 2  # FFmpeg's AVCOL_RANGE_MPEG and AVCOL_RANGE_JPEG
BT709, BT601, BT2020 = 1, 6, 9  # AVColorSpace; Rec. 709's primaries and transfer are 1 too
_PQ = 16  # AVCOL_TRC_SMPTE2084
# The luma weights of red and blue, by AVColorSpace.
_LUMA_WEIGHTS = {BT709: (0.2126, 0.0722), BT601: (0.299, 0.114), BT2020: (0.2627, 0.0593)}
_COLORSPACES = {1: BT709, 5: BT601, 6: BT601, 9: BT2020, 10: BT2020}


@dataclass(frozen=True)
class Plane:
    """Sample (i, j) lies at the luma position (i, j)·step + offset."""

    samples: Array  # (rows, cols) of uint8 or uint16. A row is contiguous, or interleaved with the next plane's
    black: int
    step: tuple[int, int] = (1, 1)
    offset: tuple[float, float] = (0, 0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.samples.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.samples.dtype

    def window(self, rows: slice, cols: slice) -> "Plane":
        return replace(self, samples=self.samples[rows, cols])

    def averaged(self, size: Size) -> Array:
        return averaged(self.samples, size)

    def halved(self, times: int) -> Array:
        samples = self.samples
        for _ in range(times):
            samples = halved(samples)
        return samples


@dataclass(frozen=True)
class Picture:
    planes: tuple[Plane, ...]
    peak: int  # the largest code value; P010's is 1023 << 6, since it keeps its codes in the top bits
    to_rgb: Array  # (3, colour planes + 1): an affine map from code values to RGB 0..255
    pq: bool = False

    @property
    def size(self) -> Size:
        height, width = self.planes[0].shape
        return width, height

    @property
    def nbytes(self) -> int:
        return sum(plane.shape[0] * plane.shape[1] * plane.dtype.itemsize for plane in self.planes)

    def part(self, left: int, top: int, size: Size) -> "Picture":
        """A window onto the same samples."""

        def window(plane: Plane) -> Plane:
            x, y = plane.step
            rows, cols = slice(top // y, -(-(top + size[1]) // y)), slice(left // x, -(-(left + size[0]) // x))
            return plane.window(rows, cols)

        return replace(self, planes=tuple(map(window, self.planes)))

    def downloaded(self) -> "Picture":
        """The picture with its samples in the CPU's memory."""
        return self

    def reduced(self, step: int) -> "Picture":
        """For the CPU to read at every frame. A picture on a device comes down `step` times smaller each way, and one
        in the CPU's memory is returned as it is."""
        return self

    def grey(self, size: Size) -> Array:
        """Brightness as uint8 with black at 0, shrunk to `size`."""
        plane = self.planes[1 if len(self.planes) > 2 and self.planes[1].black == 0 else 0]  # green, or luma
        small = plane.averaged(size)
        return cv2.addWeighted(
            small, 255 / (self.peak - plane.black), small, 0, -plane.black * 255 / self.peak, dtype=0
        )


def is_planar(layout: av.VideoFormat) -> bool:
    """Whether this is a YUV format with a plane of integers for each component."""
    components = layout.components
    yuv = layout.name.startswith(("yuv", "gray")) and not layout.is_big_endian and "f" not in layout.name
    return yuv and all(part.plane == index and 8 <= part.bits <= 16 for index, part in enumerate(components))


@cache
def _planar_format(pixel_format: str) -> str:
    """The planar YUV format that holds this one's samples with the least change."""
    layout = av.VideoFormat(pixel_format)
    if is_planar(layout):
        return layout.name
    halved = [layout.chroma_width(64) < 64, layout.chroma_height(64) < 64]
    deep = max(part.bits for part in layout.components) > 8
    alpha = "a" if any(part.is_alpha for part in layout.components) else ""
    return f"yuv{alpha}{'420' if halved[1] else '422' if halved[0] else '444'}p{'10le' if deep else ''}"


def to_planar(frame: av.VideoFrame) -> av.VideoFrame:
    frame = in_memory(frame)
    name = _planar_format(frame.format.name)
    if name == frame.format.name:
        return frame
    if frame.format.is_rgb or frame.format.has_palette:
        planar = frame.reformat(format=name, dst_colorspace="ITU709", dst_color_range="MPEG")
        planar.colorspace, planar.color_range = 1, 1
        return planar
    return frame.reformat(format=name, src_color_range=frame.color_range, dst_color_range=frame.color_range)


def resamplable(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the frame in a form that `from_frame` takes, with the least change."""
    return in_memory(frame) if sample_format(frame) in SEMI_PLANAR else to_planar(frame)


def is_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj")


def colorspace_of(frame: av.VideoFrame) -> int:
    """The frame's colour matrix or, where it states none, the one that players assume."""
    return _COLORSPACES.get(frame.colorspace, BT709 if frame.height > 576 else BT601)


def is_transparent(frame: av.VideoFrame) -> bool:
    """Whether any part of a planar frame can be seen through."""
    if not frame.format.name.startswith("yuva"):
        return False
    picture = from_frame(frame)
    return bool(picture.planes[3].samples.min() < 0.99 * picture.peak)


def for_encoder(frame: av.VideoFrame, encoder: av.VideoCodecContext, reformatter: VideoReformatter) -> av.VideoFrame:
    """Convert the frame to the encoder's pixel format, and to its range and Rec. 709's matrix where it states them."""
    is_for_gpu = encoder.pix_fmt == "cuda"
    wanted = (encoder.sw_format or frame.sw_format or frame.format).name if is_for_gpu else encoder.pix_fmt
    source = FULL_RANGE if is_full_range(frame) else LIMITED_RANGE
    target = encoder.color_range or source
    changes: dict[str, Any] = {"format": wanted, "src_color_range": source, "dst_color_range": target}
    if encoder.colorspace == BT709 and frame.colorspace != BT709 and colorspace_of(frame) == BT601:
        changes |= {"src_colorspace": "ITU601", "dst_colorspace": "ITU709"}
    if sample_format(frame) != wanted or source != target or "dst_colorspace" in changes:
        frame = reformatter.reformat(in_memory(frame), **changes)
    return on_gpu(frame) if is_for_gpu else in_memory(frame)


def from_frame(frame: av.VideoFrame, siting: ChromaSiting = "left") -> Picture:
    """Wrap the memory of a planar YUV, NV12 or P010 frame, so that writing to the planes writes to the frame."""
    like, name = coding_of(frame, siting), frame.format.name
    arrays = []
    for index, plane in enumerate(frame.planes):
        rows = np.frombuffer(plane, like.planes[0].dtype).reshape(plane.height, -1)  # type: ignore[call-overload]
        channels = 2 if index and name in SEMI_PLANAR else 1
        arrays += [rows[:, channel : plane.width * channels : channels] for channel in range(channels)]
    planes = (Plane(new, coded.black, coded.step, coded.offset) for new, coded in zip(arrays, like.planes, strict=True))
    return Picture(tuple(planes), like.peak, like.to_rgb, like.pq)


def coding_of(frame: av.VideoFrame, siting: ChromaSiting) -> Picture:
    """A picture with no samples, which holds all that is the same in every frame of this format and colour."""
    return _coding(sample_format(frame), is_full_range(frame), colorspace_of(frame), siting, frame.color_trc == _PQ)


@cache
def _coding(pixel_format: str, is_full: bool, colorspace: int, siting: ChromaSiting, is_pq: bool) -> Picture:
    layout = av.VideoFormat(pixel_format)
    bits = layout.components[0].bits
    spare = 8 * SEMI_PLANAR[pixel_format].itemsize - bits if pixel_format in SEMI_PLANAR else 0
    unit, peak = 1 << bits + spare - 8, (1 << bits) - 1 << spare
    step = (64 // layout.chroma_width(64), 64 // layout.chroma_height(64))
    across = 0 if siting.endswith("left") else 0.5
    down = 0 if siting.startswith("top") else 1 if siting.startswith("bottom") else 0.5
    nothing = np.zeros((0, 0), np.uint8 if bits == 8 else np.uint16)
    luma, alpha = Plane(nothing, 0 if is_full else 16 * unit), Plane(nothing, 0)
    chroma = Plane(nothing, 128 * unit, step, (across * (step[0] - 1), down * (step[1] - 1)))
    planes = (luma, chroma, chroma, alpha)[: len(layout.components)]

    red, blue = _LUMA_WEIGHTS[colorspace]
    from_chroma = np.array([[0, 1 - red], [blue * (blue - 1), red * (red - 1)], [1 - blue, 0]]) * 2
    from_chroma[1] /= 1 - red - blue
    spans = np.array([peak] * 3 if is_full else [219 * unit, 224 * unit, 224 * unit])
    linear = (255 * np.column_stack([np.ones(3), from_chroma]) / spans)[:, : len(planes)]
    return Picture(planes, peak, np.column_stack([linear, -linear @ [plane.black for plane in planes[:3]]]), is_pq)


def blank_frame(like: av.VideoFrame, size: Size) -> av.VideoFrame:
    """An unfilled frame with another's format, colour tags and time."""
    return copy_tags(like, av.VideoFrame(*size, like.format.name))


def from_array(array: Array, bgr: bool = False) -> Picture:
    """Copy an array that is (height, width), or has 1 to 4 channels: grey or colour, then any alpha."""
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.dtype not in (np.uint8, np.uint16) or array.ndim not in (2, 3) or not 1 <= channels <= 4:
        raise MediaError(f"a frame is uint8 or uint16 with 1 to 4 channels, not {array.dtype} of shape {array.shape}")
    if not array.size:
        raise MediaError(f"a frame of shape {array.shape} is empty")
    peak = int(np.iinfo(array.dtype).max)
    colours = np.ones((3, 1)) if channels < 3 else np.eye(3)[:: -1 if bgr else 1]
    planes = tuple(Plane(samples, 0) for samples in cv2.split(np.ascontiguousarray(array)))
    return Picture(planes, peak, np.column_stack([colours * 255 / peak, np.zeros(3)]))


def blank_picture(like: Picture, size: Size) -> Picture:
    """An unfilled picture like one from `from_array`."""
    return replace(like, planes=tuple(Plane(np.empty(size[::-1], p.samples.dtype), 0) for p in like.planes))


def to_array(picture: Picture) -> Array:
    return cv2.merge([plane.samples for plane in picture.planes])
