"""The pass over every frame, for a view that moves. Keyframe ranges are measured side by side, and joined.

Each range runs on a little into the next, whose tracker settles meanwhile. A new tracker lacks the old one's history,
so it could take a lorry that fills the view for the scene. Where the two disagree, the old one carries on instead."""

import logging
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from math import inf, isfinite
from pathlib import Path

import numpy as np

from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.people import detector_of
from streamcorrect.geometry.mesh import HD_DIAGONAL
from streamcorrect.lens.calibrations import load_lens_file
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.readout import StatedReadout
from streamcorrect.media.decode.ranges import IrregularError, KeyframeRange
from streamcorrect.pipeline.analysis import FramePass
from streamcorrect.pipeline.gyros import gyro_logs
from streamcorrect.pipeline.measuring import MeasuredFrame, Measuring, Sightings, last_before
from streamcorrect.pipeline.passes import Progress
from streamcorrect.settings import Settings
from streamcorrect.threads import cores
from streamcorrect.workers import WorkerDiedError, Workers, awaited

log = logging.getLogger(__name__)

_SETTLING, _COMPARED = 16, 6  # frames that two ranges share, and the last of those in which they must agree
_SAME_PIXELS, _SAME_SHARE = 0.3, 0.25  # how far they may differ: at 1080p, and as a share of the rotation


def prepare_frame_pass(workers: Workers, ranges: Sequence[KeyframeRange]) -> None:
    if len(ranges) > 1:
        workers.prepare(workers.at_once(len(ranges), cores()), Measuring.__module__)


def frame_pass(
    whole: Measuring, ranges: Sequence[KeyframeRange], workers: Workers, progress: Progress | None
) -> FramePass:
    if len(ranges) > 1:
        # The student keeps to the CPU, and a detector to this process, so that no worker loads PyTorch.
        is_builtin = detector_of(whole.settings) == "builtin"
        light = replace(whole, settings=whole.settings.model_copy(update={"device": "cpu"})) if is_builtin else whole
        stays_here = not is_builtin and (whole.needs.subjects or whole.needs.downs)
        try:
            return _in_ranges(light, ranges, Workers() if stays_here else workers, progress)
        except (IrregularError, WorkerDiedError) as error:
            log.debug("Measuring again in one piece, since %s", error)
    found = _Found(whole, progress)
    return found.result([whole.measure(found.add)[0]])


def _in_ranges(
    whole: Measuring, ranges: Sequence[KeyframeRange], workers: Workers, progress: Progress | None
) -> FramePass:
    at_once, recording = workers.at_once(len(ranges), cores()), whole.recording
    keyframes = [recording.starts[span.path] + span.start for span in ranges]
    handovers = [-inf, *(time + (_SETTLING - 0.5) / recording.rate for time in keyframes[1:]), inf]
    parts = []
    for span, keyframe, start, end in zip(ranges, keyframes, handovers, handovers[1:], strict=False):
        people = whole.people[max(last_before(whole.people, keyframe) - 1, 0) : last_before(whole.people, end) + 1]
        parts.append(replace(whole, people=people, threads=max(1, cores() // at_once), span=span, start=start, end=end))

    sightings, memory = [], None
    with workers.running(parts, at_once) as futures:
        found = _Found(whole, progress)  # its imports are slow, so the workers have begun
        for part in parts:
            frames, seen, next_memory = awaited(futures.popleft())
            if memory and not found.agrees_with([frame for frame in frames if frame.motion.time < part.start]):
                frames, seen, next_memory = replace(part, memory=memory)()
            for frame in frames:
                if frame.motion.time >= part.start:
                    found.add(frame)
            sightings.append(seen)
            memory = next_memory
    return found.result(sightings)


class _Found:
    """Takes the recording's measured frames in order."""

    def __init__(self, whole: Measuring, progress: Progress | None) -> None:
        from streamcorrect.analysis.motion.meter import MotionMeter  # SciPy is slow to import

        self._needs, self._progress, self._meter, self._notes = whole.needs, progress, None, list[str]()
        footage, lens, settings = whole.recording.footage, whole.lens, whole.settings
        if whole.needs.motion:
            logs, self._notes = gyro_logs(whole.recording.starts, settings)
            stated = _stated_readout(lens, settings, footage)
            self._meter = MotionMeter(
                footage, lambda time: footage.upright(lens.lens_at(time)), settings.readout, logs, stated
            )
        start, end = whole.recording.observed
        self._expected = round((end - start) * whole.recording.rate) if isfinite(end) else None
        self._pixels_a_radian = min(lens.lens.focal) * HD_DIAGONAL / np.hypot(*lens.lens.size)
        self._times, self._starts = list[float](), list[float]()
        self._latest = deque[MeasuredFrame](maxlen=_COMPARED)

    def add(self, frame: MeasuredFrame) -> None:
        self._times.append(frame.motion.time)
        self._starts += [frame.motion.time] * frame.begins_shot
        self._latest.append(frame)
        if self._meter:
            self._meter.add(frame.motion, frame.begins_shot, frame.record)
        if self._progress:
            self._progress(len(self._times), self._expected or None)

    def agrees_with(self, settling: list[MeasuredFrame]) -> bool:
        """Whether a new tracker has come to see what the last one saw, by the end of the frames that they share."""
        if not settling or not self._times or settling[-1].motion.time != self._times[-1]:
            raise IrregularError("its clock is not the same from every keyframe")
        if len(settling) < 2 * _COMPARED:
            return False
        old, new = (self._pixels_a_radian * _rotations(each) for each in (self._latest, settling[-_COMPARED:]))
        apart, moved = (np.median(np.linalg.norm(each, axis=1)) for each in (new - old, old))
        return bool(apart < _SAME_PIXELS + _SAME_SHARE * moved)

    def result(self, sightings: list[Sightings]) -> FramePass:
        subjects, downs, graphics = (tuple(chain.from_iterable(each)) for each in zip(*sightings, strict=True))
        cuts = self._starts[1:]
        motion = self._meter.result() if self._meter else CameraMotion.at_rest(self._times, cuts)
        return FramePass(
            tuple(cuts),
            replace(motion, notes=(*self._notes, *motion.notes)),
            self._needs.motion,
            _mostly_graphics(self._starts, graphics),
            subjects if self._needs.subjects else None,
            downs if self._needs.downs else None,
        )


def _rotations(frames: Sequence[MeasuredFrame]) -> np.ndarray:
    return np.array([np.zeros(3) if frame.motion.rotation is None else frame.motion.rotation for frame in frames])


def _mostly_graphics(starts: list[float], votes: Sequence[tuple[float, bool]]) -> tuple[float, ...]:
    """Return the starts of the shots that are mostly graphics, so that rolling credits are not taken for shake."""
    shots = defaultdict(list)
    for time, is_graphics in votes:
        shots[starts[bisect_right(starts, time) - 1]].append(is_graphics)
    return tuple(start for start, own in shots.items() if sum(own) > len(own) / 2)


def _stated_readout(lens: LensChoice, settings: Settings, footage: Footage) -> StatedReadout | None:
    """Return the readout time in the lens's profile, if that was named as a file."""
    path = Path(settings.lens).expanduser()
    return load_lens_file(path, footage.size).readout if lens.source == "profile" and path.is_file() else None
