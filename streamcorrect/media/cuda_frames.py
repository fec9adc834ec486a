"""PyAV frames in an NVIDIA GPU's memory, as NVDEC gives them and NVENC takes them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import av
import numpy as np
from av.video.frame import CudaContext

from streamcorrect.arrays import Size
from streamcorrect.cuda.array import DeviceArray
from streamcorrect.cuda.driver import CudaError, Gpu, gpu
from streamcorrect.cuda.stream import Rows, stream
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.frame_tags import copy_tags

# The formats whose chroma is interleaved, which hardware codecs use, and the type of their samples.
SEMI_PLANAR: dict[str, np.dtype[Any]] = {"nv12": np.dtype(np.uint8), "p010le": np.dtype(np.uint16)}

_wrapping = threading.Lock()  # a `CudaContext` fills its caches with no lock of its own


@contextmanager
def blaming_the_decoder() -> Iterator[None]:
    """A frame on a GPU that has failed is lost, and only decoding it again in software brings it back."""
    try:
        yield
    except (CudaError, av.FFmpegError) as error:
        raise HardwareError("decoder", getattr(error, "strerror", error)) from error


def is_cuda(frame: av.VideoFrame) -> bool:
    return frame.format.name == "cuda"


def sample_format(frame: av.VideoFrame) -> str:
    """The name of the format that the frame's samples are in, wherever they are."""
    return (frame.sw_format or frame.format).name


def can_stay(pixel_format: str, size: Size) -> bool:
    """Whether PyAV can make a frame of this kind on a GPU."""
    return pixel_format in SEMI_PLANAR and size[0] % 2 == size[1] % 2 == 0


def is_resident(frame: av.VideoFrame) -> bool:
    """Whether our kernels can read the frame where it is. A caller's may be on another card, or in another context."""
    if not is_cuda(frame) or not can_stay(sample_format(frame), (frame.width, frame.height)):
        return False
    with blaming_the_decoder():
        return gpu().holds(frame.planes[0].buffer_ptr)


def in_memory(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the frame in the CPU's memory, with its format, time, tags and side data."""
    if not is_cuda(frame):
        return frame
    with blaming_the_decoder():
        downloaded = frame.reformat(format=sample_format(frame))
        stream().wait()  # FFmpeg may report success for a copy that failed
    return downloaded


def on_gpu(frame: av.VideoFrame) -> av.VideoFrame:
    """Return an NV12 or P010 frame in the GPU's memory, with its time and tags."""
    if is_cuda(frame):
        return frame
    uploaded = blank_cuda_frame(frame.format.name, (frame.width, frame.height))
    width = frame.width * SEMI_PLANAR[frame.format.name].itemsize
    with blaming_the_decoder():
        for planes in zip(frame.planes, uploaded.planes, strict=True):
            source, target = (Rows(plane.buffer_ptr, plane.line_size) for plane in planes)
            stream().upload(source, target, width, planes[0].height)
        stream().wait()  # FFmpeg may have pinned the frame, and the caller may now free it
    return copy_tags(frame, uploaded)


def blank_cuda_frame(pixel_format: str, size: Size) -> av.VideoFrame:
    """NVENC is told only the luma's address and stride, so the chroma must follow it in one allocation."""
    width, height = size
    with blaming_the_decoder():
        whole = DeviceArray.empty(stream(), (height * 3 // 2, width), SEMI_PLANAR[pixel_format])
        planes = whole[:height, :], whole[height:, :]
        with _wrapping, gpu().current():
            return av.VideoFrame.from_dlpack(planes, pixel_format, cuda_context=_ffmpeg_context(gpu()))


def device_arrays(frame: av.VideoFrame) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    """Return the Y, U and V of a resident frame, with no copy."""
    dtype = SEMI_PLANAR[sample_format(frame)]
    luma, chroma = (
        DeviceArray(plane.buffer_ptr, (plane.height, plane.width), (plane.line_size, pitch), dtype, stream(), frame)
        for plane, pitch in zip(frame.planes, (dtype.itemsize, 2 * dtype.itemsize), strict=True)
    )
    return luma, chroma, chroma.next_channel()


@cache
def _ffmpeg_context(card: Gpu) -> CudaContext:
    is_primary = card.has_ffmpegs_flags
    return CudaContext(card.ordinal, primary_ctx=is_primary, current_ctx=not is_primary)
