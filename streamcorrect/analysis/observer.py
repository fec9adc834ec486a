"""Makes an observation of one frame."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from math import inf
from typing import NamedTuple

import numpy as np

from streamcorrect.analysis import travel
from streamcorrect.analysis.burnt_in import find_burnt_in
from streamcorrect.analysis.lines import LineFinder
from streamcorrect.analysis.people import PeopleFinder
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.regions import believed
from streamcorrect.analysis.vertical import Down, DownFinder
from streamcorrect.arrays import Array, Mask, Units
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture
from streamcorrect.threads import once

FINE_LINES, COARSE_LINES = 1024 * 640, 640 * 400  # pixels in the picture that is searched for lines
_LINE_INTERVAL = 0.9  # seconds; lines change more slowly than people

_line_finder = lru_cache(maxsize=4)(LineFinder)


class Sight(NamedTuple):
    people: Mask | None
    burnt_in: Units | None


class Begun(NamedTuple):
    """An observation that still lacks its lines and its way down. Any thread may finish it."""

    so_far: Observation
    rest: Callable[[], tuple[Units, Down | None]] | None = None

    def finished(self) -> Observation:
        if not self.rest:
            return self.so_far
        lines, down = self.rest()
        return replace(self.so_far, lines=lines, down=down)


class Observer:
    """Finds the people, lines, burnt-in text and gravity in frames. `lens_at` gives the upright lens at a time.

    Lines are sought where the warp will bend them: beside people and burnt-in text. They are always sought with
    `find_down`, and with `whole_frame`, which searches out to the corners. With `line_pixels` of 0 they never are."""

    def __init__(
        self,
        footage: Footage,
        lens_at: Callable[[float], Lens],
        find_people: PeopleFinder | None = None,
        find_down: DownFinder | None = None,
        line_pixels: int = COARSE_LINES,
        whole_frame: bool = False,
        finds_burnt_in: bool = False,
    ) -> None:
        self._footage, self._lens_at, self._find_people, self._find_down = footage, lens_at, find_people, find_down
        self._line_pixels, self._whole_frame, self._finds_burnt_in = line_pixels, whole_frame, finds_burnt_in
        self._last: tuple[Array, Begun] | None = None
        self._lines_time = -inf

    def __call__(self, picture: Picture, time: float, begins_shot: bool = False) -> Observation:
        return self.begin(picture, time, begins_shot).finished()

    def sight(self, picture: Picture) -> Sight:
        """This depends on no other frame, so any thread may find it beforehand."""
        people = believed(self._find_people(picture)) if self._find_people else None
        return Sight(people, find_burnt_in(picture, self._footage) if self._finds_burnt_in else None)

    def begin(self, picture: Picture, time: float, begins_shot: bool = False, sight: Sight | None = None) -> Begun:
        """Do the part that later frames depend on. Frames must come in order."""
        thumbnail, last = travel.sketch(picture), None if begins_shot else self._last
        if last and travel.is_unchanged(last[0], thumbnail):
            return Begun(replace(last[1].so_far, time=time, camera_speed=0.0), last[1].rest)

        people, burnt_in = sight or self.sight(picture)
        will_bend = (people is not None and people.any()) or (burnt_in is not None and len(burnt_in))
        needs_lines = self._line_pixels and (will_bend or self._whole_frame or self._find_down)
        rest = None
        if needs_lines and (not last or self._find_down or abs(time - self._lines_time) >= _LINE_INTERVAL):
            rest, self._lines_time = once(partial(self._lines_and_down, picture, time, people)), time
        speed = self._speed((last[0], last[1].so_far), thumbnail, people, time) if last else 0.0
        self._last = thumbnail, Begun(Observation(time, speed, people, burnt_in=burnt_in), rest)
        return self._last[1]

    def _lines_and_down(self, picture: Picture, time: float, people: Mask | None) -> tuple[Units, Down | None]:
        lens = self._lens_at(time)
        lines = _line_finder(lens, self._line_pixels, self._footage.orientation, self._whole_frame)(picture, people)
        return lines, self._find_down(picture, lines, lens) if self._find_down else None

    def _speed(self, last: tuple[Array, Observation], thumbnail: Array, people: Mask | None, time: float) -> float:
        last_thumbnail, previous = last
        if people is not None and previous.people is not None:
            people = np.ascontiguousarray(self._footage.orientation.stored(np.maximum(people, previous.people)))
        return travel.camera_travel(last_thumbnail, thumbnail, people) / max(abs(time - previous.time), 1e-3)
