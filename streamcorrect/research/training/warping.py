"""Differentiable warps and picture comparisons. Flows are (b, 2, rows, cols), in view units."""

import torch
from torch import Tensor
from torch.nn import functional


def pull(pictures: Tensor, backward: Tensor) -> Tensor:
    """Pictures (b, channels, height, width) through a backward flow of any size."""
    backward = functional.interpolate(backward, pictures.shape[2:], mode="bilinear", align_corners=True)
    rows, cols = (torch.linspace(-1, 1, count, device=pictures.device) for count in backward.shape[2:])
    grid = torch.stack(torch.meshgrid(cols, rows, indexing="xy"), dim=-1) + backward.permute(0, 2, 3, 1)
    return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=True)


def push(pictures: Tensor, flow: Tensor) -> Tensor:
    """Pictures moved by a forward flow, which is inverted by fixed-point iteration."""
    backward = -flow
    for _ in range(3):
        backward = -pull(flow, backward)
    return pull(pictures, backward)


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Mean structural similarity over 8×8 windows, for values in 0..1."""
    moments = torch.cat([first, second, first * first + second * second, first * second], dim=1)
    a, b, squares, product = functional.avg_pool2d(moments, 8, stride=4).chunk(4, dim=1)
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    return (brightness * (2 * (product - a * b) + 0.03**2) / (squares - a * a - b * b + 0.03**2)).mean()
