"""A lens for each shot, where a clip zooms or mixes cameras."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from streamcorrect.analysis.timeline import ClockRestartError, Shot, find_shots
from streamcorrect.arrays import Array
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.estimation import grouping
from streamcorrect.lens.estimation.distortion import Canvas
from streamcorrect.lens.footage import Footage, Frames, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.sample import sample_size
from streamcorrect.media.picture import Picture

_PLACES, _RUN_LENGTH = 6, 16  # for each lens
_WIDEST_WITHIN = 1.02
_ORDINARY = int(np.abs(grouping.BENDS).argmin())


def shot_by_shot(spec: str, footage: Footage, profiles_folder: Path | None = None, on_disk: bool = True) -> LensChoice:
    """The whole clip is read only if the sampled pictures disagree about the lens."""
    whole = choose_lens(spec, footage, profiles_folder, on_disk)
    if not footage.frames or not whole.is_mixed:
        return whole
    canvas = Canvas.whole(sample_size(footage))
    canvas = canvas.stretched(whole.lens.stretch) if whole.lens.stretch else canvas
    try:
        shots = list(find_shots(footage.frames(None), canvas))
    except ClockRestartError:
        return whole
    if not shots:
        return whole
    profiles = np.array([shot.profile for shot in shots])
    numbers = grouping.lens_numbers(profiles)
    if not numbers.any() and all(shot.zooms.max() == 1 for shot in shots):
        return whole

    choices, group_profiles = [], []
    for number in range(numbers.max() + 1):
        sample = partial(_widest_runs, footage.frames, [shots[index] for index in np.flatnonzero(numbers == number)])
        choices.append(choose_lens(spec, replace(footage, sample=sample, frames=None), profiles_folder, on_disk))
        group_profiles.append(profiles[numbers == number].sum(axis=0))
    choices = [_or_likeliest(number, choices, group_profiles) for number in range(len(choices))]
    return _in_time(shots, [choices[number] for number in numbers])


def _widest_runs(frames: Frames, shots: list[Shot]) -> Iterator[Iterator[Picture]]:
    """Runs of frames from all over these shots, where they are not zoomed in."""
    widest = [shot.times[shot.zooms < _WIDEST_WITHIN].tolist() for shot in shots]
    runs = [set(times[at : at + _RUN_LENGTH]) for times in widest for at in range(0, len(times), _RUN_LENGTH)]
    for run in runs[:: -(-len(runs) // _PLACES)]:
        wanted = takewhile(lambda frame, run=run: frame[0] in run, frames(min(run)))  # type: ignore[misc]
        yield (picture for _, picture in islice(wanted, _RUN_LENGTH))


def _or_likeliest(number: int, choices: list[LensChoice], profiles: list[Array]) -> LensChoice:
    """Shots that show no lens of their own take another's, if their edges suit it better than they suit none."""
    found = [other for other, choice in enumerate(choices) if choice.source != "none"]
    if number in found:
        return choices[number]
    costs = {other: profiles[number][profiles[other].argmin()] for other in found}
    costs[number] = profiles[number][_ORDINARY]
    return choices[min(costs, key=costs.__getitem__)]


def _in_time(shots: list[Shot], choices: list[LensChoice]) -> LensChoice:
    lenses: list[tuple[float, Lens]] = []
    for shot, choice in zip(shots, choices, strict=True):
        for frame in np.flatnonzero(np.diff(shot.zooms, prepend=0)):
            lens = choice.lens.zoomed(float(shot.zooms[frame]))
            if not lenses or lens != lenses[-1][1]:
                lenses.append((float(shot.times[frame]), lens))
    distinct = list(dict.fromkeys(choices))
    main = next((choice for choice in distinct if not isinstance(choice.lens.projection, Rectilinear)), distinct[0])
    reason = (
        main.reason if len(distinct) == 1 else f"{len(distinct)} lenses, shot by shot: " + "; ".join(map(str, distinct))
    )
    if (zoom := max(shot.zooms.max() for shot in shots)) > 1:
        reason += f", zooming by up to {zoom:.1f} times"
    doubts = [choice.uncertainty for choice in distinct if choice.uncertainty]
    return LensChoice(lenses[0][1], main.source, reason, max(doubts, default=None), changes=tuple(lenses[1:]))
