"""Deciding what the evidence shows. When in doubt, the lens is left alone."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from streamcorrect.lens.estimation.cues import Cue
from streamcorrect.lens.estimation.distortion import ORDINARY_BEND, Canvas, Distortion
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.estimation.fit import Fit
from streamcorrect.lens.estimation.focal import focal_length
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.estimation.search import best_lens, best_of, cost, support, uncertainty
from streamcorrect.lens.estimation.vanishing import convergence_gained
from streamcorrect.lens.model import Lens, same_aspect
from streamcorrect.lens.stretch import ANAMORPHIC, HYPERVIEW, SUPERVIEW

_STRETCHED_BENDS, _STRETCH_SUPPORT = np.arange(-0.35, -0.8, -0.1), 20.0
# The support needed, by bend. Among mild bends are many cars, and among extreme ones plates, wheels and domes.
_NEEDED = ((-0.9, -0.62, -0.33, -0.25, -0.17), (28.0, 8.5, 8.5, 11.0, 26.0))
_DIRECTIONS_WEIGHT, _MOST_FROM_DIRECTIONS = 0.4, 5.0  # so they only decide a close call
_MOST_DISSENT = 0.45  # what a lens bends, as a share of what it straightens
_MOST_DOUBT = 0.25  # the uncertainty, as a share of the correction
_STRAIGHT_WITHIN = 10  # pixels of uncertainty
_ACTION_CAMERA, _STRAIGHT_SUPPORT = Distortion.typical(-0.43), 6.5  # straight footage must rule this lens out
# A circle's bend is in its radii. An equidistant 180° has the first.
_CIRCLE_BEND, _CIRCLE_SPREAD, _CIRCLE_OFFSETS = -0.93, 0.17, np.arange(-3, 3.1, 0.5)
_CIRCLE_DOUBT = 5  # pixels; these lenses stray further from our model
_NARROW_CIRCLE, _NARROW_SUPPORT = -0.65, 2.5
_CUT_OUT_SUPPORT = 1.5  # for straightness, at which a circle is a straight picture cut round
_FISHEYE_LOG_ODDS = 3.0
# Plates, bowls and wheels give a circle's lines false support, so that adds to the log-odds only this much.
_ROUND_LINES_WEIGHT, _MOST_FROM_ROUND_LINES = 0.2, 2.0


@dataclass(frozen=True)
class Estimate:
    """Lenses are in the sample's pixels."""

    verdict: Literal["bent", "straight", "unknown"]
    lens: Lens | None = None  # unless it is bent, only where the pictures gave its field of view
    uncertainty: float | None = None
    basis: str = ""
    margin: float = 0  # a bent lens's support, as a multiple of what was needed


def estimate(evidence: Evidence) -> Estimate:
    canvas, cues = evidence.canvas, evidence.cues(evidence.canvas)
    best = best_lens(cues)
    if best.distortion.bend < ORDINARY_BEND and (stretched := _stretched(evidence, cues, best)):
        canvas, cues = stretched, evidence.cues(stretched)
        best = best_lens(cues, _STRETCHED_BENDS)
    if evidence.circle and (circular := _circular(evidence, cues)):
        return circular
    bend, lens = best.distortion.bend, replace(best.distortion.lens(canvas), bars=evidence.bars)
    doubt, correction = uncertainty(best, canvas, lens), distance(Lens.rectilinear(lens.size, 80), lens)
    is_slight = abs(bend) < -ORDINARY_BEND and doubt < _STRAIGHT_WITHIN
    if is_slight and support(cues, best.distortion, _ACTION_CAMERA)[0] > _STRAIGHT_SUPPORT:
        straight = _straight(evidence, cues, best.distortion, is_sure=True)
        return Estimate("straight", straight, float(np.hypot(doubt, correction)), _basis(cues))
    gain, dissent = support(cues, best.distortion, Distortion())
    needed = float(np.interp(bend, *_NEEDED))
    if evidence.circle:  # where the student sees a straight picture cut round, curved edges must outweigh it too
        needed += max(-_fisheye_log_odds(evidence), 0) / _ROUND_LINES_WEIGHT
    if bend < ORDINARY_BEND and abs(gain - needed) < _MOST_FROM_DIRECTIONS:
        gain += _from_directions(evidence, canvas, best.distortion)
    margin = gain / needed
    if bend > ORDINARY_BEND or margin < 1 or dissent > _MOST_DISSENT or doubt > _MOST_DOUBT * correction:
        return Estimate("unknown", _straight(evidence, cues, Distortion(), is_sure=False) if margin < 0.5 else None)
    return _bent(evidence, canvas, cues, best, margin)


