"""Running a student's weights file on the CPU with ONNX Runtime."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array, Reach, Size
from streamcorrect.errors import MediaError
from streamcorrect.networks.shape import StudentShape

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
import onnxruntime

WEIGHTS_VERSION = 1
SHIPPED_STUDENT = Path(__file__).parent / "weights" / "student.onnx"


class Output(NamedTuple):
    mask: Array  # (height / 4, width / 4), the probability of a person
    flow: Array  # (rows, cols, 2), forward, in view units
    confidence: Array  # (rows, cols, 2)


class OnnxStudent:
    """One thread each: the decoder and the encoder need the rest."""

    def __init__(self, path: Path, aspect: float) -> None:
        self.shape = read_shape(path)
        self.size = self.shape.input_size(aspect)
        self._session = _session(path, self.size)

    def __call__(self, picture: Array, reach: Reach) -> Output:
        inputs = {"picture": picture[None].astype(np.float32), "reach": np.array([reach], np.float32)}
        return Output(*(output[0] for output in self._session.run(Output._fields, inputs)))


def read_shape(path: Path) -> StudentShape:
    tags = _session(path, None).get_modelmeta().custom_metadata_map
    if "streamcorrect_student" not in tags:
        raise MediaError(f"{path} was not written by streamcorrect train")
    if tags["streamcorrect_student"] != str(WEIGHTS_VERSION):
        raise MediaError(f"{path} needs a newer streamcorrect")
    return StudentShape.model_validate_json(tags["shape"])


def _session(path: Path, size: Size | None) -> onnxruntime.InferenceSession:
    """Optimised for one input size; with none, only loaded."""
    try:
        return _cached_session(path, path.stat().st_mtime_ns, size)
    except OSError as error:
        raise MediaError(f"cannot read {path}: {str(error.strerror).lower()}") from error


@lru_cache(maxsize=6)
def _cached_session(path: Path, modified: int, size: Size | None) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if size:
        options.add_free_dimension_override_by_name("width", size[0])
        options.add_free_dimension_override_by_name("height", size[1])
    else:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    content = path.read_bytes()  # from bytes, a model cannot name other files
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise MediaError(f"{path} is not a weights file") from error
