"""Chooses a lens for each shot, where a video zooms, mixes cameras or holds graphics."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import Literal

import numpy as np

from streamcorrect.analysis.timeline import Shot, edge_profile, find_shots
from streamcorrect.arrays import Array
from streamcorrect.lens.estimation import grouping
from streamcorrect.lens.estimation.distortion import Canvas, Distortion
from streamcorrect.lens.footage import ROUNDING, Footage, Frames, LensChoice, ShotLens
from streamcorrect.lens.graphics import is_graphics
from streamcorrect.lens.model import Lens
from streamcorrect.lens.pictured import straight_lens
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.sample import sample_size
from streamcorrect.media.picture import Picture

Choose = Callable[[Footage], LensChoice]  # chooses the lens of footage that has only one
Verdict = Literal["suits", "graphics", "another camera"]

_PLACES, _RUN_LENGTH = 6, 16  # the runs that are sampled for each lens, and the frames in each
_WIDEST_WITHIN = 1.02
_SLIGHT_BENDS = grouping.BENDS > -0.1
# How much better a shot's edges must suit its lens than an ordinary one, in log-likelihood.
_SUPPORTED, _REFUTED, _REFUTED_BY_ONE_FRAME = 2.0, -2.0, -6.0
_REJUDGED = 1.0  # seconds after which a shot that was left uncorrected is judged again
_GRAPHICS = "graphics, which no lens has bent"
_UNSUPPORTED = "left alone, since its edges do not show the wide lens of the other shots"


def shot_by_shot(whole: LensChoice, footage: Footage, choose: Choose) -> LensChoice:
    """Read every frame, and choose each shot's lens. `whole` is the lens chosen from a sample of the whole video."""
    assert footage.frames
    canvas = _canvas(footage, whole.lens)
    shots = list(find_shots(footage.frames(None), footage, canvas))
    filmed = [shot for shot in shots if not shot.is_graphics]
    numbers = grouping.lens_numbers(np.array([shot.profile for shot in filmed])) if filmed else np.zeros(0, int)
    groups = [[filmed[index] for index in np.flatnonzero(numbers == number)] for number in np.unique(numbers)]

    if len(groups) == 1 and not whole.is_mixed and all(shot.zooms.max() == 1 for shot in filmed):
        choices = [whole]
    else:
        samples = (partial(_widest_runs, footage.frames, group) for group in groups)
        choices = [choose(replace(footage, sample=sample, frames=None)) for sample in samples]
    profiles = [np.sum([shot.profile for shot in group], axis=0) for group in groups]
    choices = [_or_likeliest(choice, own, choices, canvas) for choice, own in zip(choices, profiles, strict=True)]

    # A camera's own file comes from one camera. In an edit, a shot may come from any.
    has_ordinary = not all(_is_bent(choice) for choice in choices)
    needed = -np.inf if footage.tags.camera else _SUPPORTED if has_ordinary else _REFUTED
    remaining = iter(choices[number] for number in numbers)
    verdicts = [
        _unbent(footage, _GRAPHICS, is_graphics=True) if shot.is_graphics else next(remaining) for shot in shots
    ]
    verdicts = [
        _unbent(footage, _UNSUPPORTED) if _support(shot.profile, choice, canvas) < needed else choice
        for shot, choice in zip(shots, verdicts, strict=True)
    ]
    return _in_time(shots, verdicts) if shots else whole


class ShotScreen:
    """Finds the shots of a stream that would be spoiled by the lens that was chosen from its first frames."""

    def __init__(self, footage: Footage, choice: LensChoice) -> None:
        self._footage, self._choice, self._canvas = footage, choice, _canvas(footage, choice.lens)
        self._verdict: Verdict = "suits"
        self._judged_at = -np.inf

    @classmethod
    def of(cls, footage: Footage, choice: LensChoice) -> "ShotScreen | None":
        """Return a screen, or None for a lens that warps nothing."""
        return cls(footage, choice) if choice.restores_people else None

    def verdict(self, picture: Picture, time: float, is_cut: bool) -> Verdict:
        """Judge a shot by its first frame. One that is spared is judged again every second, since a title may fade into
        footage."""
        if is_cut or (self._verdict != "suits" and time - self._judged_at >= _REJUDGED):
            self._verdict, self._judged_at = (
                self._judged(picture, _REFUTED_BY_ONE_FRAME if is_cut else _SUPPORTED),
                time,
            )
        return self._verdict

    def _judged(self, picture: Picture, needed: float) -> Verdict:
        if is_graphics(picture, self._footage):
            return "graphics"
        support = _support(edge_profile(picture, self._canvas), self._choice, self._canvas)
        return "another camera" if support < needed else "suits"


