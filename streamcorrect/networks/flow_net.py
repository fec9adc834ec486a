"""The student's second stage: from the people and lines of a perspective view, the flow that restores their shape."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from streamcorrect.networks.layers import doubled
from streamcorrect.networks.line_maps import LINE_CHANNELS
from streamcorrect.networks.mamba import mamba_blocks, scanned
from streamcorrect.networks.shape import FlowShape

LENS_CHANNELS = 8
_FINE_WIDTH = 48


class Flow(NamedTuple):
    flow: Tensor  # (b, 2, rows, cols), forward, in view units
    confidence: Tensor  # (b, 2, rows, cols)
    bin_logits: Tensor  # (b, 2, bins, rows, cols)


class FlowNet(nn.Module):
    bin_values: Tensor

    def __init__(self, shape: FlowShape) -> None:
        super().__init__()
        self.shape = shape
        self.encode = nn.Sequential(
            nn.Conv2d(2 * LENS_CHANNELS + LINE_CHANNELS, _FINE_WIDTH, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(_FINE_WIDTH, shape.width, 2, stride=2),
        )
        self.blocks = mamba_blocks(shape.width, shape.blocks)
        self.from_tokens, self.from_columns, self.from_rows = (nn.Conv2d(shape.width, _FINE_WIDTH, 1) for _ in range(3))
        self.to_bins = nn.Sequential(
            nn.Conv2d(_FINE_WIDTH, _FINE_WIDTH, 4, padding=2, padding_mode="replicate"),  # from cells to their corners
            nn.SiLU(),
            nn.Conv2d(_FINE_WIDTH, 2 * shape.bins, 1),
        )
        values = torch.linspace(-shape.largest_flow, shape.largest_flow, shape.bins)
        self.register_buffer("bin_values", values, persistent=False)

    def forward(self, people: Tensor, lines: Tensor, reach: Tensor) -> Flow:
        """`people` (b, rows, cols) and `lines` (b, rows, cols, channels) map a view that spans `reach` (b, 2)."""
        lens = lens_channels(reach, people.shape[1], people.shape[2])
        cells = torch.cat([lens, 3 * lens * people[:, None], lines.permute(0, 3, 1, 2)], dim=1)
        tokens = scanned(self.blocks, self.encode(cells))
        # Moving whole columns and whole rows bends no upright or level line.
        columns = self.from_columns(tokens.mean(dim=2, keepdim=True))
        rows = self.from_rows(tokens.mean(dim=3, keepdim=True))
        bin_logits = self.to_bins(doubled(self.from_tokens(tokens) + columns + rows)).unflatten(1, (2, -1))
        return soft_argmin(bin_logits, self.bin_values)


def soft_argmin(bin_logits: Tensor, bin_values: Tensor) -> Flow:
    """The flow is the bins' expectation, and its confidence their peak."""
    shares = bin_logits.permute(0, 1, 3, 4, 2).softmax(dim=4)
    return Flow(shares @ bin_values, shares.amax(dim=4), bin_logits)


def lens_channels(reach: Tensor, rows: int, cols: int) -> Tensor:
    """Where each cell is in the frame and on the lens, and how the perspective view stretches it."""
    across = ((torch.arange(cols, device=reach.device) + 0.5) / cols * 2 - 1).expand(reach.shape[0], rows, cols)
    down = ((torch.arange(rows, device=reach.device) + 0.5) / rows * 2 - 1)[:, None].expand_as(across)
    x, y = across * reach[:, 0, None, None], down * reach[:, 1, None, None]
    secant = (1 + x * x + y * y).sqrt()
    stretch = 2 / (secant * (1 + secant))
    channels = [torch.ones_like(x), across, down, x, y, x * x * stretch, y * y * stretch, 2 * x * y * stretch]
    return torch.stack(channels, dim=1)
