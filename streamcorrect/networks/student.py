"""The student, as the base install runs it."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Mask, Reach, Size, Units
from streamcorrect.networks import runtime
from streamcorrect.networks.line_maps import line_map
from streamcorrect.networks.shape import StagedShape, StudentShape

SHIPPED_STUDENT = runtime.SHIPPED / "student.onnx"


class StudentFlow(NamedTuple):
    flow: ForwardFlow
    confidence: Array  # (rows, cols, 2)
    reach: Reach  # of the perspective view that it is for


class Student:
    """In two stages, it finds people in a picture, and reads the flow off people and lines. In one, as the paper has
    it, it reads both off the picture."""

    def __init__(self, path: Path | None = None, threads: int = 1) -> None:
        self.path = path or SHIPPED_STUDENT
        self._weights = runtime.read_weights(self.path, "student", threads)
        self.reads_pictures = not self._weights.is_staged
        self.shape = (StudentShape if self.reads_pictures else StagedShape).model_validate_json(self._weights.shape)

    def input_size(self, aspect: float) -> Size:
        return self.shape.input_size(aspect)

    def people(self, picture: Array) -> Mask:
        """The probability of a person in an upright RGB picture."""
        any_lens = {"reach": np.ones(2)} if self.reads_pictures else {}
        return self._weights.first(picture=picture, **any_lens)["mask"]

    def flow_of_picture(self, view: Array, reach: Reach) -> StudentFlow:
        outputs = self._weights.first(picture=view, reach=np.array(reach))
        return StudentFlow(outputs["flow"], outputs["confidence"], reach)

    def flow(self, people: Mask, lines: Units, weight: float, reach: Reach) -> StudentFlow:
        """For a perspective view with these people, and lines (n, points, 2) of this weight each."""
        assert isinstance(self.shape, StagedShape)
        aspect = reach[0] / reach[1]
        cells = self.shape.flow.input_size(aspect)
        outputs = self._weights.second(
            people=cv2.resize(people, cells, interpolation=cv2.INTER_AREA),
            lines=line_map(lines, cells, aspect, weight),
            reach=np.array(reach),
        )
        return StudentFlow(outputs["flow"], outputs["confidence"], reach)
