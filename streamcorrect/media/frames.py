"""A caller's frame, NumPy or PyAV, seen as planes and handed back in the form that it came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Generic, TypeVar

import av
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.media.cuda_frames import SEMI_PLANAR, blank_cuda_frame, can_stay, is_cuda, sample_format
from streamcorrect.media.cuda_picture import picture_of, where_it_lives
from streamcorrect.media.frame_tags import copy_tags
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import (
    FULL_RANGE,
    ChromaSiting,
    Picture,
    blank_picture,
    from_array,
    is_full_range,
    to_array,
)

Frame = TypeVar("Frame", Array, av.VideoFrame)
Draw = Callable[[Picture], None]

MOST_WAITING = 800 << 20  # bytes of frames that wait for later ones
_PACKED_RGB = {"rgb24": False, "rgba": False, "bgr24": True, "bgra": True}  # whether blue comes first
SEMI_PLANAR_TWINS = {"yuv420p": "nv12", "yuvj420p": "nv12", "yuv420p10le": "p010le"}


@dataclass(frozen=True)
class SourceFrame(Generic[Frame]):
    picture: Picture
    time: float
    redrawn: Callable[[Size, Draw], Frame]  # a new frame like this one, filled by `Draw`
    orientation: Orientation | None = None  # where the frame itself says
    # As `redrawn`, but in the named pixel format if that is the frame's own packed in another way.
    repacked: Callable[[str, Size, Draw], Frame] | None = None


def source_frame(frame: Frame, time: float, bgr: bool = False, siting: ChromaSiting = "left") -> SourceFrame[Frame]:
    """Wrap a frame. An array is copied, so that the caller may reuse its buffer while we read ahead."""
    if isinstance(frame, av.VideoFrame):
        return _from_video_frame(frame, time, siting)  # type: ignore[return-value]
    picture, channels = from_array(np.asarray(frame), bgr), np.shape(frame)[2:]

    def redrawn(size: Size, draw: Draw) -> Array:
        draw(target := blank_picture(picture, size))
        return to_array(target).reshape(size[1], size[0], *channels)

    return SourceFrame(picture, time, redrawn)


def peek(
    frames: Iterator[SourceFrame[Frame]], seconds: float
) -> tuple[list[SourceFrame[Frame]], Iterator[SourceFrame[Frame]]]:
    """Return the first seconds' frames, as far as memory allows, and an iterator that still has all the frames."""
    head: list[SourceFrame[Frame]] = []
    for frame in frames:
        head.append(frame)
        if abs(frame.time - head[0].time) >= seconds or len(head) * frame.picture.nbytes >= MOST_WAITING:
            break
    stack = head[::-1]
    return head, chain((stack.pop() for _ in range(len(stack))), frames)


def _from_video_frame(frame: av.VideoFrame, time: float, siting: ChromaSiting) -> SourceFrame[av.VideoFrame]:
    name = frame.format.name
    if name in _PACKED_RGB:
        array = source_frame(frame.to_ndarray(), time, _PACKED_RGB[name])

        def redrawn_rgb(size: Size, draw: Draw) -> av.VideoFrame:
            return copy_tags(frame, av.VideoFrame.from_ndarray(array.redrawn(size, draw), name))

        return SourceFrame(array.picture, time, redrawn_rgb, Orientation.from_rotation(frame.rotation))
    source = where_it_lives(frame)
    own = sample_format(source)

    def repacked(wanted: str, size: Size, draw: Draw) -> av.VideoFrame:
        target = _blank(source, _repacking(source, wanted), size)
        draw(picture_of(target, siting))
        return target

    def converted_back(size: Size, draw: Draw) -> av.VideoFrame:
        target = repacked(own, size, draw)
        levels = {"src_color_range": target.color_range, "dst_color_range": frame.color_range}
        return target.reformat(format=sample_format(frame), **levels)

    redrawn = partial(repacked, own) if own == sample_format(frame) else converted_back
    return SourceFrame(picture_of(source, siting), time, redrawn, Orientation.from_rotation(frame.rotation), repacked)


def _repacking(frame: av.VideoFrame, wanted: str) -> str:
    """Return the `wanted` format if it differs from the frame's only in whether chroma is interleaved."""
    own = sample_format(frame)
    if SEMI_PLANAR_TWINS.get(wanted) == own:
        return wanted if is_full_range(frame) else wanted.replace("yuvj", "yuv")
    return wanted if SEMI_PLANAR_TWINS.get(own) == wanted else own


def _blank(like: av.VideoFrame, pixel_format: str, size: Size) -> av.VideoFrame:
    """An unfilled frame with another's tags, which stays on the GPU if that one is there."""
    stays = is_cuda(like) and can_stay(pixel_format, size)
    blank = copy_tags(like, blank_cuda_frame(pixel_format, size) if stays else av.VideoFrame(*size, pixel_format))
    if is_full_range(like) and pixel_format in SEMI_PLANAR:  # a `yuvj` format may have said so by its name alone
        blank.color_range = FULL_RANGE
    return blank
