"""Gathering arcs and tracks from a sample."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.borders import Circle, find_bars
from streamcorrect.lens.estimation.cues import Cue, Lines, Travelling, Turning
from streamcorrect.lens.estimation.distortion import Canvas, Distortion
from streamcorrect.lens.estimation.edges import Arcs, inside_bars
from streamcorrect.lens.estimation.tracks import Pairs
from streamcorrect.lens.estimation.views import views_of
from streamcorrect.lens.sample import Sample
from streamcorrect.networks.student import Cues
from streamcorrect.threads import cores

_TRIED_BENDS = (0, -0.15, -0.3, -0.45, -0.6, -0.8, -1.0)
# A pair is rigid if, with some lens, 70% of its points fit within so many pixels.
_TURNING_ERROR, _TRAVELLING_ERROR = 1.3, 0.6
_LARGEST_ZOOM = 0.03
_MOST_THREADS = 4


@dataclass(frozen=True)
class Evidence:
    canvas: Canvas
    bars: tuple[int, int]
    circle: Circle | None
    pictures: list[Array]
    arcs: Arcs
    pairs: Pairs
    sideways: bool  # whether the scene's verticals lie along the rows
    learned: Callable[[], list[Cues]]  # what the student reads from the frames; it runs only when asked

    @classmethod
    def of(cls, sample: Sample) -> "Evidence":
        (width, height), circle = sample.size, sample.circle
        bars = (0, 0) if circle else find_bars(sample.brightest)
        usable, canvas = inside_bars(sample.size, bars), Canvas.whole(sample.size, bars)
        if circle:
            rows, cols = np.ogrid[:height, :width]
            usable[np.hypot(cols - circle.centre[0], rows - circle.centre[1]) > 0.95 * circle.radius] = 0
            canvas = replace(canvas, middle=circle.centre, unit=circle.radius)
        pictures = views_of(sample.runs)
        with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
            pairs = pool.submit(Pairs.of, sample.runs, usable)
            arcs = Arcs.of(pictures, usable, pool.map)
        return cls(canvas, bars, circle, pictures, arcs, pairs.result(), sample.sideways, lambda: sample.learned)

    def views(self, canvas: Canvas) -> list[Lines]:
        """The lines of a few of the pictures, each on its own."""
        numbers = np.unique(self.arcs.frames)
        return [Lines(self.arcs[self.arcs.frames == number], canvas) for number in numbers[:: len(numbers) // 5 + 1]]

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
