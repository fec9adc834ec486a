"""A trained network as one ONNX file, which ONNX Runtime runs and PyTorch loads back."""

import base64
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from pydantic import BaseModel
from torch import Tensor, nn

from streamcorrect.atomic import atomic_path
from streamcorrect.networks.conbo import ConboNet
from streamcorrect.networks.cue_net import CueNet
from streamcorrect.networks.flow_net import FlowNet
from streamcorrect.networks.line_maps import LINE_CHANNELS
from streamcorrect.networks.people_net import PeopleNet
from streamcorrect.networks.qdwc import QdwcNet
from streamcorrect.networks.runtime import CUES_STAGE, SECOND_STAGE, WEIGHTS_VERSION
from streamcorrect.networks.shape import StagedShape
from streamcorrect.networks.student import SHIPPED_STUDENT, Cues

Inputs = dict[str, tuple[int, ...]]  # the shape of one example of each

_SMALLEST_HALVED = 1000  # values; the small tensors, such as normalisation statistics, keep their precision
_PICTURES = ("picture", "features", "people", "lines")  # inputs that may have any size


def export_staged(people: PeopleNet, flow: FlowNet, path: Path) -> None:
    first = traced(people, people.with_features, {"picture": (64, 64, 3)}, ["mask", "features"])
    inputs = {"people": (4, 4), "lines": (4, 4, LINE_CHANNELS), "reach": (2,)}
    second = traced(flow, lambda *maps: _channels_last(*flow(*maps)[:2]), inputs, ["flow", "confidence"])
    _write(path, "student", StagedShape(people=people.shape, flow=flow.shape), first, second)


def export_cues(network: CueNet, path: Path, student_path: Path) -> None:
    """The heads alone at `path`, as they are shipped, and at `student_path` inside a copy of the shipped student."""

    def cues(features: Tensor) -> list[Tensor]:
        down, *logarithms, graphics, fisheye = network(features)
        return [down, *(value.exp() for value in logarithms), graphics.sigmoid(), fisheye.sigmoid()]

    graph = traced(network, cues, {"features": (4, 6, network.shape.stem_width)}, list(Cues._fields))
    _write(path, "cues", network.shape, graph)
    student = onnx.load_from_string(SHIPPED_STUDENT.read_bytes())
    student.metadata_props.add(key=CUES_STAGE, value=base64.b64encode(path.read_bytes()).decode())
    with atomic_path(student_path) as partial:
        partial.write_bytes(student.SerializeToString())


def export_student(network: QdwcNet, path: Path) -> None:
    inputs = {"picture": (*network.shape.input_size(16 / 9)[::-1], 3), "reach": (2,)}
    graph = traced(network, lambda *view: network(*view).channels_last(), inputs, ["mask", "flow", "confidence"])
    _write(path, "student", network.shape, graph)


def export_conbo(network: ConboNet, path: Path) -> None:
    shape = network.shape
    picture: Inputs = {"picture": (shape.side, shape.side, 3)}
    aspect: Inputs = {"aspect": (1,)}
    lens: Inputs = {"lens": (shape.nodes, shape.nodes, 2)}

    def from_picture(picture: Tensor, lens: Tensor, aspect: Tensor) -> list[Tensor]:
        return _channels_last(*network(picture, lens.permute(0, 3, 1, 2), aspect)[:2])

    def guessed(picture: Tensor, aspect: Tensor) -> list[Tensor]:
        return _channels_last(network.guessed(network.features(picture)[2], aspect))

    def from_lines(lines: Tensor, lens: Tensor, aspect: Tensor) -> list[Tensor]:
        return _channels_last(network.rectangled(lines, lens.permute(0, 3, 1, 2), aspect)[0])

    if shape.lines:
        second = traced(network, from_lines, {"lines": (*shape.cells, LINE_CHANNELS)} | lens | aspect, ["flow"])
        _write(path, "conbo", shape, traced(network, guessed, picture | aspect, ["rectification"]), second)
    else:
        _write(path, "conbo", shape, traced(network, from_picture, picture | lens | aspect, ["flow", "rectification"]))


def traced(network: nn.Module, run: Callable[..., Any], inputs: Inputs, outputs: list[str]) -> onnx.ModelProto:
    """The graph of `run`, which uses `network`. Nothing is folded, so every tensor keeps its PyTorch name."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Run(network, run).eval(),
            tuple(torch.ones(1, *shape) for shape in inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {1: "height", 2: "width"} for name in inputs if name in _PICTURES},
            opset_version=18,
            do_constant_folding=False,
            dynamo=False,  # the newer exporter records source paths, and renames what it folds
        )
    return onnx.load_from_string(buffer.getvalue())


class _Run(nn.Module):
    def __init__(self, network: nn.Module, run: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self._run = network, run

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._run(*inputs))


def _channels_last(*fields: Tensor) -> list[Tensor]:
    return [field.permute(0, 2, 3, 1) for field in fields]


def _write(
    path: Path, kind: str, shape: BaseModel, first: onnx.ModelProto, second: onnx.ModelProto | None = None
) -> None:
    tags = {"streamcorrect": kind, "version": str(WEIGHTS_VERSION), "shape": shape.model_dump_json()}
    if second:
        tags[SECOND_STAGE] = base64.b64encode(_halved(second).SerializeToString()).decode()
    helper.set_model_props(_halved(first), tags)
    with atomic_path(path) as partial:
        partial.write_bytes(first.SerializeToString())


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its large tensors stored in half precision."""
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size >= _SMALLEST_HALVED and name.endswith("weight"):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}:half"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model
