"""A student's weights file back in PyTorch. Nothing is unpickled."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import onnx
import torch
from onnx import numpy_helper
from torch import nn

from streamcorrect.errors import MediaError
from streamcorrect.networks.people_net import PeopleNet
from streamcorrect.networks.shape import StagedShape
from streamcorrect.networks.student import Student

if TYPE_CHECKING:
    from streamcorrect.networks.qdwc import QdwcNet

Network = TypeVar("Network", bound=nn.Module)


def load_people_finder(path: Path) -> "PeopleNet | QdwcNet":
    """The student's first stage, or all of a student that has only one."""
    shape = Student(path).shape
    if isinstance(shape, StagedShape):
        return _filled(PeopleNet(shape.people), path)
    from streamcorrect.networks.qdwc import QdwcNet  # its stem is from timm, which takes seconds to import

    return _filled(QdwcNet(shape), path)


def _filled(network: Network, path: Path) -> Network:
    graph = onnx.load_from_string(path.read_bytes()).graph
    stored = {tensor.name.removesuffix(":half"): tensor for tensor in graph.initializer}
    # The exporter stores equal tensors once.
    stored |= {n.output[0]: stored[n.input[0]] for n in graph.node if n.op_type == "Identity" and n.input[0] in stored}
    state = network.state_dict()
    for name in state:
        if tensor := stored.get(f"network.{name}"):
            state[name] = torch.tensor(numpy_helper.to_array(tensor))
        elif not name.endswith("num_batches_tracked"):
            raise MediaError(f"{path} lacks the tensor {name}")
    network.load_state_dict(state)
    return network.eval().requires_grad_(False)
