"""One frame becomes one observation."""

from dataclasses import replace
from functools import lru_cache
from math import inf

import numpy as np

from streamcorrect.analysis import travel
from streamcorrect.analysis.lines import LineFinder
from streamcorrect.analysis.people import PeopleFinder, upright_aspect
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.regions import believed
from streamcorrect.analysis.vertical import DownFinder
from streamcorrect.arrays import Array, Mask
from streamcorrect.geometry.mesh import to_units
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Student, StudentFlow
from streamcorrect.views import perspective
from streamcorrect.warp.thumbnail import upright_thumbnailer

FINE_LINES, COARSE_LINES = 1024 * 640, 640 * 400  # pixels in which lines are looked for
_LINE_INTERVAL = 0.9  # seconds; lines change more slowly than people, and cannot be found on a GPU

_line_finder = lru_cache(maxsize=4)(LineFinder)


class Observer:
    """Lines are looked for when there are people; or, to show the `whole_frame`, always and out to its corners. A
    `student` that reads its flow off the picture is asked for it now, since the picture is not kept. To `level` the
    view they are always looked for too. With no `line_pixels`, they never are."""

    def __init__(
        self,
        footage: Footage,
        find_people: PeopleFinder | None,
        line_pixels: int = COARSE_LINES,
        whole_frame: bool = False,
        student: Student | None = None,
        level: bool = False,
    ) -> None:
        self._footage, self._find_people, self._student = footage, find_people, student
        self._line_pixels, self._whole_frame, self._level = line_pixels, whole_frame, level
        self._last: tuple[Array, Observation] | None = None
        self._lines_time = -inf
        self._find_down = DownFinder(footage, student)

    def __call__(self, picture: Picture, time: float, lens: Lens, begins_shot: bool = False) -> Observation:
        """`lens` is upright."""
        sketch, last = travel.sketch(picture), None if begins_shot else self._last
        if last and travel.is_unchanged(last[0], sketch):
            return replace(last[1], time=time, camera_speed=0.0)

        people = believed(self._find_people(picture)) if self._find_people else None
        anyone = people is not None and bool(people.any())
        lines = down = None
        needs_lines = self._line_pixels and (anyone or self._whole_frame or self._level)
        if needs_lines and (not last or abs(time - self._lines_time) >= _LINE_INTERVAL):
            find_lines = _line_finder(lens, self._line_pixels, self._footage.orientation, self._whole_frame)
            lines = find_lines(picture, people)
            down = self._find_down(picture, lines, lens) if self._level else None
            self._lines_time = time
        flow = self._flow(picture, lens) if anyone else None
        speed = self._speed(last, sketch, people, time) if last else 0.0
        observation = Observation(time, speed, people, lines, flow, down)
        self._last = sketch, observation
        return observation

    def _speed(self, last: tuple[Array, Observation], sketch: Array, people: Mask | None, time: float) -> float:
        last_sketch, previous = last
        if people is not None and previous.people is not None:
            people = np.ascontiguousarray(self._footage.orientation.stored(np.maximum(people, previous.people)))
        return travel.camera_travel(last_sketch, sketch, people) / max(abs(time - previous.time), 1e-3)

    def _flow(self, picture: Picture, lens: Lens) -> StudentFlow | None:
        if not self._student or not self._student.reads_pictures:
            return None
        footage, aspect = self._footage, upright_aspect(self._footage)
        crop = perspective.crop(lens, lens.size, aspect * lens.size[1] / lens.size[0])
        in_frame = to_units(crop.mesh(lens, (33, 33)), lens.size)
        thumbnailer = upright_thumbnailer(in_frame, self._student.input_size(aspect), footage.size, footage.orientation)
        return self._student.flow_of_picture(thumbnailer(picture), crop.reach)
