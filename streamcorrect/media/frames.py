"""A caller's frame, NumPy or PyAV, seen as planes and handed back in the form that it came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Generic, TypeVar

import av
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import (
    ChromaSiting,
    Picture,
    blank_frame,
    blank_picture,
    copy_tags,
    from_array,
    from_frame,
    to_array,
    to_planar,
)

Frame = TypeVar("Frame", Array, av.VideoFrame)
Draw = Callable[[Picture], None]

MOST_WAITING = 800 << 20  # bytes of frames that wait for later ones
_PACKED_RGB = {"rgb24": False, "rgba": False, "bgr24": True, "bgra": True}  # whether blue comes first


@dataclass(frozen=True)
class SourceFrame(Generic[Frame]):
    picture: Picture
    time: float
    redrawn: Callable[[Size, Draw], Frame]  # a new frame like this one, filled by `Draw`
    orientation: Orientation | None = None  # where the frame itself says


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
    planar = to_planar(frame)

    def redrawn(size: Size, draw: Draw) -> av.VideoFrame:
        target = blank_frame(planar, size)
        draw(from_frame(target, siting))
        if planar is frame:
            return target
        return target.reformat(format=name, src_color_range=target.color_range, dst_color_range=frame.color_range)

    return SourceFrame(from_frame(planar, siting), time, redrawn, Orientation.from_rotation(frame.rotation))
