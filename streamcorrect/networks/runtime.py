"""Our weights files, and running them on the CPU with ONNX Runtime."""

import os
from functools import lru_cache
from pathlib import Path

from streamcorrect.arrays import Size
from streamcorrect.errors import MediaError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
import onnxruntime

WEIGHTS_VERSION = 1
SHIPPED = Path(__file__).parent / "weights"


def read_shape(path: Path, kind: str) -> str:
    """The JSON that describes the network, if the file holds one of this kind."""
    tags = session(path, optimise=False).get_modelmeta().custom_metadata_map
    if tags.get("streamcorrect") != kind or "shape" not in tags:
        raise MediaError(f"{path} is not a {kind} from streamcorrect train")
    if tags.get("version") != str(WEIGHTS_VERSION):
        raise MediaError(f"{path} needs a newer streamcorrect")
    return str(tags["shape"])


def session(path: Path, size: Size | None = None, optimise: bool = True) -> onnxruntime.InferenceSession:
    """On one thread: the decoder and the encoder need the rest. It is quicker when told its input's `size`."""
    try:
        return _session(path, path.stat().st_mtime_ns, size, optimise)
    except OSError as error:
        raise MediaError(f"cannot read {path}: {str(error.strerror).lower()}") from error


@lru_cache(maxsize=8)
def _session(path: Path, modified: int, size: Size | None, optimise: bool) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if size:
        options.add_free_dimension_override_by_name("width", size[0])
        options.add_free_dimension_override_by_name("height", size[1])
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    content = path.read_bytes()  # from bytes, a model cannot name other files
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise MediaError(f"{path} is not a weights file") from error