def _canvas(footage: Footage, lens: Lens) -> Canvas:
    size = sample_size(footage)
    side, top = np.round(lens.scaled(size).bars).astype(int).tolist()
    return Canvas.whole(size, (side, top)).stretched(lens.stretch)


def _widest_runs(frames: Frames, shots: list[Shot]) -> Iterator[Iterator[Picture]]:
    """Yield runs of frames from all over these shots, where they are not zoomed in."""
    widest = [shot.times[shot.zooms < _WIDEST_WITHIN] for shot in shots]
    runs = [times[at : at + _RUN_LENGTH] for times in widest for at in range(0, len(times), _RUN_LENGTH)]
    for run in runs[:: -(-len(runs) // _PLACES)]:
        wanted = takewhile(lambda frame, last=run[-1]: frame[0] < last + ROUNDING, frames(run[0]))  # type: ignore[misc]
        yield (picture for _, picture in islice(wanted, _RUN_LENGTH))


def _is_bent(choice: LensChoice) -> bool:
    return not isinstance(choice.lens.projection, Rectilinear)


def _support(profile: Array, choice: LensChoice, canvas: Canvas) -> float:
    """Return the log-likelihood by which the edges favour this lens over an ordinary one. It is infinite for a
    rectilinear lens, which needs no support, and for a circular one, whose rim is proof enough."""
    if not _is_bent(choice) or np.isfinite(choice.lens.rim):
        return np.inf
    bend = Distortion.nearest(choice.lens.scaled(canvas.size), canvas).bend
    return float(profile[_SLIGHT_BENDS].min() - np.interp(bend, grouping.BENDS, profile))


def _or_likeliest(own: LensChoice, profile: Array, choices: list[LensChoice], canvas: Canvas) -> LensChoice:
    """Return `own`, or, if those shots showed no lens, the other choice that their edges support best, if any."""
    if own.source != "none":
        return own
    supports = {choice: _support(profile, choice, canvas) for choice in choices}
    supported = [choice for choice, support in supports.items() if _SUPPORTED < support < np.inf]
    return max(supported, key=supports.__getitem__, default=own)


def _unbent(footage: Footage, reason: str, is_graphics: bool = False) -> LensChoice:
    return LensChoice(straight_lens(footage), "none", reason, restores_people=False, is_graphics=is_graphics)


def _in_time(shots: list[Shot], choices: list[LensChoice]) -> LensChoice:
    lenses: list[tuple[float, Lens]] = []
    for shot, choice in zip(shots, choices, strict=True):
        zooms = shot.zooms if _is_bent(choice) else np.ones(1)
        for frame in np.flatnonzero(np.diff(zooms, prepend=0)):
            lens = choice.lens.zoomed(float(zooms[frame]))
            if not lenses or lens != lenses[-1][1]:
                lenses.append((float(shot.times[frame]), lens))

    distinct = list(dict.fromkeys(choices))
    main = next(filter(_is_bent, distinct), distinct[0])
    reason = main.reason if len(distinct) == 1 else "shot by shot: " + "; ".join(map(str, distinct))
    if (zoom := max(shot.zooms.max() for shot in shots)) > 1:
        reason += f", zooming by up to {zoom:.1f} times"
    return replace(
        main,
        lens=lenses[0][1],
        reason=reason,
        uncertainty=max((choice.uncertainty for choice in distinct if choice.uncertainty), default=None),
        is_mixed=False,
        changes=tuple(lenses[1:]),
        shots=tuple(
            ShotLens(float(shot.times[0]), choice, shot.dissolve) for shot, choice in zip(shots, choices, strict=True)
        ),
    )
