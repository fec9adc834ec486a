"""Whom a narrow frame should follow, and where it would have to look."""

from dataclasses import dataclass
from functools import lru_cache
from math import inf

import cv2
import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Array, Rays, Size
from streamcorrect.geometry.mesh import border_of, nodes_of, to_pixels, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.summary import People
from streamcorrect.views.aiming import aimed, largest
from streamcorrect.views.margins import margins

_TIGHTEST = 0.8  # of the view, that is kept in order to reach someone at the frame's edge
_USED = 0.88  # of the view's half-angles, which that crop may narrow
_LEAST_ROOM = np.radians(2)
_COMPANION = 0.25  # of the main figure's area
_RIVAL = 2.0  # times the subject's area
_PATIENCE = 1.5  # seconds for which the subject may be missed or outdone
_STRIDE = np.radians(12)  # between two looks
_LEAST_SLACK, _MOST_SLACK = 0.06, 0.3  # of the view's half-angles


@dataclass(frozen=True, eq=False)
class Sighting:
    """Yaw and pitch from the view's aim, in radians."""

    time: float
    gaze: Array
    slack: Array  # by which the view may miss it
    bounds: tuple[Array, Array]  # within which the view can turn


@dataclass(frozen=True, eq=False)
class _Figure:
    low: Array
    high: Array
    head: float  # its yaw
    area: float

    def joined(self, other: "_Figure") -> "_Figure":
        return _Figure(np.minimum(self.low, other.low), np.maximum(self.high, other.high), self.head, self.area)

    def is_near(self, other: "_Figure") -> bool:
        return bool((self.low < other.high + _STRIDE).all() and (other.low < self.high + _STRIDE).all())


class Subject:
    """Through one shot: the largest figure, with those who fit beside it, until another has long outdone it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._main: _Figure | None = None
        self._led_at = -inf

    def sighting(self, observation: Observation, lens: Lens) -> Sighting | None:
        """`lens` is upright."""
        if not (people := People.of(observation)):
            return None
        figures = _figures(people, _bearings(self._layout, lens, nodes_of(people.bodies)))
        if not (main := self._chosen(figures, observation.time)):
            return None
        half, least, most = _freedom(self._layout, lens)
        group = main
        for figure in figures:
            wider = group.joined(figure)
            if figure.area >= _COMPANION * main.area and wider.high[0] - wider.low[0] <= 2 * half[0]:
                group = wider

        yaw, pitch = (group.low + group.high) / 2
        if group is main or group.high[0] - group.low[0] > 2 * half[0]:
            yaw = np.clip(yaw, main.head - half[0] / 2, main.head + half[0] / 2)
        pitch = max(pitch, group.high[1] - 0.85 * half[1])  # heads before feet
        slack = ((half - (group.high - group.low) / 2) / 2).clip(_LEAST_SLACK * half, _MOST_SLACK * half)
        gaze = np.clip([yaw, pitch], least, most)
        return Sighting(observation.time, gaze, np.minimum(slack, (most - least) / 2), (least, most))

    def _chosen(self, figures: list[_Figure], time: float) -> _Figure | None:
        """`figures` are the largest first."""
        same = next((figure for figure in figures if self._main and figure.is_near(self._main)), None)
        if same and figures[0].area < _RIVAL * same.area:
            self._led_at = time
        elif time - self._led_at > _PATIENCE:
            same, self._led_at = figures[0], time
        self._main = same or self._main
        return same


def _figures(people: People, bearings: Array) -> list[_Figure]:
    count, labels = cv2.connectedComponents((people.bodies > 0).astype(np.uint8))
    figures = []
    for label in range(1, count):
        body = labels == label
        low, high = np.percentile(bearings[body], (2, 98), axis=0)
        figures.append(_Figure(low, high, float(np.median(bearings[body & (people.heads > 0), 0])), float(body.mean())))
    return sorted(figures, key=lambda figure: -figure.area)


@lru_cache(maxsize=4)
def _bearings(layout: Layout, lens: Lens, nodes: Size) -> Array:
    x, y, z = np.moveaxis(lens.rays(to_pixels(unit_grid(nodes), lens.size)) @ layout.heading, -1, 0)
    return np.stack([np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))], axis=-1)


@lru_cache(maxsize=4)
def _freedom(layout: Layout, lens: Lens) -> tuple[Array, Array, Array]:
    """The view's half-angles, and the least and most that it can turn. It turns only where it is the narrower."""
    view, border = layout.plain_view(lens), border_of(unit_grid((9, 9)))

    def reach(rays: Rays, way: Array) -> float:
        def fits(angle: float) -> bool:
            turn = layout.heading @ aimed(*angle * way) @ layout.heading.T
            return bool(margins(lens, rays @ turn.T).min() > -0.01 * min(lens.size))

        return largest(fits, np.pi / 2, 12)

    def reaches(scale: float) -> Array:
        return np.array([[reach(view.rays(scale * border), sign * way) for way in np.eye(2)] for sign in (-1, 1)])

    whole = reaches(1)
    is_narrower = reaches(0.97).sum(axis=0) > 2 * _LEAST_ROOM + 0.06 * np.arctan(view.reach)
    ranges = np.where(is_narrower, reaches(_TIGHTEST), whole)
    return _USED * np.arctan(view.reach), -ranges[0], ranges[1]
