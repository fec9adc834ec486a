"""The student, as the base install runs it."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Mask, Reach, Size, Units
from streamcorrect.networks import runtime
from streamcorrect.networks.line_maps import line_map
from streamcorrect.networks.shape import StagedShape, StudentShape

SHIPPED_STUDENT = runtime.SHIPPED / "student.onnx"
SHIPPED_CUES = runtime.SHIPPED / "cues.onnx"


class StudentFlow(NamedTuple):
    flow: ForwardFlow
    confidence: Array  # (rows, cols, 2)
    reach: Reach  # of the perspective view that it is for


class Cues(NamedTuple):
    """What the heads read from one upright frame. On held-out frames, 68% of errors lie within a spread."""

    down: Array  # (rows, cols, 3): unit vectors, each in its patch's own axes; see lens/cues.py
    down_confidence: Array  # (rows, cols): their root mean square is one over the frame's spread, in radians
    fov: float  # degrees across the diagonal
    fov_spread: float  # of its logarithm
    graphics: float  # the probability of a title, a chart, a slide or a screen
    fisheye: float  # if the picture is a circle on black, the probability that a fisheye made it

    @property
    def is_graphics(self) -> bool:
        return self.graphics > 0.5


class Student:
    """The shipped kind has two stages: one finds people in a picture, and one reads the flow off people and lines.

    The paper's kind has a single stage, which reads both off the picture.
    """

    def __init__(self, path: Path | None = None, threads: int = 1) -> None:
        self.path, self._threads = path or SHIPPED_STUDENT, threads
        self._weights = runtime.read_weights(self.path, "student", threads)
        self.reads_pictures = not self._weights.is_staged
        self.shape = (StudentShape if self.reads_pictures else StagedShape).model_validate_json(self._weights.shape)

    def input_size(self, aspect: float) -> Size:
        return self.shape.input_size(aspect)

    def people(self, picture: Array) -> Mask:
        """The probability of a person in an upright RGB picture."""
        if self.reads_pictures:
            return self._first(picture=picture, reach=np.ones(2))["mask"]
        return self._first_stage(picture)["mask"].copy()

    def features(self, picture: Array) -> Array:
        """The stem's features (rows, cols, channels). A student without heads of its own uses the shipped stem."""
        if self._weights.has_cues or self.path == SHIPPED_STUDENT:
            return self._first_stage(picture)["features"]
        size = self._shipped.input_size(picture.shape[1] / picture.shape[0])
        return self._shipped.features(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))

    def cues(self, picture: Array) -> Cues:
        """The cues in an upright RGB picture. If `people` is given an equal picture, the stem runs only once."""
        heads = self._weights.cues() if self._weights.has_cues else runtime.read_weights(SHIPPED_CUES, "cues").first()
        found = heads(features=self.features(picture))
        return Cues(found["down"], found["down_confidence"], *(float(found[name]) for name in Cues._fields[2:]))

    def flow_of_picture(self, view: Array, reach: Reach) -> StudentFlow:
        outputs = self._first(picture=view, reach=np.array(reach))
        return StudentFlow(outputs["flow"], outputs["confidence"], reach)

    def flow(self, people: Mask, lines: Units, weight: float, reach: Reach) -> StudentFlow:
        """For a perspective view with these people, and lines (n, points, 2) of this weight each."""
        assert isinstance(self.shape, StagedShape)
        aspect = reach[0] / reach[1]
        cells = self.shape.flow.input_size(aspect)
        outputs = self._weights.second()(
            people=cv2.resize(people, cells, interpolation=cv2.INTER_AREA),
            lines=line_map(lines, cells, aspect, weight),
            reach=np.array(reach),
        )
        return StudentFlow(outputs["flow"], outputs["confidence"], reach)

    @property
    def _first(self) -> runtime.Graph:
        return self._weights.first(self._threads)

    @cached_property
    def _shipped(self) -> "Student":
        return Student(threads=self._threads)

    def _first_stage(self, picture: Array) -> dict[str, Array]:
        return _run_once(self._first, picture.tobytes(), picture.dtype.str, picture.shape)


@lru_cache(maxsize=16)  # enough for a picture on each of many threads
def _run_once(graph: runtime.Graph, samples: bytes, dtype: str, shape: tuple[int, ...]) -> dict[str, Array]:
    return graph(picture=np.frombuffer(samples, dtype).reshape(shape))
