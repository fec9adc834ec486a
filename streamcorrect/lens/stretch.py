"""The digital stretch with which a GoPro fills 16:9 from a taller sensor, in SuperView and HyperView.

Positions are shares of the frame from its centre, -½ to ½. It is not radial, so it is undone before the optics.
"""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array

Terms = tuple[tuple[int, int, float], ...]  # power of x, power of y, coefficient


@dataclass(frozen=True)
class Stretch:
    x_terms: Terms
    y_terms: Terms
    widening: float  # the frame's aspect over the sensor's

    def undo(self, frame_xy: Array) -> Array:
        # The polynomials hold only inside the frame; outside it the picture is simply continued.
        inside = frame_xy.clip(-0.5, 0.5)
        x, y = np.abs(inside[..., 0]), np.abs(inside[..., 1])  # every stretch is symmetrical about both axes
        mapped = [sum(c * x**i * y**j for i, j, c in terms) for terms in (self.x_terms, self.y_terms)]
        return np.sign(inside) * np.stack(mapped, axis=-1) + (frame_xy - inside)

    def apply(self, sensor_xy: Array) -> Array:
        """The inverse of `undo`, by Newton's method on each axis: they depend only weakly on each other."""
        frame_xy, step = sensor_xy.astype(float), 1e-6
        for _ in range(60):
            at = self.undo(frame_xy)
            if np.abs(at - sensor_xy).max(initial=0) < 1e-9:
                break
            slopes = [(self.undo(frame_xy + step * unit) - at)[..., axis] / step for axis, unit in enumerate(np.eye(2))]
            frame_xy = frame_xy + ((sensor_xy - at) / np.maximum(np.stack(slopes, axis=-1), 0.3)).clip(-0.2, 0.2)
        return frame_xy


def _odd_powers(*coefficients: float) -> Terms:
    return tuple((2 * index + 1, 0, value) for index, value in enumerate(coefficients))


# The coefficients that a HERO11 Black writes into its files.
SUPERVIEW = Stretch(
    _odd_powers(1.2100393, -1.2758402, 1.7751845),
    (
        (0, 1, 0.9364505),
        (0, 3, 0.4465308),
        (0, 5, -0.7683315),
        (2, 1, -0.3574087),
        (2, 3, 1.1584653),
        (4, 1, 0.3529348),
    ),
    4 / 3,
)
# The HERO6's, as Gyroflow's profiles for it assume.
HERO6_SUPERVIEW = Stretch(
    ((1, 0, 1.2578613), (2, 0, -0.4051634), (3, 0, -0.1906656), (4, 0, 0.0457597)),
    ((0, 1, 0.943396), (0, 2, 0.1132075)),
    4 / 3,
)
HYPERVIEW = Stretch(
    (
        *_odd_powers(1.5805143, -8.1668825, 74.5198746, -451.5002441, 1551.2922363, -2735.5422363, 1923.1572266),
        (1, 2, -0.1086027),
    ),
    ((0, 1, 1.0238225), (0, 3, -0.1025671), (2, 1, -0.2639930), (4, 1, 0.2979266)),
    14 / 9,
)
ANAMORPHIC = Stretch(((1, 0, 1),), ((0, 1, 1),), 4 / 3)  # other makers stretch evenly
STRETCHES = {"gopro_superview": SUPERVIEW, "gopro6_superview": HERO6_SUPERVIEW, "gopro_hyperview": HYPERVIEW}