def _from_directions(evidence: Evidence, canvas: Canvas, distortion: Distortion) -> float:
    """Support from short edges, which hardly bow, but share vanishing points only under the right lens."""
    gains = [convergence_gained(*view.segments(Distortion(), distortion)) for view in evidence.views(canvas)]
    return float(np.clip(_DIRECTIONS_WEIGHT * np.mean(gains or 0), -_MOST_FROM_DIRECTIONS, _MOST_FROM_DIRECTIONS))


def _bent(evidence: Evidence, canvas: Canvas, cues: list[Cue], best: Fit, margin: float) -> Estimate:
    lens = best.distortion.lens(canvas, focal_length(evidence, canvas, cues, best.distortion))
    lens = evidence.circle.around(lens) if evidence.circle else replace(lens, bars=evidence.bars)
    return Estimate("bent", lens, uncertainty(best, canvas, lens), _basis(cues), margin)


def _straight(evidence: Evidence, cues: list[Cue], distortion: Distortion, is_sure: bool) -> Lens | None:
    focal = focal_length(evidence, evidence.canvas, cues, distortion, is_straight=is_sure)
    return Distortion().lens(evidence.canvas, focal) if focal else None


def _circular(evidence: Evidence, cues: list[Cue]) -> Estimate | None:
    """A circle may be a fisheye's rim, a disc, or a straight picture cut round. The student and the lines say which.

    A rim says that the lens spans about 180°, and the cues refine that.
    """
    best = best_of(
        cues,
        lambda values: Distortion.typical(_CIRCLE_BEND + _CIRCLE_SPREAD * values[0], values[1:]),
        _CIRCLE_OFFSETS,
        4,
    )
    if cost(cues, Distortion()) < best.cost - _CUT_OUT_SUPPORT:
        return None
    is_narrow = best.distortion.bend > _NARROW_CIRCLE  # which the rim does not vouch for
    if best.distortion.bend > 2 * ORDINARY_BEND:
        return None
    gain = support(cues, best.distortion, Distortion())[0]
    if is_narrow and gain < _NARROW_SUPPORT:
        return None
    if _fisheye_log_odds(evidence) + min(_ROUND_LINES_WEIGHT * gain, _MOST_FROM_ROUND_LINES) < _FISHEYE_LOG_ODDS:
        return None
    found = _bent(evidence, evidence.canvas, cues, best, np.inf)
    doubt = float(np.hypot(found.uncertainty or 0, _CIRCLE_DOUBT))
    return replace(found, uncertainty=doubt, basis=f"its rim and {found.basis}")


def _fisheye_log_odds(evidence: Evidence) -> float:
    """By the student, that a round picture is a fisheye's."""
    probabilities = np.clip([learned.fisheye for learned in evidence.learned()], 1e-4, 1 - 1e-4)
    return float(np.log(probabilities / (1 - probabilities)).mean())


def _stretched(evidence: Evidence, cues: list[Cue], plain: Fit) -> Canvas | None:
    """The canvas of a mode that stretches a taller sensor to 16:9, if it explains the same evidence far better."""
    width, height = evidence.canvas.extent
    if evidence.circle or any(evidence.bars) or not same_aspect(width / height, 16 / 9):
        return None
    canvases = [evidence.canvas.stretched(stretch) for stretch in (SUPERVIEW, HYPERVIEW, ANAMORPHIC)]
    costs = [best_lens([cue.on(canvas) for cue in cues], _STRETCHED_BENDS).cost for canvas in canvases]
    return canvases[int(np.argmin(costs))] if min(costs) < plain.cost - _STRETCH_SUPPORT else None


def _basis(cues: list[Cue]) -> str:
    return "the picture's lines and motion" if len(cues) > 1 else "the picture's lines"
