"""Searching for the lens that best explains the cues, and weighing it against another."""

from dataclasses import replace

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation.cues import Cue
from streamcorrect.lens.estimation.distortion import Canvas, Distortion
from streamcorrect.lens.estimation.fit import Family, Fit, fit, group_costs
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.model import Lens

BENDS = np.array([0.08, 0, -0.05, -0.1, *np.arange(-0.16, -0.7, -0.065), *np.arange(-0.75, -1.3, -0.1)])
_LEAST_UNCERTAINTY = 1.0  # pixels; two coefficients describe no real lens better


def cost(cues: list[Cue], distortion: Distortion) -> float:
    return float(group_costs([cue.settled(distortion) for cue in cues], distortion).sum())


def best_of(cues: list[Cue], family: Family, firsts: Array, count: int = 1) -> Fit:
    """A scan over values of the first parameter, then a fit of all `count`."""
    starts = np.pad(firsts[:, None], ((0, 0), (0, count - 1)))
    start = min(starts, key=lambda start: cost(cues, family(start)) + start[0] ** 2)
    cost(cues, family(start))  # which settles the outliers there
    return fit(cues, family, start)


def best_lens(cues: list[Cue], bends: Array = BENDS) -> Fit:
    """Of any bend, with the second coefficient and the centre near their usual values."""
    return best_of(cues, lambda values: Distortion.typical(values[0], values[1:]), bends, 4)


def support(cues: list[Cue], found: Distortion, default: Distortion) -> tuple[float, float]:
    """The log-likelihood gained over the default, with the best group's share halved, since one arch can fill a group;
    and how much of the gain other items take back."""
    before, after = (np.concatenate([cue.settled(lens).costs(lens) for cue in cues]) for lens in (default, found))
    items = np.minimum(before - after, np.where(np.concatenate([cue.proves(found) for cue in cues]), np.inf, 0))
    gains = np.bincount(np.concatenate([cue.groups for cue in cues]), items, minlength=1)
    return float(gains.sum() - gains.max() / 2), float(-items[items < 0].sum() / (items[items > 0].sum() + 1e-9))


def uncertainty(best: Fit, canvas: Canvas, lens: Lens) -> float:
    """The error to expect of a lens made from the fit, in pixels of a 1080p frame."""
    focal, (variances, axes) = lens.focal[1] / canvas.unit, np.linalg.eigh(best.covariance)
    fitted = replace(best.distortion.lens(canvas, focal), bars=lens.bars, rim=lens.rim)
    others = (best.family(best.parameters + step).lens(canvas, focal) for step in (axes * np.sqrt(variances)).T)
    return float(np.linalg.norm([_LEAST_UNCERTAINTY, *(distance(fitted, other) for other in others)]))
