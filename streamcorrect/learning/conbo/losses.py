"""ConBo-Net's losses: appearance and perceptual on the picture; ordinal, smoothness and distance on the meshes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.learning.warping import pull
from streamcorrect.networks.conbo import Blend, ConboNet

_PIXELS_A_UNIT = 128  # as in the paper's 256-pixel pictures


class Batch(NamedTuple):
    rgb: Tensor  # (b, side, side, 3)
    aspect: Tensor  # (b, 1)
    rectification: Tensor  # (b, 2, nodes, nodes)
    rectangling: Tensor


def losses(network: ConboNet, blend: Blend, batch: Batch) -> dict[str, Tensor]:
    """Each loss, under the name of its weight in `ConboLosses`."""
    pictures = functional.avg_pool2d(batch.rgb.permute(0, 3, 1, 2), 2)
    ours, wanted = pull(pictures, blend.flow), pull(pictures, batch.rectangling)
    error = _PIXELS_A_UNIT * (blend.flow - batch.rectangling)
    return {
        "appearance": (ours - wanted).abs().mean() / 255,
        "perceptual": (network.early(ours) - network.early(wanted).detach()).abs().mean(),
        "ordinal": ordinal(blend.rectification),
        # A cubic B-spline's bending is the square of its nodes' second differences.
        "smoothness": error.diff(n=2, dim=2).square().mean() + error.diff(n=2, dim=3).square().mean(),
        "mesh": error.abs().mean(),
        "rectification": _PIXELS_A_UNIT * (blend.rectification - batch.rectification).abs().mean(),
    }


def ordinal(rectification: Tensor) -> Tensor:
    """Zero if distortion grows from the centre outward: steps along each row and column only get shorter."""
    steps = torch.stack([rectification[:, 0].diff(dim=2), rectification[:, 1].diff(dim=1).transpose(1, 2)])
    growth = _PIXELS_A_UNIT * steps.diff(dim=-1)
    outward = torch.linspace(-1, 1, growth.shape[-1], device=growth.device).sign()
    return (growth * outward).relu().mean()
