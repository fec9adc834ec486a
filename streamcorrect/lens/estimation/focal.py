"""The focal length, which straightness does not show: from a turning camera, vanishing points, or the student."""

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation.cues import Cue, Turning
from streamcorrect.lens.estimation.distortion import ORDINARY_BEND, Canvas, Distortion
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.estimation.vanishing import squareness, vanishing_points
from streamcorrect.lens.wideness import WIDE_IF_TAGGED

_BENT_SPREAD, _STRAIGHT_SPREAD = 0.12, 0.4  # of the logarithm, about what is typical for the bend
_OFFSETS = np.linspace(-3, 3, 97)  # in those spreads
_NEAR, _SURE = 0.17, 0.6  # an answer needs this much of the probability within that of its logarithm
_LEANING_WIDE, _SURELY_WIDE = 0.5, 0.92  # probabilities
_TURNING_WITHIN = 0.05
_TRACK_FLOOR = 1e-3  # half-diagonals


def focal_length(
    evidence: Evidence, canvas: Canvas, cues: list[Cue], distortion: Distortion, is_straight: bool = False
) -> float | None:
    """In half-diagonals; None if the pictures do not tell. The student helps only in a view that `is_straight`."""
    is_bent = distortion.bend < ORDINARY_BEND
    prior, typical = -(_OFFSETS**2) / 2, np.log(distortion.typical_focal)
    logs = typical + _OFFSETS * (_BENT_SPREAD if is_bent else _STRAIGHT_SPREAD)
    probabilities = _normalised(prior + _turning(cues, distortion, np.exp(logs)))
    mean = logs @ probabilities
    if (logs - mean) ** 2 @ probabilities < _TURNING_WITHIN**2:
        return float(np.exp(mean))
    from_lines = prior + _vanishing(evidence, canvas, distortion, np.exp(logs))
    windows = (np.abs(logs[:, None] - logs) < _NEAR) * _normalised(from_lines)
    best = windows[windows.sum(axis=1).argmax()]
    if best.sum() > _SURE:
        return float(np.exp(np.average(logs, weights=best)))
    return _if_surely_wide(evidence, logs, from_lines) if is_straight else None


def _if_surely_wide(evidence: Evidence, logs: Array, from_lines: Array) -> float | None:
    """Where the lines lean towards a wide view without settling it, the student's field of view may settle it."""
    fovs = 2 * np.degrees(np.arctan(np.exp(-logs)))
    is_wide = fovs > WIDE_IF_TAGGED
    if _normalised(from_lines)[is_wide].sum() < _LEANING_WIDE:
        return None
    # Student's t with four degrees of freedom, since the network is now and then far out.
    errors = np.array([np.log(fovs / cues.fov) / cues.fov_spread for cues in evidence.learned()])
    probabilities = _normalised(from_lines - 2.5 * np.log1p(errors**2 / 4).mean(axis=0))
    return float(np.exp(logs @ probabilities)) if probabilities[is_wide].sum() > _SURELY_WIDE else None


def _normalised(logarithms: Array) -> Array:
    probabilities = np.exp(logarithms - logarithms.max())
    return probabilities / probabilities.sum()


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
