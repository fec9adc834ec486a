"""A trained student as one ONNX file, which ONNX Runtime runs and PyTorch loads back."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from streamcorrect.atomic import atomic_path
from streamcorrect.networks.qdwc import QdwcNet
from streamcorrect.networks.runtime import WEIGHTS_VERSION, Output

_SMALLEST_HALVED = 1000  # values; the small tensors, such as normalisation statistics, keep their precision


class _Exported(nn.Module):
    def __init__(self, network: QdwcNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor, reach: Tensor) -> tuple[Tensor, ...]:
        mask_logits, _, flow, confidence = self.network(picture, reach)
        return mask_logits[:, 0].sigmoid(), flow.permute(0, 2, 3, 1), confidence.permute(0, 2, 3, 1)


def export(network: QdwcNet, path: Path) -> None:
    """Nothing is folded, so every tensor keeps its PyTorch name. Large ones are stored in half precision."""
    width, height = network.shape.input_size(16 / 9)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Exported(network).eval(),
            (torch.zeros(1, height, width, 3), torch.ones(1, 2)),
            buffer,  # type: ignore[arg-type]
            input_names=["picture", "reach"],
            output_names=Output._fields,
            dynamic_axes={"picture": {1: "height", 2: "width"}},
            opset_version=18,
            do_constant_folding=False,
            dynamo=False,  # the newer exporter records source paths, and renames what it folds
        )
    model = onnx.load_from_string(buffer.getvalue())
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size >= _SMALLEST_HALVED and name.endswith("weight"):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}:half"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    tags = {"streamcorrect_student": str(WEIGHTS_VERSION), "shape": network.shape.model_dump_json()}
    helper.set_model_props(model, tags)
    with atomic_path(path) as partial:
        partial.write_bytes(model.SerializeToString())
