"""The resampler in plain PyTorch, for any device."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS


def warp_plane(source: Tensor, mesh: Tensor, node_x: Tensor, node_y: Tensor, black: int, peak: int) -> Tensor:
    """Resample one plane of a `warp.groups.Group`, given as floats, and return its codes as ints."""
    plane, size = source[None, None], mesh.new_tensor(source.shape[::-1])
    rows, cols = mesh.shape[:2]
    left, top = node_x.long().clamp(0, cols - 2), node_y.long().clamp(0, rows - 2)
    rises = mesh[:, left + 1] - mesh[:, left]
    lines = mesh[:, left] + (node_x - left)[:, None] * rises
    drops = lines[top + 1] - lines[top]
    where = lines[top] + (node_y - top)[:, None, None] * drops
    steps = [
        rises[top] * (node_x[-1] - node_x[0]) / max(len(node_x) - 1, 1),
        drops * (node_y[-1] - node_y[0]) / max(len(node_y) - 1, 1),
    ]
    shrinks = torch.stack(steps).norm(dim=-1, keepdim=True)
    counts = (shrinks / ALIAS_FREE_SHRINK).ceil().nan_to_num(1).clamp(1, MOST_TAPS)
    gaps = ((shrinks - ALIAS_FREE_SHRINK) / (FULL_SPREAD_SHRINK - ALIAS_FREE_SHRINK)).clamp(0, 1).sqrt() / counts
    margin = 1 + (shrinks.amax(dim=0) - ALIAS_FREE_SHRINK).clamp(min=0) / 2
    total = torch.zeros_like(where[..., 0])
    for i, j in product(*(range(int(count.max())) for count in counts)):
        at = where + (i - (counts[0] - 1) / 2) * gaps[0] * steps[0] + (j - (counts[1] - 1) / 2) * gaps[1] * steps[1]
        shown = (torch.minimum(at, size - 1 - at) + margin + 1).amin(dim=-1).clamp(max=1)
        value = torch.where(shown > 0, black + shown * (_catmull_rom(plane, at, size) - black), black)
        total += value * ((i < counts[0]) & (j < counts[1]))[..., 0]
    return (total / (counts[0] * counts[1])[..., 0] + 0.5).clamp(0, peak).int()


def _catmull_rom(plane: Tensor, at: Tensor, size: Tensor) -> Tensor:
    """PyTorch's own bicubic is another, sharper kernel. The middle two of four taps make one bilinear read."""
    base = at.floor()
    t = at - base
    before, after = ((1 - t / 2) * t - 0.5) * t, (t - 1) / 2 * t * t
    middle = 1 - before - after
    places = [base - 1, base + ((2 - 1.5 * t) * t + 0.5) * t / middle, base + 2]
    taps = [(torch.minimum(p.clamp(min=0), size - 1), w) for p, w in zip(places, (before, middle, after), strict=True)]
    total = torch.zeros_like(at[..., 0])
    for (x, across), (y, down) in product(taps, repeat=2):
        grid = (2 * torch.stack([x[..., 0], y[..., 1]], dim=-1) + 1) / size - 1
        total += across[..., 0] * down[..., 1] * functional.grid_sample(plane, grid[None], align_corners=False)[0, 0]
    return total
