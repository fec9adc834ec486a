"""ConBo-Net: a rectification mesh and a rectangling mesh, blended by a learned weight α(x), and refined locally.

Meshes are backward flows (b, 2, nodes, nodes) in view units of the whole frame. Departures from the paper: a
MobileNetV3 backbone; a known lens supplies the rectification mesh, and the branch that guesses it is trained beside;
and the rectangling branch may read the picture's lines, which are too fine for the backbone, in place of its pixels.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.layers import doubled, pointwise, separable
from streamcorrect.networks.line_maps import LINE_CHANNELS
from streamcorrect.networks.mamba import mamba_blocks, scanned
from streamcorrect.networks.shape import ConboShape
from streamcorrect.networks.stem import Stemmed

_FLOW_SCALE = 0.1  # so that outputs of size 1 are flows of the usual size
_LINE_BLOCKS = 4
_ALPHA_PACE = 0.2  # α multiplies the whole lens mesh, so a step of the usual size in it bends lines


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
        if not shape.lines:
            self.from_32, self.from_16, self.from_8 = (pointwise(inputs, width) for inputs in (at_32, at_16, at_8))
        self.from_lens = nn.Sequential(nn.Conv2d(9, width, 2), nn.SiLU(), nn.Conv2d(width, width, 1))
        if shape.lines:
            self.from_lines = nn.Sequential(nn.Conv2d(LINE_CHANNELS, width, 3, padding=1), nn.SiLU())
            self.to_tokens = nn.Sequential(nn.SiLU(), nn.Conv2d(width, width, 2, stride=2))
            self.context = mamba_blocks(width, _LINE_BLOCKS)
            self.detail = nn.Sequential(nn.Conv2d(width, width, 3, padding=1, padding_mode="replicate"), nn.SiLU())
        else:
            self.context = nn.Sequential(nn.ReLU(), separable(width), separable(width), separable(width))
            self.detail = nn.Sequential(nn.ReLU(), separable(width))
        self.rectangling_points = nn.Conv2d(width, 2, 3, padding=1)
        self.attention = nn.Conv2d(2, 1, 7, padding=3)
        self.to_alpha, self.to_offset = nn.Conv2d(width, 1, 2, padding=1), nn.Conv2d(width, 2, 2, padding=1)
        for last in (self.rectangling_points, self.to_offset, self.to_alpha):
            nn.init.zeros_(last.weight)
        self._alpha_pace = _ALPHA_PACE if shape.lines else 1.0
        self.register_buffer("places", _square(shape.nodes).T.reshape(2, shape.nodes, shape.nodes), persistent=False)
        self.register_buffer("sliding", (self.places.abs() < 1).float(), persistent=False)
        self.register_buffer("spline", thin_plate_spline(shape.control, shape.nodes), persistent=False)

    def forward(self, picture: Tensor, lens: Tensor, aspect: Tensor, lines: Tensor | None = None) -> Blend:
        """`picture` (b, side, side, 3) is the whole upright frame, `lens` its rectification mesh, `aspect` (b, 1), and
        `lines` (b, side / 8, side / 8, channels) its line map."""
        at_8, at_16, at_32 = self.features(picture)
        if lines is None:
            told = self._told(lens, aspect)
            scene = doubled(self.from_32(at_32)) + self.from_16(at_16)
            flow, alpha = self._blended(
                lens, self.context(scene + functional.avg_pool2d(told, 2)), self.from_8(at_8) + told
            )
        else:
            flow, alpha = self.rectangled(lines, lens, aspect)
        return Blend(flow, self.guessed(at_32, aspect), alpha)

    def guessed(self, at_32: Tensor, aspect: Tensor) -> Tensor:
        """The rectification mesh, from the picture's deepest features."""
        return self._splined(self.rectification_points(torch.cat([self.guess(at_32), _aspect_channels(aspect)], dim=1)))

    def rectangled(self, lines: Tensor, lens: Tensor, aspect: Tensor) -> tuple[Tensor, Tensor]:
        """The flow and α, from the lines alone."""
        cells = self.from_lines(lines.permute(0, 3, 1, 2)) + self._told(lens, aspect)
        return self._blended(lens, scanned(self.context, self.to_tokens(cells)), cells)

    def _told(self, lens: Tensor, aspect: Tensor) -> Tensor:
        places = self.places.expand_as(lens)
        aspects = _aspect_channels(aspect)[..., None, None].expand_as(lens)
        described = [lens / _FLOW_SCALE, places, places**2, places[:, :1] * places[:, 1:], aspects]
        return self.from_lens(torch.cat(described, dim=1))

    def _blended(self, lens: Tensor, context: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        control = (self.shape.control, self.shape.control)
        points = functional.interpolate(self.rectangling_points(context), control, mode="bilinear", align_corners=True)
        detail = self.detail(doubled(context) + cells)
        pooled = torch.cat([detail.mean(dim=1, keepdim=True), detail.amax(dim=1, keepdim=True)], dim=1)
        alpha = (self._alpha_pace * self.to_alpha(detail * self.attention(pooled).sigmoid())).sigmoid()
        if constant := self.shape.constant_alpha:
            alpha = torch.full_like(alpha, constant)
        blended = alpha * lens + (1 - alpha) * self._splined(points)  # Eq. 1
        return (blended + 0.1 * _FLOW_SCALE * self.to_offset(detail)) * self.sliding, alpha

    def _splined(self, points: Tensor) -> Tensor:
        flat = points.reshape(points.shape[0], 2, -1) @ self.spline
        return _FLOW_SCALE * flat.reshape(-1, 2, self.shape.nodes, self.shape.nodes)


def _aspect_channels(aspect: Tensor) -> Tensor:
    return torch.cat([aspect.log(), aspect.log().abs()], dim=1)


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
