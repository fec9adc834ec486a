"""A trained network as one ONNX file, which ONNX Runtime runs and PyTorch loads back."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from streamcorrect.atomic import atomic_path
from streamcorrect.networks.conbo import ConboNet
from streamcorrect.networks.qdwc import QdwcNet
from streamcorrect.networks.rectangler import Meshes
from streamcorrect.networks.runtime import WEIGHTS_VERSION
from streamcorrect.networks.student import Output

_SMALLEST_HALVED = 1000  # values; the small tensors, such as normalisation statistics, keep their precision


class _Exported(nn.Module):
    def __init__(self, network: QdwcNet | ConboNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor, *lens: Tensor) -> tuple[Tensor, ...]:
        if isinstance(self.network, QdwcNet):
            return tuple(self.network(picture, *lens).channels_last())
        flow, rectification, _ = self.network(picture, lens[0].permute(0, 3, 1, 2), lens[1])
        return flow.permute(0, 2, 3, 1), rectification.permute(0, 2, 3, 1)


def export(network: QdwcNet | ConboNet, path: Path) -> None:
    """Nothing is folded, so every tensor keeps its PyTorch name. Large ones are stored in half precision."""
    inputs: dict[str, tuple[int, ...]]
    if isinstance(network, QdwcNet):
        kind, outputs, free = "student", list(Output._fields), {"picture": {1: "height", 2: "width"}}
        inputs = {"picture": (*network.shape.input_size(16 / 9)[::-1], 3), "reach": (2,)}
    else:
        kind, outputs, free, side, nodes = "conbo", list(Meshes._fields), {}, network.shape.side, network.shape.nodes
        inputs = {"picture": (side, side, 3), "lens": (nodes, nodes, 2), "aspect": (1,)}
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Exported(network).eval(),
            tuple(torch.ones(1, *shape) for shape in inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=free,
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
    tags = {"streamcorrect": kind, "version": str(WEIGHTS_VERSION), "shape": network.shape.model_dump_json()}
    helper.set_model_props(model, tags)
    with atomic_path(path) as partial:
        partial.write_bytes(model.SerializeToString())
