"""Measures what takes every frame, through one range of a recording. This may run in another process."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import NamedTuple

from streamcorrect.analysis.motion.record import Motion, frame_record
from streamcorrect.analysis.motion.tracker import Tracker
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.series import Downs, Silhouettes
from streamcorrect.analysis.visits import Cuts, Sampler, Visit
from streamcorrect.arrays import Mask
from streamcorrect.lens.footage import ROUNDING, Footage, LensChoice
from streamcorrect.lens.graphics import is_graphics
from streamcorrect.media.decode.intervals import TimedPicture
from streamcorrect.media.decode.ranges import KeyframeRange
from streamcorrect.pipeline.instruments import Instruments, student_threads
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.recording import Recording
from streamcorrect.settings import Settings
from streamcorrect.threads import prefetch
from streamcorrect.workers import stop_if_abandoned

_QUEUED_PIXELS = 10 * 1920 * 1080  # decoded frames are queued, so that decoding goes on during an observation


class MeasuredFrame(NamedTuple):
    motion: Motion  # only its time, unless the camera is tracked
    record: bytes
    begins_shot: bool


@dataclass
class Memory:
    """All that one frame leaves for the next."""

    cuts: Cuts
    tracker: Tracker
    time: float = -inf


class Sightings(NamedTuple):
    subjects: tuple[PackedObservation, ...]
    downs: tuple[PackedObservation, ...]
    graphics: list[tuple[float, bool]]  # whether the frames at some times are graphics


@dataclass(frozen=True)
class Measuring:
    """Reading begins at `span`, or with the recording. Frames before `start` only let the tracker settle."""

    recording: Recording
    lens: LensChoice
    needs: Needs
    settings: Settings
    people: Sequence[PackedObservation]  # the keyframe pass's observations, which guide the tracker
    finds_graphics: bool
    threads: int
    span: KeyframeRange | None = None
    start: float = -inf
    end: float = inf
    memory: Memory | None = None  # that of the range before, to carry on from

    def __call__(self) -> tuple[list[MeasuredFrame], Sightings, Memory]:
        frames: list[MeasuredFrame] = []
        return frames, *self.measure(frames.append)

    def measure(self, take: Callable[[MeasuredFrame], None]) -> tuple[Sightings, Memory]:
        footage, people_at = self.recording.footage, _last_seen(self.people)
        instruments = Instruments(footage, self.lens, self.settings, student_threads(self.threads))
        memory = self.memory or Memory(Cuts([shot.start for shot in self.lens.shots]), Tracker(footage.facts))
        lookout = _Lookout(instruments, self.needs, self.finds_graphics)
        with closing(self._frames()) as frames:
            for frame in frames:
                stop_if_abandoned()
                if frame.time <= memory.time:  # measured already, or of a chapter that ran past its stated length
                    continue
                memory.time, motion, record = frame.time, Motion(frame.time), b""
                if begins_shot := memory.cuts.begins_shot(frame):
                    memory.tracker = Tracker(footage.facts)
                if self.needs.motion:
                    lens = instruments.upright_lens(frame.time)
                    motion = memory.tracker(frame.picture, frame.time, lens, people_at(frame.time))
                    record = frame_record(motion)
                if frame.time >= self.start:
                    lookout.add(frame, begins_shot)
                take(MeasuredFrame(motion, record, begins_shot))
        return lookout.sightings(ends_shot=self.end == inf), memory

    def _frames(self) -> Generator[TimedPicture]:
        width, height = self.recording.footage.size
        depth = max(2, _QUEUED_PIXELS // (width * height))
        with (
            closing(self.recording.frames(self.span, self.threads)) as frames,
            nullcontext(frames) if self.span else prefetch(frames, depth, "decode") as decoded,
        ):
            for frame in decoded:
                if frame.time >= self.end:
                    return
                yield frame


class _Lookout:
    """Observes some of the frames: for people to follow, for the way down, and for graphics."""

    def __init__(self, instruments: Instruments, needs: Needs, finds_graphics: bool) -> None:
        self._subjects = Silhouettes(instruments.observer(Needs(subjects=True))) if needs.subjects else None
        self._downs = Downs(instruments.observer(Needs(downs=True))) if needs.downs else None
        self._kinds = _GraphicsVotes(instruments.footage) if finds_graphics else None
        paced = ((self._subjects, Needs(subjects=True)), (self._downs, Needs()), (self._kinds, Needs()))
        self._visitors = [(Sampler(instruments.interval(pace)), visitor) for visitor, pace in paced if visitor]

    def add(self, frame: TimedPicture, begins_shot: bool) -> None:
        for sampler, visitor in self._visitors:
            for visit in sampler.visits(frame, begins_shot):
                visitor.add(visit)

    def sightings(self, ends_shot: bool) -> Sightings:
        for sampler, visitor in self._visitors if ends_shot else ():
            for visit in sampler.end_shot():
                visitor.add(visit)
        subjects, downs = (series.observations if series else () for series in (self._subjects, self._downs))
        return Sightings(subjects, downs, self._kinds.votes if self._kinds else [])


class _GraphicsVotes:
    def __init__(self, footage: Footage) -> None:
        self._footage, self.votes = footage, list[tuple[float, bool]]()

    def add(self, visit: Visit) -> None:
        self.votes.append((visit.frame.time, is_graphics(visit.frame.picture, self._footage)))


def last_before(people: Sequence[PackedObservation], time: float) -> int:
    """Return the index of the last observation that was made by this time, or -1."""
    return bisect_right(people, time + ROUNDING, key=lambda seen: seen.time) - 1


def _last_seen(people: Sequence[PackedObservation]) -> Callable[[float], Mask | None]:
    @lru_cache(maxsize=1)
    def mask(index: int) -> Mask | None:
        return people[index].unpacked().people if index >= 0 else None

    return lambda time: mask(last_before(people, time))
