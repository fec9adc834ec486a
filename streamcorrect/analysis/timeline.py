"""One pass over a whole clip, for where its lens could change: at cuts, and while it zooms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation import grouping
from streamcorrect.lens.estimation.cues import Lines
from streamcorrect.lens.estimation.distortion import Canvas
from streamcorrect.lens.estimation.edges import Arcs, inside_bars
from streamcorrect.media.picture import Picture

_LOOK_SECONDS = 0.5
_MOST_WEIGHT = 4  # in looks; more of one shot show the same edges again
_SMALL_DIAGONAL = 420  # pixels
_CORNERS, _FEWEST = 80, 8
_FOLLOWED, _FOLLOWED_WITHIN = 0.35, 2.5  # within a shot, this share of the corners move together, to so many pixels
_LARGEST_STEP = 0.15  # of the zoom's logarithm; more from one frame to the next is a cut
_UNCHANGED = 6  # grey levels
_SLOWEST_ZOOM, _LEAST_ZOOM = 0.03, 0.08  # logarithms: in a second, and in all
_TRAVEL_SECONDS = 4
_ZOOM_GAIN, _LOOKS_AROUND = 8.0, 4


class ClockRestartError(Exception):
    """Times repeat in the file, so none can place a change."""


@dataclass(frozen=True)
class Shot:
    times: Array  # of its frames
    zooms: Array  # of each, with 1 for the widest
    profile: Array  # of its lens at the widest


@dataclass
class _Record:
    times: list[float] = field(default_factory=list)
    growths: list[float] = field(default_factory=list)  # the logarithm of each frame's scale over the last one's
    looks: dict[int, Array] = field(default_factory=dict)  # profiles, by frame


def find_shots(frames: Iterable[tuple[float, Picture]], canvas: Canvas) -> Iterator[Shot]:
    size = canvas.size
    width, height = (np.multiply(size, min(1, _SMALL_DIAGONAL / np.hypot(*size))).round().astype(int)).tolist()
    usable = inside_bars(size)
    record, last, looked_at = _Record(), None, -np.inf
    for time, picture in frames:
        if record.times and time < record.times[-1]:
            raise ClockRestartError
        small = picture.grey((width, height))
        growth = 0.0 if last is None else _growth(last, small)
        if growth is None:
            yield _shot(record)
            record, looked_at = _Record(), -np.inf
        if time - looked_at >= _LOOK_SECONDS:
            lines = Lines(Arcs.of([picture.grey(size)], usable), canvas)
            record.looks[len(record.times)], looked_at = grouping.profiles(lines, 1)[0], time
        record.times.append(time)
        record.growths.append(growth or 0)
        last = small
    if record.times:
        yield _shot(record)


def _growth(before: Array, after: Array) -> float | None:
    """The logarithm of how much the picture grew, or None at a cut."""
    corners = cv2.goodFeaturesToTrack(before, _CORNERS, 0.01, _SMALL_DIAGONAL / 30)
    if corners is not None and len(corners) >= _FEWEST:
        moved = cv2.calcOpticalFlowPyrLK(before, after, corners, None, winSize=(11, 11))[0]  # type: ignore[call-overload]
        similarity, followed = cv2.estimateAffinePartial2D(corners, moved, ransacReprojThreshold=_FOLLOWED_WITHIN)
        if similarity is not None and followed.mean() > _FOLLOWED:
            growth = float(np.log(np.hypot(*similarity[0, :2]) + 1e-9))
            return growth if abs(growth) < _LARGEST_STEP else None
    return 0 if cv2.absdiff(before, after).mean() < _UNCHANGED else None


def _shot(record: _Record) -> Shot:
    """A picture also grows as the camera moves forward. It is a zoom only where the edges straighten to match."""
    times, growths = np.array(record.times), np.array(record.growths)
    looked, profiles = np.array(list(record.looks)), np.array(list(record.looks.values()))

    def zooms(steps: Array) -> Array:
        return np.exp(np.cumsum(steps) - np.cumsum(steps).min())

    steps = np.zeros(len(times))
    beyond_travel = growths - _usual(times, growths)
    for series, start, stop in ((s, *span) for s in (growths, beyond_travel) for span in _growing(times, s)):
        tried = steps.copy()
        tried[start:stop] = series[start:stop]
        first, last = np.searchsorted(looked, (start, stop))
        near = slice(max(first - _LOOKS_AROUND, 0), last + _LOOKS_AROUND)
        without, with_it = (grouping.unzoomed(profiles[near], zooms(s)[looked[near]]).min() for s in (steps, tried))
        steps = tried if with_it < without - _ZOOM_GAIN else steps
    profile = grouping.unzoomed(profiles, zooms(steps)[looked]) * min(1, _MOST_WEIGHT / len(looked))
    return Shot(times, zooms(steps), profile)


def _usual(times: Array, growths: Array) -> Array:
    """The median growth over the seconds around each frame: what a walk or a drive adds to any zoom."""
    knots = times[np.unique(np.floor(times), return_index=True)[1]]
    spans = np.searchsorted(times, knots[:, None] + np.array([-_TRAVEL_SECONDS, _TRAVEL_SECONDS]))
    return np.interp(times, knots, [np.median(growths[start:stop]) for start, stop in spans])


def _growing(times: Array, growths: Array) -> Iterator[tuple[int, int]]:
    """The stretches of frames through which the picture keeps growing, or shrinking."""
    rates = growths / np.maximum(np.diff(times, prepend=times[0]), 1e-3)
    steady = cv2.medianBlur(rates.astype(np.float32)[None], 5)[0]
    rates = np.where(np.abs(growths) > _LEAST_ZOOM, rates, steady)
    signs = np.sign(rates) * (np.abs(rates) > _SLOWEST_ZOOM)
    starts = np.flatnonzero(np.diff(signs, prepend=2)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(times)], strict=True):
        if signs[start] and abs(growths[start:stop].sum()) > _LEAST_ZOOM:
            yield start, stop
