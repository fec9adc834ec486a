"""How much room a view's border has in the source, and how turning or cropping would change that."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Rays
from streamcorrect.geometry.mesh import border_of, sample, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.pose import Pose
from streamcorrect.views.margins import margins

MOST_CROP = 0.7

_BORDER = border_of(unit_grid((21, 21)))
_STRETCHES = 12  # of the border; each is held by its tightest point across, and by its tightest down
_NUDGE = 1e-4
_NUDGES = Rotation.from_rotvec(np.vstack([np.zeros(3), _NUDGE * np.eye(3)])).as_matrix()
_LEAST_RELIEF = 0.05  # radians that a whole crop is taken to win
_SPARE = 0.2  # pixels that may be lost, which composing clips
_MIDDLE = 0.15  # of a view that shows blank; only this much need stay in the picture


class Outline:
    """Room is in radians, near enough."""

    def __init__(self, composer: Composer) -> None:
        self._composer, self.can_crop = composer, not composer.layout.shows_blank
        self._last: tuple[Rays, Lens, Array] | None = None

    def room(self, geometry: Geometry, pose: Pose, axes: Array) -> tuple[Array, Array]:
        """At some places on the border; and its slopes (places, 4) by turns about three `axes`, and by the crop."""
        view, lens, allowed = self._view(geometry)
        rays, cropped = self._border(view, np.array([pose.crop, pose.crop + _NUDGE]))
        nudged = np.concatenate([rays @ (axes @ _NUDGES @ axes.T).swapaxes(1, 2), cropped[None]])
        spare = (margins(lens, pose.applied(nudged, lens)) - allowed) / min(lens.focal)
        stretches = spare.reshape(len(nudged), _STRETCHES, -1, 2)
        tightest = stretches[:1].argmin(axis=2, keepdims=True)
        room, *others = np.take_along_axis(stretches, tightest, axis=2).reshape(len(nudged), -1)
        return room, (np.stack(others, axis=1) - room[:, None]) / _NUDGE

    def crop_needed(self, geometry: Geometry, pose: Pose) -> float:
        """It is negative where there is room to spare, and the more exact the nearer it is to the pose's own."""
        return pose.crop + float(shortfall(*self.room(geometry, pose, np.eye(3))))

    def fitted(self, geometry: Geometry, pose: Pose) -> Pose:
        """Cropped further, if it must be."""
        for _ in range(4 if self.can_crop else 0):
            if (needed := min(self.crop_needed(geometry, pose), MOST_CROP)) < pose.crop + 2e-4:
                break
            pose = replace(pose, crop=needed)
        return pose

    def _view(self, geometry: Geometry) -> tuple[Rays, Lens, Array]:
        """What a camera at rest already shows of bars or a rim is allowed."""
        view, lens = self._composer.resting(geometry), self._composer.layout.upright(geometry.lens)
        if not self._last or self._last[0] is not view or self._last[1] is not lens:
            self._last = view, lens, np.minimum(margins(lens, self._border(view, np.zeros(1))[0]), 0) - _SPARE
        return self._last

    def _border(self, view: Rays, crops: Array) -> Rays:
        return sample(view, _BORDER * ((1 - crops) * (1 if self.can_crop else _MIDDLE))[:, None, None])


def shortfall(room: Array, slopes: Array) -> Array:
    """The further crop that would leave no blank."""
    return (-room / np.maximum(slopes[..., 3], _LEAST_RELIEF)).max(axis=-1)
