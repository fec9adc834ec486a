"""What is corrected within a frame: the rolling shutter, and the quick part of what rotation leaves."""

import numpy as np
from scipy.linalg import solveh_banded

from streamcorrect.analysis.motion import residual
from streamcorrect.analysis.motion.fields import MOMENTS, POWERS, Shutter
from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.analysis.motion.readout import Readout
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.arrays import Array
from streamcorrect.lens.model import Lens
from streamcorrect.plan.camera.curves import floor
from streamcorrect.plan.camera.planned import Wobble
from streamcorrect.plan.camera.spring import Spring

_QUICK = 0.15  # seconds, at a smoothness of 1; slower changes are the scene's own
_KINDS = np.minimum(POWERS.sum(axis=1), 2)  # of the terms: a shift, a shear, and those that bend lines
_LIMITS = np.array([0.02, 0.006, 0.002])  # of each kind, as RMS shares of the frame's diagonal
_MEAN_SQUARES = 1 / (2 * POWERS + 1).prod(axis=1)
_SHUTTER_SHARE = 0.5  # of the margin that the greatest crop leaves
_EASING = 0.3  # seconds


def plan_wobble(motion: ShotMotion, lens: Lens, period: float, smoothness: float, most_crop: float) -> Wobble:
    """`lens` is upright. A shutter is undone only as far as the crop has room for."""
    shutter, residuals = motion.shutter, None
    if shutter is not None:
        margin = _SHUTTER_SHARE * most_crop * min(lens.size) / max(lens.focal) / 2
        sizes = lengths(shutter[:, [0, -1]].astype(float)).max(axis=1)
        shares = floor(np.minimum(1, margin / (sizes + 1e-9)), _EASING / period)
        shutter = shutter * shares.astype(np.float32)[:, None, None]
    if motion.accelerations is not None and len(motion.times) > 2:
        span = _QUICK * np.clip(smoothness, 0.3, 4) ** 0.5 / period
        residuals = _bounded(_displacements(motion.accelerations, span), lens).astype(np.float32)
    return Wobble(motion.readout_direction, shutter, residuals)


def zoom_of(wobble: Wobble, lens: Lens, frames: int) -> Array:
    """The share of each frame's width and height that its residual takes, as a crop would."""
    if wobble.residuals is None:
        return np.zeros(frames)
    spreading = wobble.residuals[:, [1, 2], [0, 1]] / np.sin(np.radians(lens.field_of_view()[:2]) / 2)
    return -spreading.mean(axis=1)


def _displacements(accelerations: Array, span: float) -> Array:
    """The small x with |x|² + span⁴·|second difference of x - accelerations|² least."""
    count, stiffness = len(accelerations), min(span, 300) ** 4
    bands, pulls, taps = np.zeros((3, count)), np.zeros((count, accelerations[0].size)), (1, -2, 1)
    bands[0] = 1 / stiffness
    for first, tap in enumerate(taps):
        pulls[first : first + count - 2] += tap * accelerations[1:-1].reshape(count - 2, -1)
        for apart, other in enumerate(taps[first:]):
            bands[apart, first : first + count - 2] += tap * other
    return solveh_banded(bands, pulls, lower=True).reshape(accelerations.shape)


def _bounded(residuals: Array, lens: Lens) -> Array:
    """Softly, so that lines stay straight whatever the points did."""
    diagonal = np.hypot(*np.divide(lens.size, lens.focal))
    squares = (np.square(residuals).sum(axis=-1) * _MEAN_SQUARES) @ np.eye(len(_LIMITS))[_KINDS]
    return residuals * ((1 + (squares / (diagonal * _LIMITS) ** 2) ** 2) ** -0.25)[..., _KINDS, None]


class CausalWobble:
    """Through one shot. A frame's own rate cannot be known until the next has come, so a given readout is undone at the
    rate so far, and the residual takes what that misses. With no readout it takes all."""

    def __init__(self, readout: Readout | None) -> None:
        self.readout, self._residual = readout, Spring(np.zeros((len(POWERS), 3)))
        self._rolled, self._rolling = np.zeros(3), np.zeros(3)  # the rotation during a readout, and its last change
        self._frames = 0

    def next(self, motion: Motion, step: float, lens: Lens, share: float) -> tuple[Shutter | None, Array]:
        """Only a `share` of each is given."""
        (field, coverage), shutter = residual.fitted_field(motion.places, motion.accelerations), None
        if self.readout and self._frames and motion.rotation is not None:
            rolled = self.readout.seconds * motion.rotation / step
            rolling = rolled - self._rolled
            shutter = Shutter(self.readout.direction, np.outer(MOMENTS, share * rolled))
            changed = Shutter(self.readout.direction, np.outer(MOMENTS, rolling - self._rolling))
            field = field + coverage @ residual.field_of(changed, lens)
            self._rolled, self._rolling = rolled, rolling
        if self._frames >= 2:  # or the accelerations reach back over a cut
            self._residual.velocity = self._residual.velocity + field / step
        self._frames += 1
        return shutter, share * _bounded(self._residual.toward(0, 0.5 / _QUICK, step), lens)
