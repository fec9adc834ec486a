"""QDWC-Net: a convolutional stem and Mamba blocks that find people, then the flow that restores their shape.

Departures from the paper, so that two cores can train and run it: a pretrained MobileNetV3 stem, a few Mamba-2 blocks
at one scale, a person-mask head, and the lens as an input.
"""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.mamba import MambaBlock
from streamcorrect.networks.shape import StudentShape

_FINE_WIDTH = 48
_LENS_CHANNELS = 8


class Prediction(NamedTuple):
    mask_logits: Tensor  # (b, 1, height / 4, width / 4)
    bin_logits: Tensor  # (b, 2, bins, rows, cols)
    flow: Tensor  # (b, 2, rows, cols), forward, in view units
    confidence: Tensor  # (b, 2, rows, cols)


class QdwcNet(nn.Module):
    bin_values: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: StudentShape, pretrained: bool = False) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        stem = timm.create_model(shape.stem, pretrained=pretrained)
        stages = list(stem.get_submodule("blocks").children())[:-1]  # the last only widens for the classifier
        ends = {info["reduction"]: info["stage"] for info in stem.feature_info}  # type: ignore[union-attr,index]
        first = [stem.get_submodule("conv_stem"), stem.get_submodule("bn1")]
        self.to_4 = nn.Sequential(*first, *stages[: ends[4]])
        self.to_8 = nn.Sequential(*stages[ends[4] : ends[8]])
        self.to_16 = nn.Sequential(*stages[ends[8] : ends[16]])
        self.to_32 = nn.Sequential(*stages[ends[16] :])
        at_8, at_16, at_32 = (_last_width(part) for part in (self.to_8, self.to_16, self.to_32))

        self.from_32, self.from_16 = _pointwise(at_32, width), _pointwise(at_16, width)
        self.mask_blocks = _mamba_blocks(shape, shape.mask_blocks)
        self.from_tokens, self.from_8 = _pointwise(width, _FINE_WIDTH), _pointwise(at_8, _FINE_WIDTH)
        self.mask_decoder = nn.Sequential(nn.ReLU(), _separable(_FINE_WIDTH), _separable(_FINE_WIDTH))
        self.mask_head = nn.Sequential(nn.Conv2d(_FINE_WIDTH, 4, 3, padding=1), nn.PixelShuffle(2))

        self.from_people = nn.Conv2d(2 * _LENS_CHANNELS, _FINE_WIDTH, 3, padding=1)
        self.people_tokens = nn.Sequential(nn.SiLU(), nn.Conv2d(_FINE_WIDTH, width, 2, stride=2))
        self.scene_tokens = nn.Conv2d(width, width, 1)
        nn.init.zeros_(self.scene_tokens.weight)
        self.flow_blocks = _mamba_blocks(shape, shape.flow_blocks)
        self.from_flow_tokens = nn.Conv2d(width, _FINE_WIDTH, 1)
        self.flow_decoder = nn.Sequential(
            nn.Conv2d(_FINE_WIDTH, _FINE_WIDTH, 2, padding=1),  # from cells to their corners
            nn.SiLU(),
            nn.Conv2d(_FINE_WIDTH, 2 * shape.bins, 1),
        )

        values = torch.linspace(-shape.largest_flow, shape.largest_flow, shape.bins)
        self.register_buffer("bin_values", values[:, None, None], persistent=False)
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]), persistent=False)

    def forward(self, picture: Tensor, reach: Tensor) -> Prediction:
        """`picture` (b, height, width, 3) is an upright perspective view, RGB 0..255, that spans `reach` (b, 2)."""
        at_8 = self.to_8(self.to_4(((picture - self.mean) / self.deviation).permute(0, 3, 1, 2)))
        at_16 = self.to_16(at_8)
        tokens = _scan(self.mask_blocks, self.from_16(at_16) + _doubled(self.from_32(self.to_32(at_16))))
        mask_logits = self.mask_head(self.mask_decoder(self.from_8(at_8) + _doubled(self.from_tokens(tokens))))

        # The flow's losses must not bend the mask, which is also used on its own.
        mask = functional.avg_pool2d(mask_logits.detach().sigmoid(), 2)
        lens = _lens_channels(reach, mask.shape[2], mask.shape[3])
        people = self.from_people(torch.cat([lens, 3 * lens * mask], dim=1))
        tokens = _scan(self.flow_blocks, self.people_tokens(people) + self.scene_tokens(tokens))
        bin_logits = self.flow_decoder(people + _doubled(self.from_flow_tokens(tokens))).unflatten(1, (2, -1))
        shares = bin_logits.softmax(dim=2)
        return Prediction(mask_logits, bin_logits, (shares * self.bin_values).sum(dim=2), shares.amax(dim=2))


def _lens_channels(reach: Tensor, rows: int, cols: int) -> Tensor:
    """Where each cell is in the frame and on the lens, and how the perspective view stretches it."""
    across = ((torch.arange(cols, device=reach.device) + 0.5) / cols * 2 - 1).expand(reach.shape[0], rows, cols)
    down = ((torch.arange(rows, device=reach.device) + 0.5) / rows * 2 - 1)[:, None].expand_as(across)
    x, y = across * reach[:, 0, None, None], down * reach[:, 1, None, None]
    secant = (1 + x * x + y * y).sqrt()
    stretch = 2 / (secant * (1 + secant))
    channels = [torch.ones_like(x), across, down, x, y, x * x * stretch, y * y * stretch, 2 * x * y * stretch]
    return torch.stack(channels, dim=1)


def _mamba_blocks(shape: StudentShape, count: int) -> nn.Sequential:
    return nn.Sequential(*(MambaBlock(shape.width, shape.state, shape.expansion, i % 2 == 1) for i in range(count)))


def _scan(blocks: nn.Sequential, features: Tensor) -> Tensor:
    tokens: Tensor = blocks(features.permute(0, 2, 3, 1))
    return tokens.permute(0, 3, 1, 2)


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


def _pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def _separable(width: int) -> nn.Sequential:
    depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
    return nn.Sequential(depthwise, *_pointwise(width, width), nn.ReLU())


def _last_width(part: nn.Module) -> int:
    return [module.out_channels for module in part.modules() if isinstance(module, nn.Conv2d)][-1]
