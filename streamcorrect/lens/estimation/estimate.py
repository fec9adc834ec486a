"""Deciding what the evidence shows. When in doubt, the lens is left alone."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation.cues import Cue, Turning
from streamcorrect.lens.estimation.distortion import Canvas, Distortion
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.estimation.fit import Fit, fit, group_costs
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.model import Lens, same_aspect
from streamcorrect.lens.stretch import HYPERVIEW, SUPERVIEW

_BENDS = np.array([0.08, 0, -0.05, -0.1, -0.16, *np.arange(-0.23, -1.3, -0.08)])
_STRETCHED_BENDS = np.arange(-0.35, -0.8, -0.1)
# Ordinary lenses bend up to the first figure. Past the second lie few lenses, and many plates, wheels and domes.
_ORDINARY_BEND, _EXTREME_BEND = -0.14, -0.9
_LEAST_SUPPORT, _EXTREME_SUPPORT, _STRETCH_SUPPORT, _ZOOM_SUPPORT = 9.0, 40.0, 25.0, 6.0
# A rim is evidence too, for the lenses that reach about 180° there. A straight picture cut to a circle has no support.
_RIM_BENDS, _RIM_SUPPORT = (-1.2, -0.6), 4.0
_MOST_DISSENT = 0.45  # what a lens bends, as a share of what it straightens
_MOST_DOUBT = 0.25  # the uncertainty, as a share of the correction
_STRAIGHT_WITHIN = 10  # pixels of uncertainty
_ZOOM_SPREAD, _ZOOMS = 0.1, np.linspace(-2, 3.5, 12)  # a stabiliser's crop, in logarithms, about the catalogue's
_FOCAL_SPREAD, _STRAIGHT_FOCAL_SPREAD, _KNOWN_FOCAL = 0.12, 0.4, 0.05
_TRACK_FLOOR = 1e-3  # half-diagonals


@dataclass(frozen=True)
class Estimate:
    """Lenses are in the survey's pixels."""

    verdict: Literal["bent", "straight", "unknown"]
    lens: Lens | None = None  # for straight footage, only where motion gave its field of view
    uncertainty: float | None = None
    basis: str = ""


def estimate(evidence: Evidence) -> Estimate:
    canvas, cues = evidence.canvas, evidence.cues(evidence.canvas)
    best = _best_fit(cues, _BENDS)
    if best.distortion.bend < _ORDINARY_BEND and (stretched := _stretched(evidence, cues, best)):
        canvas, cues = stretched, evidence.cues(stretched)
        best = _best_fit(cues, _STRETCHED_BENDS)
    bend, focal = best.distortion.bend, _focal(cues, best.distortion)
    lens = replace(best.distortion.lens(canvas, focal or best.distortion.typical_focal), bars=evidence.bars)
    uncertainty, basis = _uncertainty(best, canvas, lens), _basis(cues)
    if abs(bend) < -_ORDINARY_BEND and uncertainty < _STRAIGHT_WITHIN and not evidence.circle:
        return Estimate("straight", Distortion().lens(canvas, focal) if focal else None, uncertainty, basis)

    needed = _EXTREME_SUPPORT if bend < _EXTREME_BEND and not evidence.circle else _LEAST_SUPPORT
    if evidence.circle and _RIM_BENDS[0] < bend < _RIM_BENDS[1]:
        needed = _RIM_SUPPORT
    support, dissent = _support(cues, best.distortion, Distortion())
    correction = distance(Lens.rectilinear(lens.size, 80), lens)
    if bend > _ORDINARY_BEND or support < needed or dissent > _MOST_DISSENT or uncertainty > _MOST_DOUBT * correction:
        return Estimate("unknown")
    return Estimate("bent", evidence.circle.around(lens) if evidence.circle else lens, uncertainty, basis)


