"""The two passes over a recording: a quick one over its keyframes, and one over every frame for a view that moves."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from math import inf, isfinite
from pathlib import Path

from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.series import Downs, Series, Silhouettes
from streamcorrect.analysis.visits import Cuts, Sampler, Visit, keyframe_visits
from streamcorrect.arrays import Mask
from streamcorrect.lens.calibrations import load_lens_file
from streamcorrect.lens.footage import ROUNDING, Footage, LensChoice
from streamcorrect.lens.graphics import is_graphics
from streamcorrect.lens.readout import StatedReadout
from streamcorrect.pipeline.analysis import FramePass, KeyframePass
from streamcorrect.pipeline.gyros import gyro_logs
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.recording import Recording
from streamcorrect.settings import Settings
from streamcorrect.threads import prefetch

Progress = Callable[[int, int | None], None]  # frames done, and the total where it is known; raise to cancel

_QUEUED_PIXELS = 10 * 1920 * 1080  # decoded frames are queued, so that decoding goes on during an observation
_CLOSEST_KEYFRAMES = 0.45  # seconds; nearer ones cost as much as decoding every frame


class EditFoundError(Exception):
    """The video is not one take from one camera, so one lens may not suit all of it."""


def keyframe_pass(
    recording: Recording, instruments: Instruments, lens: LensChoice, needs: Needs, relaxes: bool, watches: bool
) -> KeyframePass | None:
    """Observe people and lines at keyframes, or return None if there is nothing to do.

    With `watches`, the first cut or graphics raises `EditFoundError`. For `relaxes`, see `Series`."""
    if not (needs.people or needs.lines or watches):
        return None
    people = Series(instruments.observer(Needs(people=True)), relaxes) if needs.people else None
    lines = Series(instruments.observer(Needs(lines=True), fine=True)) if needs.lines else None
    seconds, starts = instruments.interval(Needs()), []
    with closing(recording.keyframe_intervals(max(0.9 * seconds, _CLOSEST_KEYFRAMES))) as intervals:
        for visit in keyframe_visits(intervals, seconds, [shot.start for shot in lens.shots]):
            starts += [visit.frame.time] * visit.begins_shot
            if watches and (len(starts) > 1 or is_graphics(visit.frame.picture, instruments.footage)):
                raise EditFoundError
            for series in filter(None, (people, lines)):
                series.add(visit)
    return KeyframePass(
        tuple(starts[1:]), people.observations if people else None, lines.observations if lines else None
    )


def frame_pass(
    recording: Recording,
    instruments: Instruments,
    lens: LensChoice,
    needs: Needs,
    settings: Settings,
    people: Sequence[PackedObservation],
    finds_graphics: bool,
    progress: Progress | None,
) -> FramePass:
    """Measure what takes every frame. `people` are the keyframe pass's observations, which guide the tracker."""
    from streamcorrect.analysis.motion.meter import MotionMeter  # SciPy is slow to import

    footage, (start, end) = instruments.footage, recording.observed
    logs, notes = gyro_logs(recording.starts, settings) if needs.motion else ([], [])
    stated = _stated_readout(lens, settings, footage) if needs.motion else None
    meter = MotionMeter(footage, instruments.upright_lens, settings.readout, logs, stated) if needs.motion else None
    subjects = Silhouettes(instruments.observer(Needs(subjects=True))) if needs.subjects else None
    downs = Downs(instruments.observer(Needs(downs=True))) if needs.downs else None
    kinds = _GraphicsVotes(footage) if finds_graphics else None
    paced = ((subjects, Needs(subjects=True)), (downs, Needs()), (kinds, Needs()))
    visitors = [(Sampler(instruments.interval(pace)), visitor) for visitor, pace in paced if visitor]

    cuts, people_at = Cuts([shot.start for shot in lens.shots]), _last_seen(people)
    times, starts = list[float](), list[float]()
    expected = round((end - start) * recording.rate) if isfinite(end) else None
    depth = max(2, _QUEUED_PIXELS // (footage.size[0] * footage.size[1]))
    with closing(recording.frames()) as frames, prefetch(frames, depth, "decode") as decoded:
        for frame in decoded:
            if frame.time <= (times[-1] if times else -inf):  # a chapter that ran past its stated length
                continue
            times.append(frame.time)
            starts += [frame.time] * (begins_shot := cuts.begins_shot(frame))
            if meter:
                meter.add(frame.picture, frame.time, people_at(frame.time), begins_shot)
            for sampler, visitor in visitors:
                for visit in sampler.visits(frame, begins_shot):
                    visitor.add(visit)
            if progress:
                progress(len(times), expected or None)
    for sampler, visitor in visitors:
        for visit in sampler.end_shot():
            visitor.add(visit)

    motion = meter.result() if meter else CameraMotion.at_rest(times, starts[1:])
    return FramePass(
        tuple(starts[1:]),
        replace(motion, notes=(*notes, *motion.notes)),
        needs.motion,
        kinds.graphics if kinds else (),
        subjects.observations if subjects else None,
        downs.observations if downs else None,
    )


class _GraphicsVotes:
    """Finds the shots that are mostly graphics, so that rolling credits are not taken for camera shake."""

    def __init__(self, footage: Footage) -> None:
        self._footage, self._votes = footage, dict[float, list[bool]]()

    def add(self, visit: Visit) -> None:
        if visit.begins_shot:
            self._shot = self._votes[visit.frame.time] = []
        self._shot.append(is_graphics(visit.frame.picture, self._footage))

    @property
    def graphics(self) -> tuple[float, ...]:
        return tuple(start for start, votes in self._votes.items() if sum(votes) > len(votes) / 2)


def _stated_readout(lens: LensChoice, settings: Settings, footage: Footage) -> StatedReadout | None:
    """Return the readout time in the lens's profile, if that was named as a file."""
    path = Path(settings.lens).expanduser()
    return load_lens_file(path, footage.size).readout if lens.source == "profile" and path.is_file() else None


def _last_seen(people: Sequence[PackedObservation]) -> Callable[[float], Mask | None]:
    @lru_cache(maxsize=1)
    def mask(index: int) -> Mask | None:
        return people[index - 1].unpacked().people if index else None

    return lambda time: mask(bisect_right(people, time + ROUNDING, key=lambda seen: seen.time))
