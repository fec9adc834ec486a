"""QDWC-Net: a convolutional stem and Mamba blocks that find people, then the flow that restores their shape.

Departures from the paper, so that two cores can train and run it: a pretrained MobileNetV3 stem, a few Mamba-2 blocks
at one scale, a person-mask head, and the lens as an input.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.backbones import token_blocks
from streamcorrect.networks.flow_net import LENS_CHANNELS, lens_channels, soft_argmin
from streamcorrect.networks.layers import doubled, pointwise, separable
from streamcorrect.networks.mamba import scanned
from streamcorrect.networks.shape import StudentShape
from streamcorrect.networks.stem import Stemmed

_FINE_WIDTH = 48


class Prediction(NamedTuple):
    mask_logits: Tensor  # (b, 1, height / 4, width / 4)
    bin_logits: Tensor  # (b, 2, bins, rows, cols)
    flow: Tensor  # (b, 2, rows, cols), forward, in view units
    confidence: Tensor  # (b, 2, rows, cols)

    def channels_last(self) -> tuple[Tensor, Tensor, Tensor]:
        """The mask's probability, the flow and the confidence, laid out as the rest of the package has them."""
        return self.mask_logits[:, 0].sigmoid(), self.flow.permute(0, 2, 3, 1), self.confidence.permute(0, 2, 3, 1)


class QdwcNet(Stemmed):
    bin_values: Tensor

    def __init__(self, shape: StudentShape, pretrained: bool = False) -> None:
        super().__init__(shape.stem, pretrained)
        self.shape, width, (at_8, at_16, at_32) = shape, shape.width, self.widths
        self.from_32, self.from_16 = pointwise(at_32, width), pointwise(at_16, width)
        self.mask_blocks = token_blocks(shape, shape.mask_blocks)
        self.from_tokens, self.from_8 = pointwise(width, _FINE_WIDTH), pointwise(at_8, _FINE_WIDTH)
        self.mask_decoder = nn.Sequential(nn.ReLU(), separable(_FINE_WIDTH), separable(_FINE_WIDTH))
        self.mask_head = nn.Sequential(nn.Conv2d(_FINE_WIDTH, 4, 3, padding=1), nn.PixelShuffle(2))

        self.from_people = nn.Conv2d(2 * LENS_CHANNELS, _FINE_WIDTH, 3, padding=1)
        self.people_tokens = nn.Sequential(nn.SiLU(), nn.Conv2d(_FINE_WIDTH, width, 2, stride=2))
        self.scene_tokens = nn.Conv2d(width, width, 1)
        nn.init.zeros_(self.scene_tokens.weight)
        self.flow_blocks = token_blocks(shape, shape.flow_blocks)
        self.from_flow_tokens = nn.Conv2d(width, _FINE_WIDTH, 1)
        self.flow_decoder = nn.Sequential(
            nn.Conv2d(_FINE_WIDTH, _FINE_WIDTH, 2, padding=1),  # from cells to their corners
            nn.SiLU(),
            nn.Conv2d(_FINE_WIDTH, 2 * shape.bins, 1),
        )

        values = torch.linspace(-shape.largest_flow, shape.largest_flow, shape.bins)
        self.register_buffer("bin_values", values, persistent=False)

    def forward(self, picture: Tensor, reach: Tensor) -> Prediction:
        """`picture` (b, height, width, 3) is an upright perspective view, RGB 0..255, that spans `reach` (b, 2)."""
        at_8, at_16, at_32 = self.features(picture)
        tokens = scanned(self.mask_blocks, self.from_16(at_16) + doubled(self.from_32(at_32)))
        mask_logits = self.mask_head(self.mask_decoder(self.from_8(at_8) + doubled(self.from_tokens(tokens))))

        # The flow's losses must not bend the mask, which is also used on its own.
        mask = functional.avg_pool2d(mask_logits.detach().sigmoid(), 2)
        lens = lens_channels(reach, mask.shape[2], mask.shape[3])
        people = self.from_people(torch.cat([lens, 3 * lens * mask], dim=1))
        tokens = scanned(self.flow_blocks, self.people_tokens(people) + self.scene_tokens(tokens))
        bin_logits = self.flow_decoder(people + doubled(self.from_flow_tokens(tokens))).unflatten(1, (2, -1))
        if self.shape.bins == 1:
            flow = self.shape.largest_flow * bin_logits[:, :, 0].tanh()
            return Prediction(mask_logits, bin_logits, flow, 0 * flow + 1)  # ones_like would export one size
        flow, confidence, _ = soft_argmin(bin_logits, self.bin_values)
        return Prediction(mask_logits, bin_logits, flow, confidence)
