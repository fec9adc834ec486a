"""What the pictures say of the lens, as a choice to show the user."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from math import atan, degrees

from streamcorrect.lens.estimation.estimate import Estimate, estimate
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.estimation.grouping import is_mixed
from streamcorrect.lens.estimation.review import review
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.sample import Sample
from streamcorrect.lens.sphere import is_equirectangular
from streamcorrect.lens.stretch import SUPERVIEW
from streamcorrect.lens.wideness import NOT_WIDE, WIDE_IF_MEASURED, people_if_wide
from streamcorrect.threads import once

Judge = Callable[[Evidence], LensChoice]

ASSUMED_FOV = 75  # degrees across the diagonal of straight footage that does not say; no ground to reshape people


def straight_lens(footage: Footage, fov: float | None = None) -> Lens:
    return Lens.rectilinear(footage.size, min(max(fov or ASSUMED_FOV, 1), 170), footage.pixel_aspect)


def from_pictures(footage: Footage) -> LensChoice:
    return _if_a_lens_made_it(footage, lambda evidence: _described(estimate(evidence), evidence, footage))


def unless_bent(straight: LensChoice, footage: Footage, margin: float) -> LensChoice:
    """A claim that the footage is straight, unless the pictures have `margin` times the usual support for a bend."""

    def judge(evidence: Evidence) -> LensChoice:
        found = estimate(evidence)
        bent = found.verdict == "bent" and found.margin >= margin
        return _in_place_of(straight, _described(found, evidence, footage)) if bent else straight

    return _if_a_lens_made_it(footage, judge, straight.lens) if footage.sample else straight


def checked(claimed: LensChoice, footage: Footage, exact: bool) -> LensChoice:
    """Check a camera's wide lens against the pictures. Unless it is `exact`, they also refine its crop."""

    def judge(evidence: Evidence) -> LensChoice:
        if not (found := review(evidence, claimed.lens.scaled(evidence.canvas.size), exact)):
            return claimed
        if isinstance(found, Estimate):
            return _in_place_of(claimed, _described(found, evidence, footage))
        change = "behind a flat port under water" if found.underwater else f"magnified by {found.zoom - 1:+.0%}"
        reason = f"{claimed.reason}, but {change}, as the pictures show"
        return replace(claimed, lens=found.of(claimed.lens), reason=reason, uncertainty=found.uncertainty)

    if not footage.sample:
        return claimed
    sample = Sample.of(footage)
    filmed, of_all = _filmed(footage, sample, judge)
    # A claim is not set aside on the network's word alone: where all looks like graphics, its lines decide.
    return _judged(footage, sample, filmed, judge) if filmed.segments and filmed is not sample else of_all()


def _if_a_lens_made_it(footage: Footage, judge: Judge, straight: Lens | None = None) -> LensChoice:
    """The judge's choice, but for graphics and 360° pictures, which are left alone."""
    sample = Sample.of(footage)
    (filmed, of_all), lens = _filmed(footage, sample, judge), straight or straight_lens(footage)
    if sample.segments and not filmed.segments:
        reason = "left alone, since the pictures are graphics, such as titles, slides or a screen"
        return LensChoice(lens, "none", reason, restores_people=False, is_graphics=True)
    if is_equirectangular([segment.greys[0] for segment in filmed.segments]):
        reason = "left alone, since it is a 360° picture; export a flat view from the maker's app"
        return LensChoice(lens, "none", reason, restores_people=False, is_spherical=True)
    return of_all() if filmed is sample else _judged(footage, sample, filmed, judge)


def _filmed(footage: Footage, sample: Sample, judge: Judge) -> tuple[Sample, Callable[[], LensChoice]]:
    """Return the sample without its graphics, and a function that judges all of it. Few samples hold any, so the
    judging goes ahead while the student is asked about many frames."""
    of_all = once(partial(_judged, footage, sample, sample, judge))
    if sum(segment.may_be_graphics for segment in sample.segments) < 2:
        return sample.without_graphics(), of_all
    with ThreadPoolExecutor(1, "judge") as spare:
        spare.submit(of_all)
        return sample.without_graphics(), of_all


def _judged(footage: Footage, sample: Sample, filmed: Sample, judge: Judge) -> LensChoice:
    """Only the `filmed` part of the sample is evidence."""
    evidence = Evidence.of(filmed)
    choice = judge(evidence)
    if footage.frames and (filmed is not sample or is_mixed(evidence, choice.lens)):
        return replace(choice, is_mixed=True)
    return choice


def _in_place_of(claimed: LensChoice, seen: LensChoice) -> LensChoice:
    return replace(seen, reason=f"{seen.reason}, which rules out {claimed.reason}")


def _described(found: Estimate, evidence: Evidence, footage: Footage) -> LensChoice:
    if found.verdict == "bent" and found.lens:
        kind = "a letterboxed wide lens" if any(evidence.bars) else "a wide lens"
        kind = "a circular fisheye" if evidence.circle else kind
        if found.lens.stretch:
            kind += f" with the {'SuperView' if found.lens.stretch == SUPERVIEW else 'HyperView'} stretch"
        reason = f"{kind}, found from {found.basis}"
        bent = LensChoice(found.lens.scaled(footage.size), "pictures", reason, found.uncertainty)
        return people_if_wide(bent, WIDE_IF_MEASURED)
    lens = straight_lens(footage, found.lens.field_of_view()[2] if found.lens else None)
    # Only the picture inside any bars or circle counts towards the width.
    fov = 2 * degrees(atan(evidence.canvas.unit / found.lens.focal[1])) if found.lens else 0
    is_wide = fov >= WIDE_IF_MEASURED
    if found.verdict == "straight":
        reason = f"already straight, by {found.basis}"
        if not is_wide:
            reason += f"; {NOT_WIDE}" if fov else "; its field of view is unknown, so people are left as they are"
        return LensChoice(lens, "pictures", reason, found.uncertainty, restores_people=is_wide)
    if is_wide:
        reason = f"no bend is seen, but the view is {fov:.0f}° across the diagonal, so only people are corrected"
    else:
        reason = "left alone, since the pictures do not show it"
    advice = "to set it, pass --lens with a camera's name, a profile, fisheye:FOV or rectilinear:FOV"
    return LensChoice(lens, "none", f"{reason}; {advice}", restores_people=is_wide)
