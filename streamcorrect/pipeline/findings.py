"""Sums up what an analysis found in each shot, for people to read."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np

from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.analysis.packing import Unpacked
from streamcorrect.analysis.vertical import typical_roll
from streamcorrect.errors import SettingsError
from streamcorrect.lens.footage import ROUNDING, LensChoice
from streamcorrect.pipeline.analysis import Analysis, Observations
from streamcorrect.plan.summary import People


@dataclass(frozen=True)
class Findings:
    start: float
    end: float
    is_graphics: bool
    lens: LensChoice
    people: float  # the share of its observations in which someone is seen
    shake: float  # the RMS second difference of the picture's path, in pixels of a 1080p frame
    tilt: float | None  # degrees from level, clockwise; None if neither gravity nor lines show it
    gyro: str | None  # the gyro log that matched the pictures

    def as_json(self) -> dict[str, Any]:
        return {
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "kind": "graphics" if self.is_graphics else "camera",
            "lens": self.lens.as_json(),
            "people": round(self.people, 2),
            "shake": round(self.shake, 2),
            "tilt": None if self.tilt is None else round(self.tilt, 1),
            "gyro": self.gyro,
        }


def findings_of(analysis: Analysis) -> list[Findings]:
    """Return the findings for each shot. The analysis must have every part."""
    dense = analysis.frame_pass
    if not dense:
        raise SettingsError("this analysis has only some of its parts; streamcorrect analyse measures them all")
    last = analysis.span[1] if isfinite(analysis.span[1]) else float(dense.motion.shots[-1].times[-1])
    starts = [float(shot.times[0]) for shot in dense.motion.shots]

    def findings(motion: ShotMotion, start: float, end: float) -> Findings:
        lens = analysis.lens.at(start)
        people = [People.of(seen) is not None for seen in Unpacked(_between(dense.subjects, start, end))]
        downs = [seen.down for seen in _between(dense.downs, start, end) if seen.down]
        is_graphics = lens.is_graphics or start in dense.graphics
        tilt = None if is_graphics else typical_roll(motion, downs)
        return Findings(start, end, is_graphics, lens, float(np.mean(people or 0)), motion.shake, tilt, motion.gyro)

    return [findings(motion, *span) for motion, span in zip(dense.motion.shots, pairwise([*starts, last]), strict=True)]


def _between(observations: Observations | None, start: float, end: float) -> Observations:
    first, last = (
        bisect_left(observations or (), time - ROUNDING, key=lambda seen: seen.time) for time in (start, end)
    )
    return (observations or ())[first:last]
