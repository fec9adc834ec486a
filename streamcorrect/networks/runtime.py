"""Our weights files, and running them on the CPU with ONNX Runtime.

A file is an ONNX graph, tagged with its kind, shape and version. From version 2, a network may have a second stage
that runs apart from the first; its graph is then one more tag, in Base64. A student may hold the heads that read
cues in the same way.
"""

import base64
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError

WEIGHTS_VERSION = 2
SECOND_STAGE, CUES_STAGE = "second stage", "cues stage"
SHIPPED = Path(__file__).parent / "weights"
_OUT_OF_MEMORY = ("bad_alloc", "bad allocation", "failed to allocate")

_locks: dict[int, threading.Lock] = {}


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


class Weights:
    """One file's graphs. Each is loaded when it is first needed, and once for all the threads of a process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._graphs: dict[int | str, Graph] = {}  # the first stage by its threads, and the others by name
        self._tags: dict[str, str] | None = None

    @property
    def shape(self) -> str:
        """The network's dimensions, as JSON."""
        return self.tags()["shape"]

    @property
    def is_staged(self) -> bool:
        return SECOND_STAGE in self.tags()

    @property
    def has_cues(self) -> bool:
        return CUES_STAGE in self.tags()

    def tags(self, threads: int = 1) -> dict[str, str]:
        """They are read from the first stage, which is loaded for `threads` unless it is there for any other count."""
        if self._tags is None:
            self._tags = self.first(threads).tags
        return self._tags

    def first(self, threads: int = 1) -> Graph:
        return self._graph(threads, self._path.read_bytes, threads)

    def second(self) -> Graph:
        return self._tagged(SECOND_STAGE)

    def cues(self) -> Graph:
        return self._tagged(CUES_STAGE)

    def _tagged(self, stage: str) -> Graph:
        encoded = self.tags()[stage]
        return self._graph(stage, lambda: base64.b64decode(encoded))

    def _graph(self, key: int | str, content: Callable[[], bytes], threads: int = 1) -> Graph:
        if key not in self._graphs:
            with _loading_lock(), _blaming(self._path):
                self._graphs[key] = self._graphs.get(key) or Graph(content(), threads)
        return self._graphs[key]


def read_weights(path: Path, kind: str, threads: int = 1) -> Weights:
    with _loading_lock(), _blaming(path):
        weights = _weights(path, path.stat().st_mtime_ns)
    tags = weights.tags(threads)
    if tags.get("streamcorrect") != kind or "shape" not in tags:
        raise MediaError(f"{path} is not a {kind} from streamcorrect train")
    if tags.get("version") not in [str(version) for version in range(1, WEIGHTS_VERSION + 1)]:
        raise MediaError(f"{path} needs a newer streamcorrect")
    return weights


@lru_cache(maxsize=4)
def _weights(path: Path, modified: int) -> Weights:
    return Weights(path)


def _loading_lock() -> threading.Lock:
    """Each process has its own, since a fork copies a lock without the thread that would release it."""
    return _locks.setdefault(os.getpid(), threading.Lock())


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MediaError(f"cannot read {path}: {str(error.strerror).lower()}") from error
    except Exception as error:  # ONNX Runtime's errors share no base class
        if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _OUT_OF_MEMORY):
            raise MemoryError from error
        raise MediaError(f"{path} is not a weights file") from error
