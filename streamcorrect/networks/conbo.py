"""ConBo-Net: a rectification mesh and a rectangling mesh, blended by a learned weight α(x), and refined locally.

Meshes are backward flows (b, 2, nodes, nodes) in view units of the whole frame. Departures from the paper: a
MobileNetV3 backbone, and a known lens supplies the rectification mesh; the branch that guesses it is trained beside.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.shape import ConboShape
from streamcorrect.networks.stem import Stemmed, doubled, pointwise, separable

_FLOW_SCALE = 0.1  # so that outputs of size 1 are flows of the usual size


class Blend(NamedTuple):
    flow: Tensor
    rectification: Tensor  # guessed from the picture
    alpha: Tensor  # (b, 1, nodes, nodes)


class ConboNet(Stemmed):
    spline: Tensor
    sliding: Tensor
    places: Tensor

    def __init__(self, shape: ConboShape, pretrained: bool = False) -> None:
        super().__init__(shape.stem, pretrained)
        self.shape, width, (at_8, at_16, at_32) = shape, shape.width, self.widths
        self.guess = nn.Sequential(
            *pointwise(at_32, 32), nn.ReLU(), nn.Flatten(), nn.Linear(32 * (shape.side // 32) ** 2, 64), nn.SiLU()
        )
        self.rectification_points = nn.Sequential(nn.Linear(66, 64), nn.SiLU(), nn.Linear(64, 2 * shape.control**2))
        self.from_32, self.from_16, self.from_8 = (pointwise(inputs, width) for inputs in (at_32, at_16, at_8))
        self.from_lens = nn.Sequential(nn.Conv2d(9, width, 2), nn.SiLU(), nn.Conv2d(width, width, 1))
        self.context = nn.Sequential(nn.ReLU(), separable(width), separable(width), separable(width))
        self.detail = nn.Sequential(nn.ReLU(), separable(width))
        self.rectangling_points = nn.Conv2d(width, 2, 3, padding=1)
        self.attention = nn.Conv2d(2, 1, 7, padding=3)
        self.to_alpha, self.to_offset = nn.Conv2d(width, 1, 2, padding=1), nn.Conv2d(width, 2, 2, padding=1)
        for last in (self.rectangling_points, self.to_offset):
            nn.init.zeros_(last.weight)
        self.register_buffer("places", _square(shape.nodes).T.reshape(2, shape.nodes, shape.nodes), persistent=False)
        self.register_buffer("sliding", (self.places.abs() < 1).float(), persistent=False)
        self.register_buffer("spline", thin_plate_spline(shape.control, shape.nodes), persistent=False)

    def forward(self, picture: Tensor, lens: Tensor, aspect: Tensor) -> Blend:
        """`picture` (b, side, side, 3) is the whole upright frame, `lens` its rectification mesh, `aspect` (b, 1)."""
        at_8, at_16, at_32 = self.features(picture)
        shape = torch.cat([aspect.log(), aspect.log().abs()], dim=1)
        guessed = self._splined(self.rectification_points(torch.cat([self.guess(at_32), shape], dim=1)))

        places, ones = self.places.expand_as(lens), torch.ones_like(lens[:, :1])
        described = [
            lens / _FLOW_SCALE,
            places,
            places**2,
            places[:, :1] * places[:, 1:],
            shape[..., None, None] * ones,
        ]
        told = self.from_lens(torch.cat(described, dim=1))
        context = self.context(doubled(self.from_32(at_32)) + self.from_16(at_16) + functional.avg_pool2d(told, 2))
        control = (self.shape.control, self.shape.control)
        rectangling = self._splined(
            functional.interpolate(self.rectangling_points(context), control, mode="bilinear", align_corners=True)
        )
        detail = self.detail(doubled(context) + self.from_8(at_8) + told)
        pooled = torch.cat([detail.mean(dim=1, keepdim=True), detail.amax(dim=1, keepdim=True)], dim=1)
        alpha = self.to_alpha(detail * self.attention(pooled).sigmoid()).sigmoid()
        if constant := self.shape.constant_alpha:
            alpha = constant * ones
        blended = alpha * lens + (1 - alpha) * rectangling + 0.1 * _FLOW_SCALE * self.to_offset(detail)  # Eq. 1
        return Blend(blended * self.sliding, guessed, alpha)

    def _splined(self, points: Tensor) -> Tensor:
        flat = points.reshape(points.shape[0], 2, -1) @ self.spline
        return _FLOW_SCALE * flat.reshape(-1, 2, self.shape.nodes, self.shape.nodes)


def thin_plate_spline(control: int, nodes: int) -> Tensor:
    """The matrix (control², nodes²) that carries values at a square of control points to a square of nodes."""
    points = _square(control).double()

    def basis(at: Tensor) -> Tensor:
        squared = ((at[:, None] - points) ** 2).sum(dim=-1)
        return torch.cat([torch.xlogy(squared, squared), torch.ones_like(at[:, :1]), at], dim=1)

    known = basis(points)
    system = torch.cat([known, functional.pad(known[:, -3:].T, (0, 3))])
    return (basis(_square(nodes).double()) @ system.inverse()[:, :-3]).T.float()


def _square(side: int) -> Tensor:
    """x, y of a grid's points, row by row."""
    steps = torch.linspace(-1, 1, side)
    return torch.cartesian_prod(steps, steps).flip(1)
