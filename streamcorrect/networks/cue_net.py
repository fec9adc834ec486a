"""Small heads on the student's frozen stem: which way is down, the field of view, and the kind of picture."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.shape import CueShape

_DROPOUT = 0.1  # of the stem's channels
_USUAL_LOG_FOV = 4.4  # about 80°


class CueLogits(NamedTuple):
    down: Tensor  # (b, rows, cols, 3), of length 1
    down_log_confidence: Tensor  # (b, rows, cols)
    log_fov: Tensor  # (b,), as are the rest
    fov_log_spread: Tensor
    graphics: Tensor
    fisheye: Tensor


class Calibration(nn.Module):
    """A line through a logit or a logarithm. It is fitted on held-out frames, once the heads are trained."""

    def __init__(self) -> None:
        super().__init__()
        self.slope, self.offset = (nn.Parameter(torch.tensor(value), requires_grad=False) for value in (1.0, 0.0))

    def forward(self, values: Tensor) -> Tensor:
        return self.slope * values + self.offset


class CueNet(nn.Module):
    def __init__(self, shape: CueShape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.from_stem = nn.Linear(shape.stem_width, width)
        self.from_place = nn.Linear(2, width)
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(shape.blocks)), nn.LayerNorm(width))
        self.to_down = nn.Linear(width, 4)
        self.to_frame = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 4))
        self.down_calibration, self.fov_calibration = Calibration(), Calibration()
        self.graphics_calibration, self.fisheye_calibration = Calibration(), Calibration()

    def forward(self, features: Tensor) -> CueLogits:
        """Read the cues from the stem's features (b, rows, cols, channels)."""
        if self.training:
            features = features * functional.dropout(torch.ones_like(features[:, :1, :1]), _DROPOUT)
        tokens = self.blocks(self.from_stem(features) + self.from_place(_places(features)))
        down = self.to_down(tokens).float()
        frame = self.to_frame(torch.cat([tokens.mean(dim=(1, 2)), tokens.amax(dim=(1, 2))], dim=1)).float()
        return CueLogits(
            functional.normalize(down[..., :3], dim=-1),
            self.down_calibration(down[..., 3]),
            _USUAL_LOG_FOV + frame[:, 0] / 4,
            self.fov_calibration(frame[:, 1] - 1),
            self.graphics_calibration(frame[:, 2]),
            self.fisheye_calibration(frame[:, 3]),
        )


class _Block(nn.Module):
    """Mixes each patch with its neighbours and with the mean of the whole picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.neighbours = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.whole = nn.Linear(width, width)
        self.mix = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norm(tokens)
        near = self.neighbours(normal.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        whole = self.whole(functional.gelu(normal).mean(dim=(1, 2), keepdim=True))
        return tokens + self.mix(normal + near + whole)


def _places(features: Tensor) -> Tensor:
    """Each patch's place (1, rows, cols, 2) from the middle, in tens of patches."""
    ones = torch.ones_like(features[:1, :, :, 0], dtype=torch.float32)
    places = torch.stack([ones.cumsum(dim=2), ones.cumsum(dim=1)], dim=-1)
    return (places - places.mean(dim=(1, 2), keepdim=True)) / 10
