"""Tells which pictures, or shots, share a lens.

Each has a profile: the cost of its edges at every one of `BENDS`, which is low where they come out straight."""

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation.cues import Lines
from streamcorrect.lens.estimation.distortion import Distortion
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.model import Lens

BENDS = np.array([-3.6, -3, -2.5, -2.1, -1.75, -1.45, -1.2, -1, -0.85, *np.arange(-0.72, 0.05, 0.04)])
_NEW_LENS_GAIN, _SWITCH_COST = 14.0, 2.0
_APART, _APART_SHARE = 0.04, 0.09  # two bends are of one lens if they differ by less than _APART plus this share
_MOST_LENSES = 6


def profiles(lines: Lines, count: int) -> Array:
    """Return the profiles (count, bends) of the pictures that the arcs came from."""
    lenses = map(Distortion.typical, BENDS)
    return np.stack([np.bincount(lines.arcs.frames, lines.costs(lens), count) for lens in lenses], axis=-1)


def unzoomed(profiles: Array, zooms: Array) -> Array:
    """Sum the profiles of pictures that were magnified by `zooms`, in terms of the bends of the unzoomed lens."""
    return np.sum([np.interp(BENDS / zoom**2, BENDS, row) for row, zoom in zip(profiles, zooms, strict=True)], axis=0)


def lens_numbers(profiles: Array) -> Array:
    """Return the number of each profile's lens. The profiles are in time order, and one that shows little takes the
    lens of its neighbours."""
    bends = [int(profiles.sum(axis=0).argmin())]
    numbers, total = _cheapest_path(profiles[:, bends])
    while len(bends) < _MOST_LENSES:
        gains = np.maximum(profiles[:, bends].min(axis=1, keepdims=True) - profiles, 0).sum(axis=0)
        tried = [*bends, int(gains.argmax())]
        for _ in range(3):
            nearest = profiles[:, tried].argmin(axis=1)
            tried = [int(profiles[nearest == number].sum(axis=0).argmin()) for number in np.unique(nearest)]
        path, cost = _cheapest_path(profiles[:, tried])
        ordered = np.sort(BENDS[tried])
        distinct = (np.diff(ordered) > _APART - _APART_SHARE * ordered[:-1]).all()
        if len(tried) <= len(bends) or not distinct or cost > total - _NEW_LENS_GAIN:
            break
        bends, numbers, total = tried, path, cost
    return np.unique(numbers, return_inverse=True)[1]


def is_mixed(evidence: Evidence, lens: Lens) -> bool:
    """Whether the pictures disagree about the lens. `lens` is the one that suits them best together."""
    if len(evidence.pictures) < 2:
        return False
    canvas = evidence.canvas.stretched(lens.stretch)
    return bool(lens_numbers(profiles(Lines(evidence.arcs, canvas, pooled=False), len(evidence.pictures))).any())


def _cheapest_path(costs: Array) -> tuple[Array, float]:
    """Return the cheapest path through costs (steps, states) and its cost, by the Viterbi algorithm."""
    switching = _SWITCH_COST * (1 - np.eye(costs.shape[1]))
    totals, origins = np.zeros(costs.shape[1]), []
    for step in costs:
        routes = totals + switching
        origins.append(routes.argmin(axis=1))
        totals = routes.min(axis=1) + step
    path = [totals.argmin()]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    return np.array(path[::-1]), float(totals.min())
