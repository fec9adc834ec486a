"""The paper's distillation losses on the flow and on the warped picture, and ours on the mask and the bins."""

import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.learning.batches import Batch
from streamcorrect.networks.qdwc import Prediction


def losses(prediction: Prediction, batch: Batch, largest_flow: float) -> dict[str, Tensor]:
    """Each loss, under the name of its weight in `LossRecipe`."""
    pairs, (height, width) = len(batch.flows), batch.pictures.shape[1:3]
    flow = prediction.flow[:pairs]
    flow_error = (flow - batch.flows) * flow.new_tensor([width / 2, height / 2])[:, None, None]  # in pixels
    # Half size is enough to compare two warps of one picture, at a quarter of the cost.
    pictures = functional.avg_pool2d(batch.pictures[:pairs].permute(0, 3, 1, 2).mean(1, keepdim=True) / 255, 2)
    ours, teachers = warp(pictures, flow), warp(pictures, batch.flows)
    return {
        "flow_sobel": _sobel(flow_error).abs().mean(),
        "flow_l2": flow_error.square().mean(),
        "image_sobel": _sobel(ours - teachers).abs().mean(),
        "image_l2": (ours - teachers).square().mean(),
        "ssim": 1 - ssim(ours, teachers),
        "bins": _bin_cross_entropy(prediction.bin_logits[:pairs], batch.flows / largest_flow),
        "mask": _mask_loss(prediction.mask_logits, functional.avg_pool2d(batch.masks, 4)),
    }


def warp(pictures: Tensor, flow: Tensor) -> Tensor:
    """Pictures moved by a forward flow, which is inverted by fixed-point iteration."""
    backward = -flow
    for _ in range(3):
        backward = -_pull(flow, backward)
    return _pull(pictures, functional.interpolate(backward, pictures.shape[2:], mode="bilinear", align_corners=True))


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Mean structural similarity over 8×8 windows, for values in 0..1."""
    moments = torch.cat([first, second, first * first + second * second, first * second], dim=1)
    a, b, squares, product = functional.avg_pool2d(moments, 8, stride=4).chunk(4, dim=1)
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    return (brightness * (2 * (product - a * b) + 0.03**2) / (squares - a * a - b * b + 0.03**2)).mean()


def _pull(values: Tensor, backward: Tensor) -> Tensor:
    rows, cols = (torch.linspace(-1, 1, count, device=values.device) for count in backward.shape[2:])
    grid = torch.stack(torch.meshgrid(cols, rows, indexing="xy"), dim=-1) + backward.permute(0, 2, 3, 1)
    return functional.grid_sample(values, grid, padding_mode="border", align_corners=True)


def _sobel(values: Tensor) -> Tensor:
    across, down = values[..., 2:] - values[..., :-2], values[..., 2:, :] - values[..., :-2, :]
    across = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
    return torch.stack([across, down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]])


def _bin_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Against the two bins around each target in -1..1. Without it a peak would say nothing about confidence."""
    bins = logits.shape[2]
    position = (target.clamp(-1, 1)[:, :, None] + 1) / 2 * (bins - 1)
    shares = (1 - (position - torch.arange(bins, device=logits.device)[:, None, None]).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(dim=2)).sum(dim=2).mean()


def _mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    found = logits.sigmoid()
    dice = 1 - (2 * (found * masks).sum() + 1) / (found.sum() + masks.sum() + 1)
    return functional.binary_cross_entropy_with_logits(logits, masks) + 0.5 * dice
