"""Whom a narrow frame should follow, and where it would have to look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf

import cv2
import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Array, Size
from streamcorrect.geometry.mesh import nodes_of, to_pixels, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.plan.camera.reach import Reach
from streamcorrect.plan.camera.rig import GeometryAt
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.summary import People
from streamcorrect.settings import Settings

_COMPANION = 0.25  # of the main figure's worth
_RIVAL = 2.0  # times the subject's worth
_HEADLESS = 0.1  # the worth of a figure whose head is above the frame, against its area
_CUT_OFF = (0.1, 0.4)  # of a figure's width; the frame's top crosses so little of a scalp, and so much of a neck
_PATIENCE = 1.5  # seconds for which the subject may be missed or outdone
_STRIDE = np.radians(12)  # between two observations
_FRAME = 0.02  # seconds by which a pick may lie outside its shot's frames
_MERGED, _GROWTH = 1.35, 1.03  # times the subject's width: that shows a second figure, and that they may grow by
_LEAST_SLACK, _MOST_SLACK = 0.06, 0.3  # of the view's half-angles

_NOBODY_THERE = "Found nobody at --follow-at, so the main people were followed"


@dataclass(frozen=True, eq=False)
class Sighting:
    time: float
    gaze: Array
    slack: Array  # by which the view may miss it
    bounds: tuple[Array, Array]  # within which the view can move


@dataclass(frozen=True, eq=False)
class _Figure:
    """Its places are gazes."""

    low: Array
    high: Array
    head: float  # how far right
    worth: float

    @property
    def middle(self) -> Array:
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        return float(self.high[0] - self.low[0])

    def joined(self, other: "_Figure") -> "_Figure":
        return replace(self, low=np.minimum(self.low, other.low), high=np.maximum(self.high, other.high))

    def distance(self, gaze: Array) -> float:
        """It is zero anywhere within its box."""
        return float(np.linalg.norm(gaze - gaze.clip(self.low, self.high)))

    def shifted(self, right: float) -> "_Figure":
        return replace(self, low=self.low + (right, 0), high=self.high + (right, 0), head=self.head + right)  # noqa: RUF005


class Subject:
    """Through one shot: the worthiest figure, with those who fit beside it, until another has long outdone it. One who
    has been picked is followed alone, whoever else comes."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._main: _Figure | None = None
        self._seen_at, self._led_at, self._velocity = 0.0, -inf, 0.0
        self.is_picked = False

    def pick(self, observation: Observation, lens: Lens, x: float, y: float) -> bool:
        """Whoever is at these shares of the upright frame, if anyone is."""
        rays = lens.rays(to_pixels(2 * np.array([x, y]) - 1, lens.size)) @ self.layout.heading
        gaze = Reach.of(self.layout, lens).gazes_at(rays)
        if figure := _nearest(self._figures(observation, lens), gaze, _STRIDE / 3):
            self._main, self._seen_at, self._velocity, self.is_picked = figure, observation.time, 0.0, True
        return figure is not None

    def sighting(self, observation: Observation, lens: Lens) -> Sighting | None:
        """`lens` is upright. Observations come in order of time, or in the reverse order."""
        figures = self._figures(observation, lens)
        if not figures or not (main := self._chosen(figures, observation.time)):
            return None
        reach, group = Reach.of(self.layout, lens), main
        half = reach.half
        for figure in () if self.is_picked else figures:
            if figure.worth >= _COMPANION * main.worth and (wider := group.joined(figure)).width <= 2 * half[0]:
                group = wider

        right, up = group.middle
        if group.width <= main.width or group.width > 2 * half[0]:
            right = np.clip(right, main.head - half[0] / 2, main.head + half[0] / 2)
        up = max(up, group.high[1] - 0.85 * half[1])  # heads before feet
        slack = ((half - (group.high - group.low) / 2) / 2).clip(_LEAST_SLACK * half, _MOST_SLACK * half)
        gaze, bounds = np.clip([right, up], reach.least, reach.most), (reach.least, reach.most)
        return Sighting(observation.time, gaze, np.minimum(slack, (reach.most - reach.least) / 2), bounds)

    def _chosen(self, figures: list[_Figure], time: float) -> _Figure | None:
        """`figures` are the worthiest first."""
        same = self._same(figures, time)
        if same and (self.is_picked or figures[0].worth < _RIVAL * same.worth):
            self._led_at = time
        elif not self.is_picked and abs(time - self._led_at) > _PATIENCE:
            same, self._led_at = figures[0], time
        if same:
            self._main, self._seen_at = same, time
        return same

    def _same(self, figures: list[_Figure], time: float) -> _Figure | None:
        """One who was picked is sought where they would be by now, and keeps their pace while another passes them."""
        if not self._main:
            return None
        if not self.is_picked:
            return _successor(figures, self._main)
        elapsed = float(np.clip(time - self._seen_at, -_PATIENCE, _PATIENCE))
        expected = self._main.shifted(self._velocity * elapsed)
        if not (found := _nearest(figures, expected.middle, _STRIDE + expected.width / 2)):
            return None
        if found.width > _MERGED * expected.width:
            half = _GROWTH * expected.width / 2
            right = float(np.clip(expected.middle[0], found.low[0] + half, found.high[0] - half))
            low, high = np.array([[right - half, found.low[1]], [right + half, found.high[1]]])
            return _Figure(low, high, right, found.worth)
        if elapsed:
            self._velocity += 0.5 * ((found.middle[0] - self._main.middle[0]) / elapsed - self._velocity)
        return found

    def _figures(self, observation: Observation, lens: Lens) -> list[_Figure]:
        if not (people := People.of(observation)):
            return []
        gazes = _gazes(self.layout, lens, nodes_of(people.bodies))
        count, labels = cv2.connectedComponents((people.bodies > 0).astype(np.uint8))
        figures = []
        for label in range(1, count):
            body = labels == label
            low, high = np.percentile(gazes[body], (2, 98), axis=0)
            worth = body.mean() * np.interp(body[0].sum() / body.sum(axis=1).max(), _CUT_OFF, (1, _HEADLESS))
            figures.append(_Figure(low, high, float(np.median(gazes[body & (people.heads > 0), 0])), float(worth)))
        return sorted(figures, key=lambda figure: -figure.worth)


