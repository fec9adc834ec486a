"""Joining pieces of edge that continue each other, across crossings, shadows and whatever stands in front.

A lens bows a line by the square of its length, so one long arc tells far more than its pieces. Any lens of ours bends
a line to nearly a circle, so pieces are joined where one circle fits them all, which favours no lens over another.
"""

import cv2
import numpy as np

from streamcorrect.arrays import Array

_WIDEST_GAP, _GAP_SHARE = 60, 0.6  # pixels, and as a share of the length on both sides
_SAME_WAY = np.cos(np.radians(14))
_SIDESTEP, _SIDESTEP_SLOPE = 1.0, 0.08  # pixels, and more for each pixel of gap
_MISFIT = 0.16  # pixels RMS that a join may add
_TIGHTEST_RADIUS = 150  # pixels
_ROUNDS = 9
_NEIGHBOURS, _EXACT_TREE = 10, 4  # ends tried for each; FLANN's KDTREE_SINGLE


def join(moments: Array, ends: Array) -> Array:
    """Each piece's arc number, given its moments (pieces, 4, 4) of (x² + y², x, y, 1) and its ends (pieces, 2, 2)."""
    arc_of = np.arange(len(ends))
    if len(ends) < 2:
        return arc_of
    links, gaps = _links(ends)
    arcs = moments.copy()
    misfits = _circle_fit(arcs)[0] * arcs[:, 3, 3]
    for _ in range(_ROUNDS):
        first, second = arc_of[links // 2].T
        counts = arcs[first, 3, 3], arcs[second, 3, 3]
        variance, curvature = _circle_fit(arcs[first] + arcs[second])
        squares = variance * (counts[0] + counts[1])
        # Per point of the shorter, or a long arc could take in anything.
        added = (squares - misfits[first] - misfits[second]) / (2 * np.minimum(*counts))
        sound = (first != second) & (added < _MISFIT**2) & (np.abs(curvature) < 1 / _TIGHTEST_RADIUS)
        ready = np.flatnonzero(sound & (gaps < _GAP_SHARE * (counts[0] + counts[1])))
        ready = ready[np.argsort(added[ready] / _MISFIT**2 + gaps[ready] / 15, kind="stable")]
        if not len(chosen := ready[_first_of_both(first[ready], second[ready])]):
            break
        arcs[first[chosen]] += arcs[second[chosen]]
        misfits[first[chosen]] = squares[chosen]
        renamed = np.arange(len(ends))
        renamed[second[chosen]] = first[chosen]
        arc_of = renamed[arc_of]
        free = ~np.isin(links, links[chosen]).any(axis=1)
        links, gaps = links[free], gaps[free]
    return arc_of


def _links(ends: Array) -> tuple[Array, Array]:
    """Pairs of ends that face each other, each numbered as twice its piece plus its side, and the gaps between them."""
    tips, outward = ends @ np.array([1, 1j]), (ends - ends[:, ::-1]) @ np.array([1, 1j])
    tips, outward = tips.ravel(), (outward / (np.abs(outward) + 1e-9)).ravel()
    # Search a little ahead of each end, among ends that point back at it.
    ahead = np.stack([tips + outward * _WIDEST_GAP / 5, -outward * 2 * _WIDEST_GAP], axis=-1)
    places = np.stack([tips, outward * 2 * _WIDEST_GAP], axis=-1)
    tree, count = (
        cv2.flann.Index(places.view(float).astype(np.float32), {"algorithm": _EXACT_TREE}),
        min(_NEIGHBOURS, len(tips)),
    )
    second: Array = tree.knnSearch(ahead.view(float).astype(np.float32), count, params={})[0].ravel()
    first = np.arange(len(tips)).repeat(count)
    way = outward[first] - outward[second]
    step = (tips[second] - tips[first]) * way.conj() / (np.abs(way) + 1e-9)
    facing = (np.abs(way) ** 2 > 2 + 2 * _SAME_WAY) & (step.real > 0) & (first // 2 != second // 2)
    near = facing & (np.abs(step.imag) < _SIDESTEP + _SIDESTEP_SLOPE * step.real)
    near &= step.real < _WIDEST_GAP
    return np.stack([first[near], second[near]], axis=-1), step.real[near]


def _first_of_both(first: Array, second: Array) -> Array:
    """The links that come before any other link of either of their arcs."""
    places = np.unique(np.stack([first, second], axis=-1), return_index=True)[1]
    return np.flatnonzero(np.bincount(places // 2, minlength=len(first)) == 2)


def _circle_fit(moments: Array) -> tuple[Array, Array]:
    """The mean squared distance from the best circle, and its curvature. Taubin's fit, for arcs that are shallow."""
    mean = moments[:, 3, :3] / moments[:, 3, 3:]
    spread = moments[:, :3, :3] / moments[:, 3:, 3:] - mean[:, :, None] * mean[:, None]
    # Squared distances are taken from the arc's own middle.
    centring = np.concatenate([np.ones((len(mean), 1)), -2 * mean[:, 1:]], axis=1)
    with_squares = np.einsum("nij,nj->ni", spread, centring)
    slope = with_squares[:, 1:] / (np.einsum("ni,ni->n", centring, with_squares)[:, None] + 1e-9)
    (xx, xy), (_, yy) = np.moveaxis(spread[:, 1:, 1:] - slope[:, :, None] * with_squares[:, None, 1:], 0, -1)
    along = np.arctan2(2 * xy, xx - yy) / 2
    variance = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    return variance, 2 * (slope[:, 1] * np.cos(along) - slope[:, 0] * np.sin(along))
