"""Where a crop would cut a head or burnt-in text, its border expands toward the frame's, by as little as will do."""

import cv2
import numpy as np

from streamcorrect.arrays import Array, Mask, Size, Units
from streamcorrect.geometry.mesh import nodes_of, unit_grid
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.views.view import View, through_plane

_HEADROOM = 0.03  # units
_WIDEST_HEAD = np.radians(67.5)  # from the lens's axis; as wide as the corner of the widest crop
_WIDEST_BORDER = np.radians(74)
_LEAST_REGAINED = 0.6  # of the part of a head that the crop cuts
_MOST_PUSH = 2.0  # units
_PUSHES = np.geomspace(0.004, 8, 66)  # that are tried
_MOST_ROOM = 0.99  # the share of the way to the frame's edge that a push may be asked for
_NEAR_A_CORNER = 0.33  # of a side's length
_ROUNDS = 4  # a corner that has moved along one axis has more room along the other
# A push fades out toward the middle of the view, as a power of the distance from this many units off centre.
_UNMOVED, _FADE = 0.2, 2


def half_size_of(view: View, lens: Lens) -> Array:
    """Half the width and height, in pixels, of the largest part of the frame that has the view's shape."""
    shape = np.array(view.reach) * lens.focal
    return shape * (np.subtract(frame_centre(lens.size), lens.bars) / shape).min()


class Border:
    """The border of a `crop`, for an upright `lens`.

    It can win back what straightening lost, but nothing that the output's own shape cuts off.
    """

    def __init__(self, crop: View, lens: Lens) -> None:
        self._crop, self._lens = crop, lens
        self._half_size = half_size_of(crop, lens)

    def around_heads(self, heads: Mask) -> tuple[Units, bool]:
        """The points, in the crop's units, that must be in view, and whether some head stays cut all the same.

        The border does not expand for a head if most of what the crop cuts off it is out of reach.
        """
        count, labels = cv2.connectedComponents((heads > 0.5).astype(np.uint8))
        rows, cols = np.nonzero(labels)
        pixels = (np.c_[cols, rows] + 0.5) / nodes_of(heads) * self._lens.size - 0.5
        points, head = self.units(pixels), labels[rows, cols].astype(int)
        is_cut = self._fits_shape(pixels) & (np.abs(points) > 1).any(axis=1)
        is_reached = self.reaches(points, _WIDEST_HEAD)
        cut, regained = (np.bincount(head[which], minlength=count) for which in (is_cut, is_cut & is_reached))
        is_kept = regained >= _LEAST_REGAINED * cut
        return points[is_reached & is_kept[head]] * (1 + _HEADROOM), not is_kept.all()

    def units(self, pixels: Array) -> Units:
        return self._crop.units(self._lens.rays(pixels))

    def reaches(self, points: Units, widest: float = _WIDEST_BORDER) -> Array:
        """Whether the border could expand as far as each point."""
        rays = through_plane(points * self._crop.reach)
        angles = np.arctan(np.linalg.norm(rays[..., :2], axis=-1))
        return self._fits_shape(self._lens.pixels(rays)) & (angles <= min(self._lens.widest_angle, widest))

    def expanded(self, wanted: Units, nodes: Size) -> View:
        """A view that shows the `wanted` points (n, 2). It is the crop itself if that shows them already."""
        if np.abs(wanted).max(initial=0) <= 1:
            return self._crop
        grid = unit_grid(nodes)
        for axis in (0, 1) * _ROUNDS:
            for sign in (-1, 1):
                grid = self._pushed(grid, axis, sign, wanted)
        if np.abs(grid - unit_grid(nodes)).max() < _PUSHES[0]:
            return self._crop
        rays = through_plane(grid * self._crop.reach)
        return View(self._crop.reach, rays / np.linalg.norm(rays, axis=-1, keepdims=True))

    def _fits_shape(self, pixels: Array) -> Array:
        offsets: Array = np.abs(pixels - frame_centre(self._lens.size)) - self._half_size
        return offsets.max(axis=-1) <= 0

    def _pushed(self, grid: Units, axis: int, sign: int, wanted: Units) -> Units:
        """One side moved out: straight as far as the frame allows, and then each half bowed toward the frame's edge."""
        outward = sign * np.eye(2)[axis]
        side = grid.take(0 if sign < 0 else -1, axis=1 - axis)
        nearest = np.abs(wanted[:, 1 - axis, None] - side[:, 1 - axis]).argmin(axis=1)
        needed = np.zeros(len(side))
        np.maximum.at(needed, nearest, (wanted - side[nearest]) @ outward)
        if needed.max() < _PUSHES[0]:
            return grid
        room = self._room(side, outward)
        needed = np.minimum(needed, _MOST_ROOM * room)

        slant = _slant(needed)
        straight = slant * min((needed / slant).max(), (room / slant).min())
        push, spare = straight.copy(), (room - straight).clip(0)
        for half in np.split(np.arange(len(side)), [spare.argmin()]):
            if (needed[half] > straight[half]).any():
                bows = _soft_minimum(spare[half], _PUSHES[:, None])
                enough = (straight[half] + bows >= needed[half]).all(axis=1)
                push[half] += bows[enough.argmax() if enough.any() else -1]
        nearness = ((sign * unit_grid(nodes_of(grid))[..., axis] - _UNMOVED) / (1 - _UNMOVED)).clip(0) ** _FADE
        return grid + (np.expand_dims(push, 1 - axis) * nearness)[..., None] * outward

    def _room(self, side: Units, outward: Array) -> Array:
        """How far each point can move and stay in the frame."""
        room = np.zeros(len(side))
        for step in _MOST_PUSH / 2 ** np.arange(1, 14):
            room += step * self.reaches(side + (room + step)[:, None] * outward)
        return room


def _slant(needed: Array) -> Array:
    """The shape of a side's straight push. One that is needed only near a corner leaves the far corner in place."""
    for share in (np.linspace(0, 1, len(needed)), np.linspace(1, 0, len(needed))):
        if share[needed > 0].max(initial=0) < _NEAR_A_CORNER:
            return np.maximum(1 - share, 1e-3)
    return np.ones(len(needed))


def _soft_minimum(first: Array, second: Array) -> Array:
    return first * second / (first**4 + second**4) ** 0.25
