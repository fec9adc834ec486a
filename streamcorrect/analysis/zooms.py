"""Tells a zoom from the camera's travel. Both make the picture grow, but only a zoom straightens its edges."""

from collections.abc import Iterator

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.tracking import follow
from streamcorrect.lens.estimation import grouping

_FEWEST_POINTS = 8
_AGREEING, _AGREEING_WITHIN = 0.35, 2.5  # the share of points that must move together, and the tolerance in pixels
_LARGEST_STEP = 0.15  # the most that the zoom's logarithm may change from one frame to the next
_SLOWEST_ZOOM, _LEAST_ZOOM = 0.03, 0.08  # changes in the zoom's logarithm: each second, and in all
_TRAVEL_SECONDS = 4
_ZOOM_GAIN, _PROFILES_AROUND = 8.0, 4


def growth_between(before: Array, after: Array) -> float:
    """Return the logarithm of how much a grey picture grew, or zero if its tracked points do not tell."""
    old, new = follow(before, after)
    if len(old) < _FEWEST_POINTS:
        return 0
    similarity, agreeing = cv2.estimateAffinePartial2D(old, new, ransacReprojThreshold=_AGREEING_WITHIN)
    if similarity is None or agreeing.mean() < _AGREEING:
        return 0
    growth = float(np.log(np.hypot(*similarity[0, :2]) + 1e-9))
    return growth if abs(growth) < _LARGEST_STEP else 0


def zooms_of(times: Array, growths: Array, profiled: Array, profiles: Array) -> Array:
    """Return each frame's magnification, with 1 for the widest. `profiles` are the edge profiles of the frames whose
    indices are in `profiled`."""

    def zooms(steps: Array) -> Array:
        return np.exp(np.cumsum(steps) - np.cumsum(steps).min())

    steps = np.zeros(len(times))
    for series in (growths, growths - _usual(times, growths)):
        for start, stop in _growing(times, series):
            tried = steps.copy()
            tried[start:stop] = series[start:stop]
            first, last = np.searchsorted(profiled, (start, stop))
            near = slice(max(first - _PROFILES_AROUND, 0), last + _PROFILES_AROUND)
            without, with_it = (
                grouping.unzoomed(profiles[near], zooms(s)[profiled[near]]).min() for s in (steps, tried)
            )
            steps = tried if with_it < without - _ZOOM_GAIN else steps
    return zooms(steps)


def _usual(times: Array, growths: Array) -> Array:
    """Return the median growth over the seconds around each frame, which is what a walk or a drive adds to any zoom."""
    knots = times[np.unique(np.floor(times), return_index=True)[1]]
    spans = np.searchsorted(times, knots[:, None] + np.array([-_TRAVEL_SECONDS, _TRAVEL_SECONDS]))
    return np.interp(times, knots, [np.median(growths[start:stop]) for start, stop in spans])


def _growing(times: Array, growths: Array) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each run of frames in which the picture keeps growing, or keeps shrinking."""
    rates = growths / np.maximum(np.diff(times, prepend=times[0]), 1e-3)
    steady = cv2.medianBlur(rates.astype(np.float32)[None], 5)[0]
    rates = np.where(np.abs(growths) > _LEAST_ZOOM, rates, steady)
    signs = np.sign(rates) * (np.abs(rates) > _SLOWEST_ZOOM)
    starts = np.flatnonzero(np.diff(signs, prepend=2)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(times)], strict=True):
        if signs[start] and abs(growths[start:stop].sum()) > _LEAST_ZOOM:
            yield start, stop
