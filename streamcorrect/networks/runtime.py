"""Our weights files, and running them on the CPU with ONNX Runtime.

A file is an ONNX graph, tagged with its kind, shape and version. From version 2, a network may have a second stage
that runs apart from the first; its graph is then one more tag, in Base64. A student may hold the heads that read
cues in the same way.
"""

import base64
import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError

WEIGHTS_VERSION = 2
SECOND_STAGE, CUES_STAGE = "second stage", "cues stage"
SHIPPED = Path(__file__).parent / "weights"
_OUT_OF_MEMORY = ("bad_alloc", "bad allocation", "failed to allocate")


class Graph:
    def __init__(self, content: bytes, threads: int = 1) -> None:
        """The model is loaded from bytes, so that it cannot refer to other files."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
        import onnxruntime  # slow to import, and many runs never need it

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the codecs need the cores
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.tags: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        """The outputs by name, for one example."""
        outputs = self._session.run(None, {name: value[None].astype(np.float32) for name, value in inputs.items()})
        return {port.name: value[0] for port, value in zip(self._session.get_outputs(), outputs, strict=True)}


@dataclass(frozen=True)
class Weights:
    first: Graph

    @property
    def shape(self) -> str:
        """The network's dimensions, as JSON."""
        return self.first.tags["shape"]

    @property
    def is_staged(self) -> bool:
        return SECOND_STAGE in self.first.tags

    @cached_property
    def second(self) -> Graph:
        return Graph(base64.b64decode(self.first.tags[SECOND_STAGE]))

    @property
    def has_cues(self) -> bool:
        return CUES_STAGE in self.first.tags

    @cached_property
    def cues(self) -> Graph:
        return Graph(base64.b64decode(self.first.tags[CUES_STAGE]))


def read_weights(path: Path, kind: str, threads: int = 1) -> Weights:
    try:
        weights = _read(path, path.stat().st_mtime_ns, threads)
    except OSError as error:
        raise MediaError(f"cannot read {path}: {str(error.strerror).lower()}") from error
    tags = weights.first.tags
    if tags.get("streamcorrect") != kind or "shape" not in tags:
        raise MediaError(f"{path} is not a {kind} from streamcorrect train")
    if tags.get("version") not in [str(version) for version in range(1, WEIGHTS_VERSION + 1)]:
        raise MediaError(f"{path} needs a newer streamcorrect")
    return weights


@lru_cache(maxsize=4)
def _read(path: Path, modified: int, threads: int) -> Weights:
    content = path.read_bytes()
    try:
        return Weights(Graph(content, threads))
    except Exception as error:  # ONNX Runtime's errors share no base class
        if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _OUT_OF_MEMORY):
            raise MemoryError from error
        raise MediaError(f"{path} is not a weights file") from error
