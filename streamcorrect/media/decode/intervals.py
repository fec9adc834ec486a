"""Reads a clip as keyframe intervals. The frames between keyframes are decoded only on request.

Times count from the start of the whole clip, however it is trimmed, plus an `offset`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

import av

from streamcorrect.media.decode.filters import fitted
from streamcorrect.media.decode.ranges import KeyframeRange, open_range
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.decode.sampling import Keyframes
from streamcorrect.media.decode.seeking import SEEKABLE, Spacing, frames_from, keyframes
from streamcorrect.media.picture import Picture, from_frame
from streamcorrect.threads import shared_cores


class TimedPicture(NamedTuple):
    time: float
    picture: Picture


@dataclass(frozen=True)
class KeyframeInterval:
    first: TimedPicture
    next: TimedPicture | None  # the first frame of the following interval
    frames: Callable[[], Iterator[TimedPicture]]  # these include `next`; read them before taking the next interval


def keyframe_intervals(
    path: Path,
    spacing: Spacing,
    start: float | None = None,
    end: float | None = None,
    fps: float | None = None,
    offset: float = 0,
    known: Keyframes | None = None,
) -> Iterator[KeyframeInterval]:
    """Keyframes in `known` are not decoded again. A clip that has no reliable index is a single interval."""
    with open_clip(path, start, end, fps=fps) as clip:
        offset += float(clip.skipped)
        first = TimedPicture(offset + (clip.first.time or 0), from_frame(clip.first))
        if clip.kind not in SEEKABLE:
            yield KeyframeInterval(first, None, partial(_every_frame, clip, offset))
            return
        clock = _Clock(clip, offset)

        def between(start: float, end: float) -> Iterator[TimedPicture]:
            return clock.timed(frames_from(clip.video, clock.ticks(start)), end)

        with keyframes(path, clock.ticks(first.time), spacing, known or {}) as later:
            for here, there in pairwise(chain([first], clock.timed(later), [None])):
                assert here
                yield KeyframeInterval(here, there, partial(between, here.time, there.time if there else inf))


def every_frame(
    path: Path, start: float | None = None, end: float | None = None, fps: float | None = None, offset: float = 0
) -> Iterator[TimedPicture]:
    with open_clip(path, start, end, fps=fps, threads=shared_cores()) as clip:
        yield from _every_frame(clip, offset + float(clip.skipped))


def every_frame_from(span: KeyframeRange, offset: float, threads: int) -> Iterator[TimedPicture]:
    """Yield the frames from the start of a range to the end of its trimmed file."""
    with open_range(span, threads) as clip:
        yield from _every_frame(clip, offset + float(clip.skipped))


def _every_frame(clip: Clip, offset: float) -> Iterator[TimedPicture]:
    for frame in clip.frames():
        clip.packets.clear()
        yield TimedPicture(offset + (frame.time or 0), from_frame(frame))


class _Clock:
    """Converts between a file's stored timestamps and the times of `Clip.frames` plus an offset."""

    def __init__(self, clip: Clip, offset: float) -> None:
        self._clip, self._origin = clip, offset - float(clip.shift)
        self._until = inf if clip.until is None else offset + float(clip.until)
        self.tick = float(clip.video.time_base or clip.time_base)

    def ticks(self, time: float) -> int:
        return round((time - self._origin) / self.tick)

    def timed(self, frames: Iterator[av.VideoFrame], end: float = inf) -> Iterator[TimedPicture]:
        """Yield the frames with their times, up to and including `end`, and stop at the end of the trimmed clip."""
        for frame in frames:
            if frame.pts is None:
                continue
            if (time := self._origin + frame.pts * self.tick) > end or time >= self._until:
                return
            yield TimedPicture(time, from_frame(fitted(frame, self._clip.first, Fraction(1))))
