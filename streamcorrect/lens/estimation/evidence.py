"""Gathering arcs and tracks from a survey."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.borders import Circle, find_bars
from streamcorrect.lens.estimation.cues import Cue, Lines, Travelling, Turning
from streamcorrect.lens.estimation.distortion import Canvas, Distortion
from streamcorrect.lens.estimation.edges import Arcs
from streamcorrect.lens.estimation.tracks import Pairs
from streamcorrect.lens.survey import Survey

_MOST_PICTURES = 16
_MARGIN = 6  # pixels; the picture's own border is no line of the scene
_TRIED_BENDS = (0, -0.15, -0.3, -0.45, -0.6, -0.8, -1.0)
# A pair is rigid if, with some lens, 70% of its points fit within so many pixels.
_TURNING_ERROR, _TRAVELLING_ERROR = 1.3, 0.6
_LARGEST_ZOOM = 0.03


@dataclass(frozen=True)
class Evidence:
    canvas: Canvas
    bars: tuple[int, int]
    circle: Circle | None
    pictures: list[Array]
    arcs: Arcs
    pairs: Pairs

    @classmethod
    def of(cls, survey: Survey) -> "Evidence":
        (width, height), circle = survey.size, survey.circle
        bars = (0, 0) if circle else find_bars(survey.brightest)
        usable = np.zeros((height, width), np.uint8)
        usable[bars[1] + _MARGIN : -bars[1] - _MARGIN, bars[0] + _MARGIN : -bars[0] - _MARGIN] = 255
        extent = (width - 2 * bars[0], height - 2 * bars[1])
        canvas = Canvas(survey.size, ((width - 1) / 2, (height - 1) / 2), extent, float(np.hypot(*extent) / 2))
        if circle:
            rows, cols = np.ogrid[:height, :width]
            usable[np.hypot(cols - circle.centre[0], rows - circle.centre[1]) > 0.95 * circle.radius] = 0
            canvas = replace(canvas, middle=circle.centre, unit=circle.radius)
        pictures = _sharpest([frame for run in survey.runs for frame in run])
        with ThreadPoolExecutor(1) as pool:
            pairs = pool.submit(Pairs.of, survey.runs, usable)
            return cls(canvas, bars, circle, pictures, Arcs.of(pictures, usable), pairs.result())

    def cues(self, canvas: Canvas) -> list[Cue]:
        """Lines first. Pairs that no rigid motion explains, such as water or a crowd, are left out."""
        cues: list[Cue] = [Lines(self.arcs, canvas)]
        pairs = self.pairs
        for kind, most in ((Turning, _TURNING_ERROR), (Travelling, _TRAVELLING_ERROR)):
            trial, fits = kind(pairs, canvas), np.zeros(len(pairs.present), bool)
            for bend in _TRIED_BENDS if len(fits) else ():
                close = trial.refit(Distortion.typical(bend), rounds=2 if bend else 4) < most
                fits |= close & (trial.zoom() < _LARGEST_ZOOM) if isinstance(trial, Turning) else close
            if fits.any():
                cues.append(kind(pairs[fits], canvas))
            pairs = pairs[~fits]
        return cues


def _sharpest(frames: list[Array]) -> list[Array]:
    """One from each of some evenly spread stretches."""
    stretches = np.array_split(np.arange(len(frames)), min(_MOST_PICTURES, len(frames))) if frames else []
    return [max((frames[index] for index in stretch), key=_sharpness) for stretch in stretches]


def _sharpness(grey: Array) -> float:
    return cv2.norm(cv2.Laplacian(grey[::3, ::3], cv2.CV_16S), cv2.NORM_L1)
