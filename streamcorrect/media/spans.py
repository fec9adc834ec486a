"""A clip as spans between keyframes, whose other frames are decoded only if they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from streamcorrect.media.filters import fitted
from streamcorrect.media.opening import open_video
from streamcorrect.media.picture import Picture, from_frame
from streamcorrect.media.reader import Clip, open_clip
from streamcorrect.media.sampling import Keyframes
from streamcorrect.settings import Settings
from streamcorrect.threads import ahead, shared_cores

_INDEXED = ("mov", "matroska")  # in others a seek may miss its keyframe, and the clock may restart


class TimedPicture(NamedTuple):
    time: float
    picture: Picture


@dataclass(frozen=True)
class Span:
    first: TimedPicture
    next: TimedPicture | None  # the following span's first
    frames: Callable[[], Iterator[TimedPicture]]  # up to and with `next`; to be read before the following span


def spans(
    path: Path, shortest: float, settings: Settings, offset: float, known: Keyframes | None = None
) -> Iterator[Span]:
    """Of at least `shortest` seconds each. Times are those of `Clip.frames`, plus `offset`. Keyframes that are `known`
    are taken from there, and not decoded again."""
    with open_clip(path, settings.start, settings.end, fps=settings.fps, threads=shared_cores()) as clip:
        first = TimedPicture(offset + (clip.first.time or 0), from_frame(clip.first))
        if clip.kind not in _INDEXED:
            yield Span(first, None, partial(_every_frame, clip, offset))
            return
        with open_video(path) as skipping, open_video(path) as reading:
            until = inf if clip.until is None else offset + float(clip.until)
            keyframes, frames = (_Seeker(*opened, clip, offset, until) for opened in (skipping, reading))
            reading[1].codec_context.thread_type = "AUTO"
            with ahead(keyframes.keyframes(first.time, shortest, known or {}), 2, "keyframes") as later:
                for here, there in pairwise(chain([first], later, [None])):
                    assert here
                    yield Span(here, there, partial(frames.between, here.time, there.time if there else inf))


def every_frame(path: Path, settings: Settings, offset: float, joined: Sequence[Path] = ()) -> Iterator[TimedPicture]:
    """On the same clock."""
    with open_clip(path, settings.start, settings.end, fps=settings.fps, threads=shared_cores()) as clip:
        yield from _every_frame(clip, offset, joined)


def _every_frame(clip: Clip, offset: float, joined: Sequence[Path] = ()) -> Iterator[TimedPicture]:
    for frame in clip.frames(joined):
        clip.packets.clear()
        yield TimedPicture(offset + (frame.time or 0), from_frame(frame))


class _Seeker:
    """It passes over damage, which the pass that corrects the clip reports."""

    def __init__(
        self, container: InputContainer, video: av.VideoStream, clip: Clip, offset: float, until: float
    ) -> None:
        self._container, self._video, self._clip = container, video, clip
        self._time_base = float(video.time_base or clip.time_base)
        self._offset, self._until = offset - float(clip.shift), until

    def keyframes(self, after: float, spacing: float, known: Keyframes) -> Iterator[TimedPicture]:
        target = after + spacing
        while self._seek(target, backward=False):
            if not (frame := self._next_keyframe(after, known)) or frame.time >= self._until:
                return
            yield frame
            after, target = frame.time, frame.time + spacing

    def between(self, start: float, end: float) -> Iterator[TimedPicture]:
        for packet in self._packets() if self._seek(start, backward=True) else ():
            for frame in self._timed(self._decoded(packet)):
                if frame.time > end or frame.time >= self._until:
                    return
                yield frame

    def _next_keyframe(self, after: float, known: Keyframes) -> TimedPicture | None:
        for packet in self._packets():
            if packet.is_keyframe:
                frame = None if packet.pts is None else known.pop(packet.pts, None)
                frames = self._timed([frame] if frame else self._decoded(packet) + self._decoded(None))
                self._video.codec_context.flush_buffers()
                if frames and frames[0].time > after:
                    return frames[0]
        return None

    def _seek(self, time: float, backward: bool) -> bool:
        try:
            position = round((time - self._offset) / self._time_base)
            self._container.seek(position, backward=backward, stream=self._video)
        except av.FFmpegError:
            return False
        return True

    def _packets(self) -> Iterator["av.Packet[av.VideoStream]"]:
        try:
            yield from self._container.demux(self._video)
        except av.FFmpegError:
            return

    def _decoded(self, packet: "av.Packet[av.VideoStream] | None") -> list[av.VideoFrame]:
        try:
            return self._video.codec_context.decode(packet)
        except av.FFmpegError:
            return []

    def _timed(self, frames: list[av.VideoFrame]) -> list[TimedPicture]:
        return [
            TimedPicture(
                self._offset + frame.pts * self._time_base, from_frame(fitted(frame, self._clip.first, Fraction(1)))
            )
            for frame in frames
            if frame.pts is not None
        ]
