"""`warp.mesh` for batches (b, rows, cols, channels) on a device. Nothing here waits for the device."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.arrays import Size
from streamcorrect.gpu.transfer import uploaded
from streamcorrect.media.orientation import Orientation
from streamcorrect.warp import mesh

_INVERSION_ROUNDS = 7  # three of the longest steps cross the largest flow, and the rest converge


def nodes_of(fields: Tensor) -> Size:
    return fields.shape[2], fields.shape[1]


@cache  # never evicted, since a recorded graph may read it
def unit_grid(nodes: Size, device: torch.device) -> Tensor:
    return uploaded(mesh.unit_grid(nodes), device)


@cache
def _spline_weights(known: int, wanted: int, device: torch.device) -> Tensor:
    return uploaded(mesh.spline_weights(known, wanted), device)


def regrid(fields: Tensor, nodes: Size) -> Tensor:
    across, down = (_spline_weights(*counts, fields.device) for counts in zip(nodes_of(fields), nodes, strict=True))
    return (down @ fields.permute(0, 3, 1, 2) @ across.T).permute(0, 2, 3, 1)


def sample(fields: Tensor, units: Tensor) -> Tensor:
    values = functional.grid_sample(fields.permute(0, 3, 1, 2), units.clamp(-1, 1), align_corners=True)
    return values.permute(0, 2, 3, 1)


def slide_along_edges(flows: Tensor) -> Tensor:
    return flows * (unit_grid(nodes_of(flows), flows.device).abs() < 1)


def stored_flows(upright: Tensor, orientation: Orientation) -> Tensor:
    x, y = upright.unbind(-1)
    if orientation.mirror_x:
        x, y = -x.flip(2), y.flip(2)
    if orientation.mirror_y:
        x, y = x.flip(1), -y.flip(1)
    return torch.stack([y.mT, x.mT] if orientation.transpose else [x, y], dim=-1)


def invert(flows: Tensor) -> Tensor:
    (cols, rows), targets = nodes_of(flows), unit_grid(nodes_of(flows), flows.device).expand_as(flows)
    along_y, along_x = torch.gradient(targets + flows, spacing=[2 / (rows - 1), 2 / (cols - 1)], dim=[1, 2])
    table, points = torch.cat([flows, along_x, along_y], dim=-1), targets
    for _ in range(_INVERSION_ROUNDS):
        values = sample(table, points)
        (miss_x, miss_y), (ux, vx, uy, vy) = (targets - points - values[..., :2]).unbind(-1), values[..., 2:].unbind(-1)
        step = torch.stack([vy * miss_x - uy * miss_y, ux * miss_y - vx * miss_x], dim=-1)
        points = (points + (step / (ux * vy - uy * vx).clamp(min=0.2)[..., None]).clamp(-0.1, 0.1)).clamp(-1, 1)
    return slide_along_edges(points - targets)


def unfolded(flows: Tensor) -> Tensor:
    """A share s of a flow leaves a corner 1 + s·trace + s²·determinant of its area, so the limit is a root."""
    flows, (cols, rows) = slide_along_edges(flows.nan_to_num(0, 0, 0)), nodes_of(flows)
    along, down = flows.diff(dim=2) * ((cols - 1) / 2), flows.diff(dim=1) * ((rows - 1) / 2)
    ux, vx = torch.stack([along[:, :-1], along[:, 1:]], dim=1)[:, :, None].unbind(-1)
    uy, vy = torch.stack([down[:, :, :-1], down[:, :, 1:]], dim=1)[:, None].unbind(-1)
    trace, spare = ux + vy, 1 - mesh.LEAST_AREA
    excess = ((trace**2 - 4 * spare * (ux * vy - uy * vx)).sqrt() - trace).nan_to_num(0) / (2 * spare)
    return flows / excess.flatten(1).amax(dim=1).clamp(min=1)[:, None, None, None]