def stabiliser_zoom(evidence: Evidence, lens: Lens) -> tuple[float, float] | None:
    """How much more the footage is magnified than `lens` says, and the uncertainty left; None if it does not show."""
    canvas = evidence.canvas.stretched(lens.stretch) if lens.stretch else evidence.canvas
    known, cues = Distortion.nearest(lens, canvas), evidence.cues(canvas)

    def family(parameters: Array) -> Distortion:
        return known.zoomed(np.exp(_ZOOM_SPREAD * parameters[0]))

    best = fit(cues, family, min(_ZOOMS[:, None], key=lambda start: _costs(cues, family(start)).sum()))
    support, _ = _support(cues, best.distortion, known)
    if support < _ZOOM_SUPPORT or not _ZOOMS[0] < best.parameters[0] < _ZOOMS[-1]:
        return None
    zoom = float(np.exp(_ZOOM_SPREAD * best.parameters[0]))
    return zoom, _uncertainty(best, canvas, lens.zoomed(zoom))


def _costs(cues: list[Cue], distortion: Distortion) -> Array:
    return group_costs([cue.settled(distortion) for cue in cues], distortion)


def _best_fit(cues: list[Cue], bends: Array) -> Fit:
    """A scan of the bend alone, then all four parameters."""
    start = min(bends, key=lambda bend: _costs(cues, Distortion.typical(bend)).sum())
    _costs(cues, Distortion.typical(start))
    return fit(cues, lambda values: Distortion.typical(values[0], values[1:]), np.array([start, 0, 0, 0]))


def _support(cues: list[Cue], found: Distortion, default: Distortion) -> tuple[float, float]:
    """The log-likelihood gained over the default, with the best group's share halved, since one arch can fill a group;
    and how much of the lines' gain other lines take back."""
    before, after = (np.concatenate([cue.settled(lens).costs(lens) for cue in cues]) for lens in (default, found))
    items = np.minimum(before - after, np.where(np.concatenate([cue.proves(found) for cue in cues]), np.inf, 0))
    gains = np.bincount(np.concatenate([cue.groups for cue in cues]), items, minlength=1)
    return float(gains.sum() - gains.max() / 2), float(-items[items < 0].sum() / (items[items > 0].sum() + 1e-9))


def _stretched(evidence: Evidence, cues: list[Cue], plain: Fit) -> Canvas | None:
    """The canvas of SuperView or HyperView, if it explains the same evidence far better."""
    width, height = evidence.canvas.extent
    if evidence.circle or any(evidence.bars) or not same_aspect(width / height, 16 / 9):
        return None
    canvases = [evidence.canvas.stretched(stretch) for stretch in (SUPERVIEW, HYPERVIEW)]
    costs = [_best_fit([cue.on(canvas) for cue in cues], _STRETCHED_BENDS).cost for canvas in canvases]
    return canvases[int(np.argmin(costs))] if min(costs) < plain.cost - _STRETCH_SUPPORT else None


def _focal(cues: list[Cue], distortion: Distortion) -> float | None:
    """Only at the true focal length is a turning camera's motion a rotation. None if the motion does not tell."""
    offsets = np.linspace(-3, 3, 97)
    spread = _FOCAL_SPREAD if distortion.bend < _ORDINARY_BEND else _STRAIGHT_FOCAL_SPREAD
    logs, costs = np.log(distortion.typical_focal) + spread * offsets, offsets**2 / 2
    for cue in cues:
        if isinstance(cue, Turning):
            cue.refit(distortion)
            costs = costs + np.log(_TRACK_FLOOR**2 + cue.rotation_errors(distortion, np.exp(logs))).sum(axis=1)
    likelihoods = np.exp(costs.min() - costs)
    mean = np.average(logs, weights=likelihoods)
    return float(np.exp(mean)) if np.average((logs - mean) ** 2, weights=likelihoods) < _KNOWN_FOCAL**2 else None


def _uncertainty(best: Fit, canvas: Canvas, lens: Lens) -> float:
    focal, (variances, axes) = lens.focal[1] / canvas.unit, np.linalg.eigh(best.covariance)
    fitted = replace(best.distortion.lens(canvas, focal), bars=lens.bars)
    others = (best.family(best.parameters + step).lens(canvas, focal) for step in (axes * np.sqrt(variances)).T)
    return float(np.linalg.norm([distance(fitted, other) for other in others]))


def _basis(cues: list[Cue]) -> str:
    edges, pairs = len(cues[0].weights), sum(len(cue.weights) for cue in cues[1:])
    return f"{edges} edges" + (f" and the motion in {pairs} pair{'s' * (pairs > 1)} of frames" if pairs else "")
