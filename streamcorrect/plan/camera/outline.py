"""How much room a view's border has in the source, and how turning or cropping would change that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Rays
from streamcorrect.geometry.mesh import border_of, sample, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.pose import Pose
from streamcorrect.views.margins import margins

MOST_CROP = 0.75  # of the view's width and height

_SIDE = 18  # points
_BORDER = border_of(unit_grid((_SIDE, _SIDE)))
_CORNERS = np.repeat(np.arange(4) * _SIDE, 2)
_STRETCHES = 12  # of the border; each is held by its tightest point, and each corner both across and down
_RINGS = np.linspace(0, MOST_CROP, 26)  # crops
_ROLLS = np.radians(np.arange(0, 46, 0.5))
_NUDGE = 1e-4
_LEAST_RELIEF = 0.05  # radians that a whole crop is taken to win
_SPARE = 0.2  # pixels that may be lost, which composing clips
_MIDDLE = 0.15  # of a view that shows blank; only this much need stay in the picture


class Room(NamedTuple):
    """At some places on the border, in radians or near enough."""

    spare: Array  # (frames, places)
    slopes: Array  # (frames, places, 4): by a turn about each of three axes, and by the crop

    @property
    def shortfall(self) -> Array:
        """The further crop that would leave no blank. It is negative where there is room to spare."""
        return (-self.spare / np.maximum(self.slopes[..., 3], _LEAST_RELIEF)).max(axis=-1)

    def after(self, turns: Array, crops: Array | float = 0) -> "Room":
        gained = (self.slopes[..., :3] @ turns[..., None])[..., 0] + self.slopes[..., 3] * np.asarray(crops)[..., None]
        return Room(self.spare + gained, self.slopes)


@dataclass(frozen=True, eq=False)
class Outline:
    """The borders of one or more views through one upright lens."""

    lens: Lens
    rings: Rays  # (views, rings, points, 3): the border at each of a few crops
    allowed: Array  # (views, points, 2): pixels; what a camera at rest already shows of bars or a rim is allowed

    @classmethod
    def of(cls, composer: Composer, geometry: Geometry) -> "Outline":
        lens, scales = composer.layout.upright(geometry.lens), 1 - _RINGS
        if composer.layout.shows_blank:
            scales = _MIDDLE * scales
        rings = sample(composer.resting(geometry), _BORDER * scales[:, None, None])
        return cls(lens, rings[None], np.minimum(margins(lens, rings[:1]), 0) - _SPARE)

    @classmethod
    def joined(cls, outlines: Sequence["Outline"]) -> "Outline":
        rings, allowed = zip(*((each.rings, each.allowed) for each in outlines), strict=True)
        return cls(outlines[0].lens, np.concatenate(rings), np.concatenate(allowed))

    def room(self, poses: Pose, crops: Array, axes: Array, views: Array, magnification: Array | float = 1) -> Room:
        """For several frames, each of which shows one of the `views`. `axes` (frames, 3, 3) are in columns, and
        turn rays as they are without the `magnification`."""
        place = crops.clip(0, MOST_CROP - 1e-9) / _RINGS[1]
        ring = place.astype(int)
        outer = self.rings[views, ring]
        inward = self.rings[views, ring + 1] - outer
        rays = poses.wobbled(poses.turned(outer + (place - ring)[:, None, None] * inward), self.lens)
        inside = margins(self.lens, rays)
        spare = (inside - self.allowed[views]).reshape(len(crops), -1)

        tightest = spare.reshape(len(crops), _STRETCHES, -1).argmin(axis=2)
        tightest += np.arange(_STRETCHES) * (spare.shape[1] // _STRETCHES)
        held = np.hstack([tightest, np.tile(2 * _CORNERS + np.arange(8) % 2, (len(crops), 1))])
        frames, (points, ways) = np.arange(len(crops))[:, None], np.divmod(held, 2)
        rays, inward = rays[frames, points], inward[frames, points] @ poses.matrix.swapaxes(1, 2) / _RINGS[1]
        moves = [*(magnification * np.cross(axes[:, None, :, axis], rays / magnification) for axis in range(3)), inward]
        nudged = margins(self.lens, rays + _NUDGE * np.stack(moves))
        slopes = (np.where(ways, nudged[..., 1], nudged[..., 0]) - inside[frames, points, ways]) / _NUDGE
        focal = min(self.lens.focal)
        return Room(spare[frames, held] / focal, np.ascontiguousarray(np.moveaxis(slopes, 0, -1)) / focal)

    def most_roll(self, crop: float, heading: Array, view: int = 0) -> float:
        """How far either way a view can be rolled about its `heading`, at such a crop."""
        angles = np.outer([1, -1], _ROLLS).ravel()
        matrices = Rotation.from_rotvec(np.outer(angles, heading[:, 2])).as_matrix()
        room = self.room(Pose(matrices), np.full(len(angles), crop), matrices, np.full(len(angles), view))
        fits = np.cumprod((room.spare.min(axis=1) >= 0).reshape(2, -1).all(axis=0))
        return float(_ROLLS[max(fits.sum() - 1, 0)])


def crop_of(area: float) -> float:
    """The share of a view's width and height that takes so much of its area, less a little for what perspective
    may add."""
    return min(0.97 * (1 - (1 - area) ** 0.5), MOST_CROP)
