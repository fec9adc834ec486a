"""The focal length that the picture's own motion shows, for a straight lens whose field of view may be only assumed.

As a camera turns, its picture shifts and keystones, and it keystones less the longer its lens is. A stabiliser that
undoes the wrong amount makes the corners swim, and needs more crop.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from streamcorrect.analysis.motion import residual
from streamcorrect.arrays import Array
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Rectilinear

_SMOOTHING = 2  # frames; what is quicker is mostly noise and the shutter
_FEWEST_FRAMES = 30
_LEAST_EXPLAINED = 0.15  # of the residual accelerations
_KEYSTONES = (0.1, 1.8)  # times the lens's own


class Keystone(NamedTuple):
    focal_ratio: float = 1.0  # the true focal length over the lens's
    gain: float = 1.0  # the true pitch and yaw over those that were measured through the lens


def take_keystone(accelerations: Array, coverage: Array, rotations: Array, lens: Lens) -> Keystone:
    """It takes what it explains out of the `accelerations`, for which there is a `coverage` at all but the ends."""
    if not isinstance(lens.projection, Rectilinear) or len(rotations) < _FEWEST_FRAMES:
        return Keystone()
    # How the rays move with a shift and with a keystone, for a pitch and for a yaw.
    generators = np.zeros((2, 2, 3, 3))
    generators[0, 0, 1, 2], generators[0, 1, 0, 2], generators[1, 0, 2, 1], generators[1, 1, 2, 0] = 1, -1, -1, 1
    fields = residual.field_of_matrices(generators, lens).astype(np.float32)
    jolts = np.diff(rotations[1:, :2], axis=0).astype(np.float32)
    causes = np.stack([coverage @ np.tensordot(jolts, each, 1) for each in fields], axis=-1)
    design, effects = (
        gaussian_filter1d(each, _SMOOTHING, axis=0).reshape(-1, each.size // jolts.shape[0] // fields[0, 0].size)
        for each in (causes, accelerations[1:-1].astype(np.float32))
    )
    shift, keystone = excess = np.linalg.solve(design.T @ design + 1e-12 * np.eye(2), design.T @ effects)[:, 0]
    explained = np.square(design @ excess).sum() / (np.square(effects).sum() + 1e-18)
    if explained < _LEAST_EXPLAINED or abs(shift) > 0.3 or not _KEYSTONES[0] < 1 + keystone < _KEYSTONES[1]:
        return Keystone()
    accelerations[1:-1] -= causes @ excess
    ratio = float(np.sqrt((1 + shift) / (1 + keystone)))
    return Keystone(ratio, float(1 + shift) / ratio)
