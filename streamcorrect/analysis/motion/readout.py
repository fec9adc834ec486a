"""A rolling shutter's readout, from how the picture shears when the camera's turning changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.residual import robust_weights
from streamcorrect.arrays import Array, Rays
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.model import Lens
from streamcorrect.media.orientation import Orientation

_MOST_FRAMES, _FEWEST_FRAMES, _FEWEST_POINTS = 150, 8, 24
_SIGNIFICANT = 4  # standard errors
_NEGLIGIBLE = 0.1  # of a frame's time
_LEAST_NOISE = 7e-5  # radians


@dataclass(frozen=True, eq=False)
class Readout:
    seconds: float
    direction: Array  # (2,), across the upright frame

    @classmethod
    def down_the_sensor(cls, seconds: float, orientation: Orientation) -> "Readout":
        return cls(seconds, orientation.upright_vectors(np.array([0.0, 1.0])))

    @classmethod
    def given(cls, milliseconds: Literal["auto"] | float, orientation: Orientation) -> "Readout | None":
        return None if milliseconds == "auto" else cls.down_the_sensor(milliseconds / 1000, orientation)


def second_differences(values: Array) -> Array:
    """At each frame; zero at the first and last."""
    differences = np.zeros_like(values)
    differences[1:-1] = np.diff(values, 2, axis=0)
    return differences


def find_readout(
    motions: dict[int, Motion], rates: Array, period: float, lens_at: Callable[[float], Lens]
) -> Readout | None:
    """From the liveliest of some numbered frames, given the camera's `rates` at every frame. It is None unless they
    agree, since a wrong readout is worse than none. Footage that was turned upright rolls sideways, so both ways are
    tried."""
    jerks = second_differences(rates)
    usable = [index for index, motion in motions.items() if index > 1 and len(motion.places) >= _FEWEST_POINTS]
    lively = sorted(usable, key=lambda index: -np.linalg.norm(jerks[index - 1]))[:_MOST_FRAMES]
    if len(lively) < _FEWEST_FRAMES:
        return None
    shears = [_shear(motions[index], jerks[index - 1], lens_at(motions[index].time)) for index in lively]
    estimates, weights = np.stack(shears, axis=1)

    found = [_agreed(estimates[:, axis], weights[:, axis]) for axis in range(2)]
    axis = int(found[1][1] * 2 >= found[0][1])
    seconds, significance, _ = found[axis]
    if all(abs(seconds) + _SIGNIFICANT * error < _NEGLIGIBLE * period for seconds, _, error in found):
        return Readout(0, np.eye(2)[1])  # the camera has corrected its own shutter, whatever a log or a profile states
    if significance < _SIGNIFICANT or abs(seconds) > 1.3 * period:
        return None
    return Readout(float(np.clip(seconds, -period, period)), np.eye(2)[axis])


def _shear(motion: Motion, jerk: Array, lens: Lens) -> tuple[Array, Array]:
    """One frame's readout across and down, and the weight of each."""
    places, accelerations = motion.places, motion.accelerations
    rays = lens.rays(to_pixels(places, lens.size))
    shears = [places[:, axis, None] / 2 * np.cross(rays, jerk) for axis in range(2)]
    design = np.concatenate([np.stack(shears, axis=-1), _turning(rays)], axis=-1)  # (points, 3, 5)
    misses = accelerations
    for _ in range(3):
        weighted = (design * robust_weights(misses)[:, None, None]).reshape(-1, 5).T
        covariance = np.linalg.inv(weighted @ design.reshape(-1, 5) + 1e-12 * np.eye(5))
        fitted = covariance @ weighted @ accelerations.ravel()
        misses = accelerations - design @ fitted
    noise = np.median(np.linalg.norm(misses, axis=1)) + _LEAST_NOISE
    return fitted[:2], 1 / np.sqrt(np.abs(covariance.diagonal()[:2])) / noise


def _turning(rays: Rays) -> Array:
    """How each ray moves (points, 3, 3) for a turn about each axis."""
    return np.cross(np.eye(3), rays[:, None]).swapaxes(1, 2)


def _agreed(estimates: Array, weights: Array) -> tuple[float, float, float]:
    """Their weighted median, its size in standard errors, and its standard error."""
    weights = np.minimum(weights, np.percentile(weights, 75))  # a few wild frames must not outvote the rest
    middle = float(np.quantile(estimates, 0.5, weights=weights, method="inverted_cdf"))
    spread = float(np.quantile(np.abs(estimates - middle), 0.5, weights=weights, method="inverted_cdf"))
    count = weights.sum() ** 2 / np.square(weights).sum()
    error = float(1.9 * spread / np.sqrt(count)) + 1e-9
    return middle, abs(middle) / error, error
