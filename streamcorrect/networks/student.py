"""The student, as the base install runs it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array, Reach
from streamcorrect.networks import runtime
from streamcorrect.networks.shape import StudentShape

SHIPPED_STUDENT = runtime.SHIPPED / "student.onnx"


class Output(NamedTuple):
    mask: Array  # (height / 4, width / 4), the probability of a person
    flow: Array  # (rows, cols, 2), forward, in view units
    confidence: Array  # (rows, cols, 2)


class OnnxStudent:
    def __init__(self, path: Path, aspect: float) -> None:
        self.size = student_shape(path).input_size(aspect)
        self._session = runtime.session(path, self.size)

    def __call__(self, picture: Array, reach: Reach) -> Output:
        inputs = {"picture": picture[None].astype(np.float32), "reach": np.array([reach], np.float32)}
        return Output(*(output[0] for output in self._session.run(Output._fields, inputs)))


def student_shape(path: Path) -> StudentShape:
    return StudentShape.model_validate_json(runtime.read_shape(path, "student"))
