"""Checking a lens that tags or a camera's name claim against the pictures."""

from dataclasses import dataclass, replace

import numpy as np

from streamcorrect.lens.estimation.cues import Cue
from streamcorrect.lens.estimation.distortion import Canvas, Distortion
from streamcorrect.lens.estimation.estimate import Estimate, estimate
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.estimation.fit import Fit
from streamcorrect.lens.estimation.focal import focal_length
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.estimation.search import BENDS, best_lens, best_of, cost, support, uncertainty
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import WATER, FlatPort

_ZOOM_SPREAD, _ZOOMS = 0.1, np.linspace(-2, 3.5, 12)  # a stabiliser's crop, in logarithms, about the claimed one
_PORT_WITHIN = 0.2  # logarithm of the magnification that a port leaves unexplained
_ZOOM_SUPPORT, _RIVAL_SUPPORT = 5.0, 10.0
_SAME_LENS, _PLAINLY_WRONG = 5, 12  # pixels at 1080p


@dataclass(frozen=True)
class Amendment:
    """The claimed lens, but magnified, or behind a flat port under water."""

    zoom: float
    underwater: bool
    uncertainty: float

    def of(self, lens: Lens) -> Lens:
        return (_behind_port(lens) if self.underwater else lens).zoomed(self.zoom)


def review(evidence: Evidence, claimed: Lens, exact: bool) -> Amendment | Estimate | None:
    """None if the claim stands. An `exact` one, whose crop is known, is replaced only if it is plainly wrong."""
    canvas = evidence.canvas.stretched(claimed.stretch)
    cues, known = evidence.cues(canvas), Distortion.nearest(claimed, canvas)
    best = _zoomed(cues, canvas, claimed)
    rival = min(cost(cues, Distortion.typical(bend)) for bend in BENDS[::2])
    if not _ZOOMS[0] < best.parameters[0] < _ZOOMS[-1] or rival < best.cost - _RIVAL_SUPPORT:
        return _overruling(evidence, canvas, cues, claimed)
    if support(cues, best.distortion, known)[0] < (_RIVAL_SUPPORT if exact else _ZOOM_SUPPORT):
        return None
    amendment = _amendment(best, canvas, claimed, underwater=False)
    return amendment if not exact or _differ(amendment.of(claimed), claimed, amendment.uncertainty) else None


def _overruling(evidence: Evidence, canvas: Canvas, cues: list[Cue], claimed: Lens) -> Amendment | Estimate | None:
    """Under water the lens is known better from the claim and the law of refraction than from the pictures alone."""
    free = best_lens(cues)
    seen = free.distortion.lens(canvas, focal := focal_length(evidence, canvas, cues, free.distortion))
    doubt = uncertainty(free, canvas, seen)
    gain = support(cues, free.distortion, Distortion.nearest(claimed, canvas))[0]
    if gain < _RIVAL_SUPPORT or not _differ(seen, claimed, doubt):
        return None
    ported = _amendment(_zoomed(cues, canvas, _behind_port(claimed)), canvas, claimed, underwater=True)
    lens = ported.of(claimed)
    offsets = [ported.zoom, lens.focal[1] * WATER / seen.focal[1] if focal else 1]
    if np.abs(np.log(offsets)).max() < _PORT_WITHIN and distance(seen, lens) < _SAME_LENS + doubt:
        return ported
    found = estimate(evidence)
    slight = distance(Lens.rectilinear(seen.size, 80), seen)
    if found.verdict == "straight" and free.distortion.bend < 0 and slight > _SAME_LENS + 2 * doubt:
        # An unknown camera's slight barrel is left alone, but this one is what remains of a wide lens.
        return Estimate("bent", replace(seen, bars=evidence.bars), doubt, found.basis)
    return None if found.verdict == "unknown" else found


def _amendment(best: Fit, canvas: Canvas, claimed: Lens, underwater: bool) -> Amendment:
    zoom = float(np.exp(_ZOOM_SPREAD * best.parameters[0]))
    return Amendment(zoom, underwater, uncertainty(best, canvas, best.distortion.lens(canvas)))


def _behind_port(lens: Lens) -> Lens:
    return replace(lens, projection=FlatPort(lens.projection))


def _zoomed(cues: list[Cue], canvas: Canvas, lens: Lens) -> Fit:
    known = Distortion.nearest(lens, canvas)
    return best_of(cues, lambda values: known.zoomed(np.exp(_ZOOM_SPREAD * values[0])), _ZOOMS)


def _differ(found: Lens, claimed: Lens, doubt: float) -> bool:
    return distance(claimed, found) > max(_PLAINLY_WRONG, 3 * doubt)
