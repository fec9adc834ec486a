"""What the pictures say of the lens, as a choice to show the user."""

from dataclasses import replace

from streamcorrect.lens.estimation.estimate import estimate, stabiliser_zoom
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.stretch import SUPERVIEW
from streamcorrect.lens.survey import Survey

ASSUMED_FOV = 75  # degrees across the diagonal of straight footage that does not say


def straight_lens(footage: Footage, degrees: float | None = None) -> Lens:
    return Lens.rectilinear(footage.size, min(max(degrees or ASSUMED_FOV, 1), 170), footage.pixel_aspect)


def from_pictures(footage: Footage) -> LensChoice:
    evidence = Evidence.of(Survey.of(footage))
    found, assumed = estimate(evidence), f"{ASSUMED_FOV}° across the diagonal is assumed for people"
    if found.verdict == "unknown":
        advice = "with a camera's name, a profile or fisheye:FOV"
        advice = "fisheye:180 if the circle spans 180°" if evidence.circle else advice
        reason = f"left alone, since the pictures do not show it, and {assumed}; to set it, pass --lens {advice}"
        return LensChoice(straight_lens(footage), "none", reason)
    if found.verdict == "straight" or not found.lens:
        fov = found.lens.field_of_view()[2] if found.lens else None
        reason = f"already straight, by {found.basis}" + ("" if fov else f"; {assumed}")
        return LensChoice(straight_lens(footage, fov), "pictures", reason, found.uncertainty)
    kind = (
        "a circular fisheye" if evidence.circle else "a letterboxed wide lens" if any(evidence.bars) else "a wide lens"
    )
    if found.lens.stretch:
        kind += f" with the {'SuperView' if found.lens.stretch == SUPERVIEW else 'HyperView'} stretch"
    return LensChoice(
        found.lens.scaled(footage.size), "pictures", f"{kind}, found from {found.basis}", found.uncertainty
    )


def refined(choice: LensChoice, footage: Footage) -> LensChoice:
    """A catalogue lens, with the stabiliser's crop as the pictures show it."""
    survey = Survey.of(footage)
    if not (found := stabiliser_zoom(Evidence.of(survey), choice.lens.scaled(survey.size))):
        return choice
    reason = f"{choice.reason}, with its stabilised crop refined by {found[0] - 1:+.0%} from the pictures"
    return replace(choice, lens=choice.lens.zoomed(found[0]), reason=reason, uncertainty=found[1])
