"""Small layers that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class ImagenetColours(nn.Module):
    """RGB (b, height, width, 3), 0..255, as the pretrained stems expect it: standardised, and channels first."""

    gain: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        self.register_buffer("gain", 1 / (255 * deviation), persistent=False)
        self.register_buffer("bias", -mean / deviation, persistent=False)

    def forward(self, picture: Tensor) -> Tensor:
        return picture.permute(0, 3, 1, 2) * self.gain + self.bias


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


def pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def separable(width: int) -> nn.Sequential:
    depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
    return nn.Sequential(depthwise, *pointwise(width, width), nn.ReLU())