def sightings_of(
    observations: Sequence[Observation], times: Array, layout: Layout, geometry_at: GeometryAt, settings: Settings
) -> tuple[list[Sighting], list[str]]:
    """Through a shot of frames at these `times`; and notes. Someone who is picked is followed back to its start."""

    def lens_of(observation: Observation) -> Lens:
        return layout.upright(geometry_at(observation.time).lens)

    def followed(subject: Subject, indices: range) -> list[Sighting]:
        seen = (observations[index] for index in indices)  # one at a time, since an hour's masks are large
        return [sighting for each in seen if (sighting := subject.sighting(each, lens_of(each)))]

    count, pick = len(observations), settings.follow_at
    if not (pick and times[0] - _FRAME <= pick[0] <= times[-1] + _FRAME):
        return followed(Subject(layout), range(count)), []
    delays = [inf if seen.people is None else abs(seen.time - pick[0]) for seen in observations]
    at, forward, backward = int(np.argmin(delays or [0])), Subject(layout), Subject(layout)
    if not (
        count and all(each.pick(observations[at], lens_of(observations[at]), *pick[1:]) for each in (forward, backward))
    ):
        return followed(Subject(layout), range(count)), [_NOBODY_THERE]
    return followed(backward, range(at - 1, -1, -1))[::-1] + followed(forward, range(at, count)), []


def _successor(figures: list[_Figure], last: _Figure) -> _Figure | None:
    """Where an outline has parted in two, it is the worthier part, and the one that has its head."""
    near = [figure for figure in figures if figure.distance(last.middle) < _STRIDE + last.width / 2]
    return max(
        near, key=lambda figure: figure.worth / (1 + (2 * (figure.head - last.head) / _STRIDE) ** 2), default=None
    )


def _nearest(figures: list[_Figure], gaze: Array, most: float) -> _Figure | None:
    near = [figure for figure in figures if figure.distance(gaze) < most]
    return min(near, key=lambda figure: figure.distance(gaze) + abs(figure.middle[0] - gaze[0]) / 4, default=None)


@lru_cache(maxsize=4)
def _gazes(layout: Layout, lens: Lens, nodes: Size) -> Array:
    return Reach.of(layout, lens).gazes_at(lens.rays(to_pixels(unit_grid(nodes), lens.size)) @ layout.heading)
