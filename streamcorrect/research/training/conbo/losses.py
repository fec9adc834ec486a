"""ConBo-Net's losses: appearance and perceptual on the picture; ordinal, smoothness and distance on the meshes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.networks.conbo import Blend, ConboNet
from streamcorrect.research.training import energy
from streamcorrect.research.training.warping import pull

_PIXELS_A_UNIT = 128  # as in the paper's 256-pixel pictures
_INVERSION_ROUNDS = 5


class Batch(NamedTuple):
    rgb: Tensor  # (b, side, side, 3)
    aspect: Tensor  # (b, 1)
    rectification: Tensor  # (b, 2, nodes, nodes)
    rectangling: Tensor
    lines: Tensor | None = None  # (b, n, points, 2)
    line_map: Tensor | None = None


def losses(network: ConboNet, blend: Blend, batch: Batch) -> dict[str, Tensor]:
    """Each loss, under the name of its weight in `ConboLosses`."""
    pictures = functional.avg_pool2d(batch.rgb.permute(0, 3, 1, 2), 2)
    ours, wanted = pull(pictures, blend.flow), pull(pictures, batch.rectangling)
    our_features, wanted_features = (network.early(x.permute(0, 2, 3, 1)) for x in (ours, wanted))
    error = _PIXELS_A_UNIT * (blend.flow - batch.rectangling)
    return _energy(blend.flow, batch) | {
        "appearance": (ours - wanted).abs().mean() / 255,
        "perceptual": (our_features - wanted_features.detach()).abs().mean(),
        "ordinal": ordinal(blend.rectification),
        # A cubic B-spline's bending is the square of its nodes' second differences.
        "smoothness": error.diff(n=2, dim=2).square().mean() + error.diff(n=2, dim=3).square().mean(),
        "mesh": error.abs().mean(),
        "rectification": _PIXELS_A_UNIT * (blend.rectification - batch.rectification).abs().mean(),
    }


def line_bends(backward: Tensor, lines: Tensor, aspect: Tensor) -> Tensor:
    """Of lines carried to the output, which takes the flow's inverse."""
    moved = lines
    for _ in range(_INVERSION_ROUNDS):
        moved = lines - energy.flow_at(backward, moved)
    return energy.line_bends(moved, energy.half_of(aspect[:, 0]))


def _energy(backward: Tensor, batch: Batch) -> dict[str, Tensor]:
    if batch.lines is None:
        return {}
    half = energy.half_of(batch.aspect[:, 0])
    return {
        "lines": line_bends(backward, batch.lines, batch.aspect).sum(dim=1).mean(),
        "shape": energy.distortion(energy.jacobian(backward, half)).square().mean(),
        "bending": energy.bending(backward, half),
    }


def ordinal(rectification: Tensor) -> Tensor:
    """Zero if distortion grows from the centre outward: steps along each row and column only get shorter."""
    steps = torch.stack([rectification[:, 0].diff(dim=2), rectification[:, 1].diff(dim=1).transpose(1, 2)])
    growth = _PIXELS_A_UNIT * steps.diff(dim=-1)
    outward = torch.linspace(-1, 1, growth.shape[-1], device=growth.device).sign()
    return (growth * outward).relu().mean()
