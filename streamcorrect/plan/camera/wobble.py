"""The shutter and the residual of frames as they come."""

import numpy as np

from streamcorrect.analysis.motion import residual
from streamcorrect.analysis.motion.fields import MOMENTS, Shutter
from streamcorrect.analysis.motion.readout import Readout
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.model import Lens
from streamcorrect.plan.camera.spring import Spring


class Wobble:
    """Through one shot. A frame's own rate cannot be known until the next has come, so a given readout is undone at the
    rate so far, and the residual takes what that misses. With no readout it takes all."""

    def __init__(self, readout: Readout | None) -> None:
        self._readout, self._residual = readout, Spring(residual.NO_KINK)
        self._rolled, self._rolling = np.zeros(3), np.zeros(3)  # the turn during a readout, and its rate of change
        self._frames = 0

    def next(self, motion: Motion, step: float, lens: Lens, share: float) -> tuple[Shutter | None, Array]:
        """Only a `share` of each is given."""
        (places, kinks), shutter = motion.places_and_kinks(), None
        if self._readout and self._frames and motion.turn is not None:
            rolled = self._readout.seconds * motion.turn / step
            rolling = (rolled - self._rolled) / step
            shutter = Shutter(self._readout.direction, np.outer(MOMENTS, share * rolled))
            changed = Shutter(self._readout.direction, np.outer(MOMENTS, rolling - self._rolling))
            kinks = kinks + np.cross(changed.turns_at(places), lens.rays(to_pixels(places, lens.size)))
            self._rolled, self._rolling = rolled, rolling
        if self._frames >= 2:  # or the kinks reach back over a cut
            self._residual.velocity = self._residual.velocity + residual.kink_field(places, kinks)
        self._frames += 1
        return shutter, share * residual.bounded(self._residual.toward(0, 0.5 / residual.QUICK, step), lens)
