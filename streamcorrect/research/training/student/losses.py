"""The paper's distillation losses on the flow and on the warped picture, and ours on the mask and the bins."""

import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.networks.qdwc import Prediction
from streamcorrect.research.training.student.batches import Batch
from streamcorrect.research.training.warping import push, ssim


def losses(prediction: Prediction, batch: Batch, largest_flow: float) -> dict[str, Tensor]:
    """Each loss, under the name of its weight in `StudentLosses`."""
    pairs, (height, width) = len(batch.flows), batch.pictures.shape[1:3]
    flow = prediction.flow[:pairs]
    flow_error = (flow - batch.flows) * flow.new_tensor([width / 2, height / 2])[:, None, None]  # in pixels
    # Half size is enough to compare two warps of one picture, at a quarter of the cost.
    pictures = functional.avg_pool2d(batch.pictures[:pairs].permute(0, 3, 1, 2).mean(1, keepdim=True) / 255, 2)
    ours, teachers = push(pictures, flow), push(pictures, batch.flows)
    return {
        "flow_sobel": _sobel(flow_error).abs().mean(),
        "flow_l2": flow_error.square().mean(),
        "image_sobel": _sobel(ours - teachers).abs().mean(),
        "image_l2": (ours - teachers).square().mean(),
        "ssim": 1 - ssim(ours, teachers),
        "bins": bin_cross_entropy(prediction.bin_logits[:pairs], batch.flows / largest_flow),
        "mask": _mask_loss(prediction.mask_logits, functional.avg_pool2d(batch.masks, 4)),
    }


def _sobel(values: Tensor) -> Tensor:
    across, down = values[..., 2:] - values[..., :-2], values[..., 2:, :] - values[..., :-2, :]
    across = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
    return torch.stack([across, down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]])


def bin_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Against the two bins around each target in -1..1. Without it a peak would say nothing about confidence."""
    bins = logits.shape[2]
    position = (target.clamp(-1, 1)[:, :, None] + 1) / 2 * (bins - 1)
    shares = (1 - (position - torch.arange(bins, device=logits.device)[:, None, None]).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(dim=2)).sum(dim=2).mean()


def _mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    found = logits.sigmoid()
    dice = 1 - (2 * (found * masks).sum() + 1) / (found.sum() + masks.sum() + 1)
    return functional.binary_cross_entropy_with_logits(logits, masks) + 0.5 * dice
