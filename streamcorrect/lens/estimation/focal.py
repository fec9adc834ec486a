"""The focal length, which straightness does not show: from a turning camera, or from vanishing points."""

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation.cues import Cue, Turning
from streamcorrect.lens.estimation.distortion import ORDINARY_BEND, Canvas, Distortion
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.estimation.vanishing import squareness, vanishing_points

_BENT_SPREAD, _STRAIGHT_SPREAD = 0.12, 0.4  # of the logarithm, about what is typical for the bend
_OFFSETS = np.linspace(-3, 3, 97)  # in those spreads
_NEAR, _SURE = 0.17, 0.6  # an answer needs this much of the probability within that of its logarithm
_TURNING_WITHIN = 0.05
_TRACK_FLOOR = 1e-3  # half-diagonals


def focal_length(evidence: Evidence, canvas: Canvas, cues: list[Cue], distortion: Distortion) -> float | None:
    """In half-diagonals; None if the pictures do not tell."""
    is_bent = distortion.bend < ORDINARY_BEND
    prior, typical = -(_OFFSETS**2) / 2, np.log(distortion.typical_focal)
    logs = typical + _OFFSETS * (_BENT_SPREAD if is_bent else _STRAIGHT_SPREAD)
    likelihoods = _normalised(prior + _turning(cues, distortion, np.exp(logs)))
    mean = logs @ likelihoods
    if (logs - mean) ** 2 @ likelihoods < _TURNING_WITHIN**2:
        return float(np.exp(mean))
    likelihoods = _normalised(prior + _vanishing(evidence, canvas, distortion, np.exp(logs)))
    windows = (np.abs(logs[:, None] - logs) < _NEAR) * likelihoods
    best = windows[windows.sum(axis=1).argmax()]
    return float(np.exp(np.average(logs, weights=best))) if best.sum() > _SURE else None


def _normalised(logarithms: Array) -> Array:
    likelihoods = np.exp(logarithms - logarithms.max())
    return likelihoods / likelihoods.sum()


def _turning(cues: list[Cue], distortion: Distortion, focals: Array) -> Array:
    """Only at the true focal length is a turning camera's motion a rotation."""
    total = np.zeros(len(focals))
    for cue in cues:
        if isinstance(cue, Turning):
            cue.refit(distortion)
            total -= np.log(_TRACK_FLOOR**2 + cue.rotation_errors(distortion, focals)).sum(axis=1)
    return total


def _vanishing(evidence: Evidence, canvas: Canvas, distortion: Distortion, focals: Array) -> Array:
    views, total = evidence.views(canvas), np.zeros(len(focals))
    for view in views:
        (ends,) = view.segments(distortion)
        points = vanishing_points(ends[..., ::-1] if evidence.sideways else ends)
        total += squareness(points, focals) / np.sqrt(len(views))  # views of one scene err together
    return total
