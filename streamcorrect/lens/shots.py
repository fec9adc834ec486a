"""A lens for each shot, where a clip zooms or mixes cameras."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation import grouping
from streamcorrect.lens.estimation.cues import Lines
from streamcorrect.lens.estimation.distortion import Canvas
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.estimation.timeline import ClockRestartError, Shot, find_shots
from streamcorrect.lens.footage import Footage, Frames, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.sample import Sample
from streamcorrect.media.picture import Picture

Judge = Callable[[Evidence], LensChoice]  # from the evidence of footage that has one lens

_PLACES, _RUN_LENGTH = 6, 16  # for each lens
_WIDEST_WITHIN = 1.02
_ORDINARY = int(np.abs(grouping.BENDS).argmin())


def shot_by_shot(footage: Footage, judge: Judge) -> LensChoice:
    """The whole clip is read only if the sampled pictures disagree about the lens."""
    evidence = Evidence.of(Sample.of(footage))
    whole = judge(evidence)
    canvas = evidence.canvas.stretched(whole.lens.stretch) if whole.lens.stretch else evidence.canvas
    if not footage.frames or not _is_mixed(evidence, canvas):
        return whole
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
        choices.append(judge(Evidence.of(Sample.of(replace(footage, sample=sample)))))
        group_profiles.append(profiles[numbers == number].sum(axis=0))
    choices = [_or_likeliest(number, choices, group_profiles) for number in range(len(choices))]
    return _in_time(shots, [choices[number] for number in numbers])


def _is_mixed(evidence: Evidence, canvas: Canvas) -> bool:
    if len(evidence.pictures) < 2:
        return False
    profiles = grouping.profiles(Lines(evidence.arcs, canvas, pooled=False), len(evidence.pictures))
    return bool(grouping.lens_numbers(profiles).any())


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
