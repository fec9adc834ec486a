"""A picture in an NVIDIA GPU's memory. Its thumbnails are made there, and a plane comes down only if it is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import av
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.cuda.array import DeviceArray
from streamcorrect.cuda.shrinking import shrunk
from streamcorrect.cuda.stream import stream
from streamcorrect.media.cuda_frames import blaming_the_decoder, device_arrays, is_cuda, is_resident
from streamcorrect.media.picture import ChromaSiting, Picture, Plane, coding_of, from_frame, resamplable


class CudaPlane(Plane):
    on_gpu: DeviceArray

    def __init__(self, on_gpu: DeviceArray, like: Plane) -> None:
        vars(self).update(on_gpu=on_gpu, black=like.black, step=like.step, offset=like.offset)

    @cached_property
    def samples(self) -> Array:  # type: ignore[override]
        with blaming_the_decoder():
            return self.on_gpu.downloaded()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.on_gpu.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.on_gpu.dtype

    def window(self, rows: slice, cols: slice) -> "CudaPlane":
        return CudaPlane(self.on_gpu[rows, cols], self)

    def averaged(self, size: Size) -> Array:
        small = shrunk(self.on_gpu, size)
        return super().averaged(size) if small is None else small

    def halved(self, times: int) -> Array:
        return self.in_boxes(1 << times) if times else self.samples

    def in_boxes(self, side: int) -> Array:
        """The mean of each whole box of `side` by `side` samples."""
        rows, cols = (max(1, length // side) for length in self.shape)
        return self.window(slice(rows * side), slice(cols * side)).averaged((cols, rows))


@dataclass(frozen=True)
class CudaPicture(Picture):
    planes: tuple[CudaPlane, ...]

    @classmethod
    def over(cls, arrays: Sequence[DeviceArray], like: Picture) -> "CudaPicture":
        return cls(tuple(map(CudaPlane, arrays, like.planes)), like.peak, like.to_rgb, like.pq)

    @classmethod
    def blank_like(cls, picture: Picture) -> "CudaPicture":
        """An unfilled picture that is packed as one in the CPU's memory is."""
        stored = _stored([plane.samples for plane in picture.planes])
        arrays = [DeviceArray.empty(stream(), array.shape, array.dtype, _channels(array)) for array in stored]
        return cls.over([*arrays, arrays[-1].next_channel()][: len(picture.planes)], picture)

    @property
    def on_gpu(self) -> Picture:
        """The picture with device arrays for samples, to hand to a kernel."""
        return self._with([cast(Array, plane.on_gpu) for plane in self.planes])

    def blank_in_memory(self) -> Picture:
        """An unfilled picture in the CPU's memory that is packed as this one is."""
        stored = _stored([plane.on_gpu for plane in self.planes])
        blanks = (np.empty((*array.shape, _channels(array)), array.dtype) for array in stored)
        return self._with([channel for blank in blanks for channel in np.moveaxis(blank, 2, 0)])

    def copy_from(self, picture: Picture) -> None:
        for ours, theirs in self._beside(picture):
            ours.copy_from(theirs)

    def copy_to(self, picture: Picture) -> None:
        for ours, theirs in self._beside(picture):
            ours.copy_to(theirs)

    def downloaded(self) -> Picture:
        with blaming_the_decoder():
            self.copy_to(picture := self.blank_in_memory())
        return picture

    def reduced(self, step: int) -> Picture:
        def smaller(plane: CudaPlane) -> Plane:
            x, y = ((at + (gap - 1) * (step - 1) / 2) / step for at, gap in zip(plane.offset, plane.step, strict=True))
            return Plane(plane.in_boxes(step), plane.black, plane.step, (x, y))

        return Picture(tuple(map(smaller, self.planes)), self.peak, self.to_rgb, self.pq)

    def _with(self, samples: list[Array]) -> Picture:
        planes = (Plane(new, old.black, old.step, old.offset) for new, old in zip(samples, self.planes, strict=True))
        return Picture(tuple(planes), self.peak, self.to_rgb, self.pq)

    def _beside(self, picture: Picture) -> list[tuple[DeviceArray, Array]]:
        stored = _stored([plane.on_gpu for plane in self.planes])
        return [(array, plane.samples) for array, plane in zip(stored, picture.planes, strict=False)]


def where_it_lives(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the frame itself if a kernel can read it there, and otherwise the nearest copy in the CPU's memory."""
    return frame if is_resident(frame) else resamplable(frame)


def picture_of(frame: av.VideoFrame, siting: ChromaSiting = "left") -> Picture:
    """Wrap the memory of a frame from `where_it_lives` or from a clip, on a GPU or not."""
    if is_cuda(frame):
        return CudaPicture.over(device_arrays(frame), coding_of(frame, siting))
    return from_frame(frame, siting)


def device_picture(channels: Sequence[DeviceArray], peak: int) -> Picture:
    """Return arrays of one size, whose black is 0, as `CudaPicture.on_gpu` would."""
    return Picture(tuple(Plane(cast(Array, array), 0) for array in channels), peak, np.zeros((3, len(channels) + 1)))


def _stored(arrays: list[Any]) -> list[Any]:
    """Leave out a last plane that is interleaved with the one before, whose rows hold them both."""
    return arrays[:-1] if _channels(arrays[-1]) > 1 else arrays


def _channels(array: Array | DeviceArray) -> int:
    return array.strides[1] // array.dtype.itemsize
