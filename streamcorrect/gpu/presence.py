"""`people.presence` for a batch on a device."""

import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.people.presence import AREA_RAMP, PIXEL_RAMP, RISE_RAMP, SURENESS_RAMP, ramp

_JOINING_ROUNDS = 10  # each about halves the pieces that a region is in; one left in pieces only counts for less


def weigh_people(probability: Tensor) -> tuple[Tensor, Tensor]:
    """The weighted masks (b, rows, cols), and each picture's presence (b)."""
    mask = ramp(probability, PIXEL_RAMP)
    (rows, cols), labels, chance = mask.shape[1:], regions(mask > 0), probability.flatten(1)

    def each_region(values: Tensor, reduction: str = "sum", places: Tensor = labels) -> Tensor:
        return torch.zeros_like(chance).scatter_reduce(1, places, values, reduction)

    # Sorted by region and then from the surest down, a pixel's rank is its distance from its region's first place.
    counts, order = each_region(torch.ones_like(chance)), (2 * labels - chance).argsort(dim=1)
    ordered, places = labels.gather(1, order), torch.arange(rows * cols, device=mask.device)
    ranks, thirds = places - (counts.cumsum(1) - counts).gather(1, ordered), (counts / 3).floor().clamp(min=1)
    surest = each_region(chance.gather(1, order) * (ranks < thirds.gather(1, ordered)), places=ordered) / thirds

    height = each_region((rows - places // cols).float().expand_as(chance), "amax")  # above the bottom edge
    rise = torch.where(places >= (rows - 1) * cols, ramp(height / rows, RISE_RAMP), 1)
    weights = ramp(each_region(mask.flatten(1)) / (rows * cols), AREA_RAMP) * ramp(surest, SURENESS_RAMP) * rise
    return mask * weights.gather(1, labels).view_as(mask), weights.amax(dim=1)


def regions(inside: Tensor) -> Tensor:
    """For each pixel (b, rows·cols), the index of the last pixel of its 8-connected region; outside, its own.

    Each round hooks every tree onto its greatest neighbour, and then shortens the paths to the roots.
    """
    labels = torch.arange(inside[0].numel(), device=inside.device).expand(len(inside), -1)
    for _ in range(_JOINING_ROUNDS):
        own = labels.float()
        nearby = functional.max_pool2d((own.view(inside.shape) * inside)[:, None], 3, 1, 1)[:, 0] * inside
        labels = own.maximum(nearby.flatten(1)).scatter_reduce(1, labels, nearby.flatten(1), "amax").long()
        for _ in range(3):
            labels = labels.gather(1, labels)
    return labels
