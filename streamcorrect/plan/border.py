"""Where a crop would cut someone's head, its border gives way toward the frame's, as little as will do."""

from collections.abc import Callable

import numpy as np

from streamcorrect.arrays import Array, Mask, Size, Units
from streamcorrect.geometry.mesh import nodes_of, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.views.view import View, through_plane

_HEADROOM = 0.03  # units
_WIDEST_ANGLE = np.radians(74)
_MOST_PUSH = 1.0  # units
_PUSHES = np.geomspace(0.004, 4, 60)  # that are tried


def given_way(crop: View, lens: Lens, heads: Mask, nodes: Size) -> View:
    """`heads` covers the upright frame. The crop is returned as it is if it cuts none that it could keep.

    Only what straightening lost is won back, and nothing that the output's own shape cuts off.
    """
    middle = (np.array(lens.size) - 1) / 2
    extent = middle - lens.bars
    shape = np.array(crop.reach) * lens.focal
    low, high = (middle + sign * shape * (extent / shape).min() for sign in (-1, 1))

    def is_seen(points: Units) -> Array:
        rays = through_plane(points * crop.reach)
        pixels, angles = lens.pixels(rays), np.arctan(np.linalg.norm(rays[..., :2], axis=-1))
        return ((low <= pixels) & (pixels <= high)).all(axis=-1) & (angles <= min(lens.widest_angle, _WIDEST_ANGLE))

    cells = np.argwhere(heads > 0.5)[:, ::-1]
    wanted = crop.units(lens.rays((cells + 0.5) / nodes_of(heads) * lens.size - 0.5))
    wanted = wanted[is_seen(wanted)] * (1 + _HEADROOM)
    if np.abs(wanted).max(initial=0) <= 1:
        return crop

    grid = unit_grid(nodes)
    for axis in (0, 1, 0):  # the sides again, since a raised corner leaves them more room
        for sign in (-1, 1):
            grid = _pushed(grid, axis, sign, wanted, is_seen)
    if np.abs(grid - unit_grid(nodes)).max() < _PUSHES[0]:
        return crop
    rays = through_plane(grid * crop.reach)
    return View(crop.reach, rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def _pushed(grid: Units, axis: int, sign: int, wanted: Units, is_seen: Callable[[Units], Array]) -> Units:
    """One side moved out: straight as far as the frame allows, and then each half bowed toward the frame's edge."""
    outward = sign * np.eye(2)[axis]
    side = grid.take(0 if sign < 0 else -1, axis=1 - axis)
    room = _room(side, outward, is_seen)
    nearest = np.abs(wanted[:, 1 - axis, None] - side[:, 1 - axis]).argmin(axis=1)
    needed = np.zeros(len(side))
    np.maximum.at(needed, nearest, (wanted - side[nearest]) @ outward)
    needed = np.minimum(needed, 0.97 * room)

    straight = min(needed.max(), room.min())
    push, spare = np.full(len(side), straight), room - straight
    for half in np.split(np.arange(len(side)), [room.argmin()]):
        if (needed[half] > straight).any():
            bows = spare[half] * _PUSHES[:, None] / (spare[half] ** 4 + _PUSHES[:, None] ** 4) ** 0.25  # a soft minimum
            enough = (straight + bows >= needed[half]).all(axis=1)
            push[half] += bows[enough.argmax() if enough.any() else -1]
    nearness = (sign * unit_grid(nodes_of(grid))[..., axis] + 1) / 2
    return grid + (np.expand_dims(push, 1 - axis) * nearness)[..., None] * outward


def _room(side: Units, outward: Array, is_seen: Callable[[Units], Array]) -> Array:
    """How far each point can move and stay in the frame."""
    room = np.zeros(len(side))
    for step in _MOST_PUSH / 2 ** np.arange(1, 13):
        room += step * is_seen(side + (room + step)[:, None] * outward)
    return room
