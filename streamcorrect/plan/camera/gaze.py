"""Following as a camera operator does: at rest while the subject is, and easing off when they go."""

from collections.abc import Sequence

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.banded import Linear, PathProblem
from streamcorrect.plan.camera.spring import Spring
from streamcorrect.plan.camera.subject import Sighting
from streamcorrect.telemetry.gyro.log import resampled

# Costs, against the square of the distance from the subject.
_ACCELERATION, _VELOCITY, _STRAYING, _BOUND = 1.5, 0.6, 40.0, 1e4
_EAGERNESS = 4.5  # radians a second


def gaze_path(times: Array, steps: Array, sightings: Sequence[Sighting]) -> Array:
    """A gaze for each frame. Its speed costs its absolute value, which is what makes it stop dead."""
    table = np.array([(each.time, *each.gaze, *each.slack, *each.bounds[0], *each.bounds[1]) for each in sightings])
    columns = resampled(times, table[:, 0], table[:, 1:]).reshape(-1, 4, 2)
    return np.column_stack([_along_one_axis(steps, *columns[:, :, axis].T) for axis in range(2)])


def _along_one_axis(steps: Array, wanted: Array, slack: Array, least: Array, most: Array) -> Array:
    if np.ptp(wanted) < 1e-3:
        return np.full(len(wanted), wanted.mean())
    problem, still = PathProblem(steps, 1), np.zeros((len(steps), 1))
    problem.add_square(problem.position(-wanted[:, None]), 1)
    problem.add_square(problem.derivative(2, still), _ACCELERATION)
    problem.add_absolute(problem.derivative(1, still), _VELOCITY, _VELOCITY)
    spare = np.column_stack([slack - wanted, slack + wanted, -least, most])
    limits = Linear(np.broadcast_to([[1.0], [-1], [1], [-1]], (len(wanted), 4, 1)), spare)
    problem.add_absolute(limits, np.array([_STRAYING, _STRAYING, _BOUND, _BOUND]), 0)
    return problem.solved()[:, 0].clip(least, most)


class CausalGaze:
    """The same with no sight of the future. It sets off once the subject has strayed, and then aims a little ahead."""

    def __init__(self) -> None:
        self._spring: Spring | None = None
        self._wanted, self._has_subject = np.zeros(2), False

    def see(self, sighting: Sighting) -> None:
        strayed = np.abs(sighting.gaze - self._wanted) > sighting.slack
        is_moving = np.abs(self._spring.velocity if self._spring else 0) > sighting.slack / 2
        lead = (sighting.gaze - self._wanted).clip(-sighting.slack, sighting.slack) * (strayed & is_moving)
        wanted = np.where(strayed | is_moving | (not self._has_subject), sighting.gaze + lead, self._wanted)
        self._wanted, self._has_subject = wanted.clip(*sighting.bounds), True

    def let_go(self) -> None:
        self._wanted, self._has_subject = np.zeros(2), False

    def advance(self, step: float) -> Array:
        self._spring = self._spring or Spring(self._wanted)
        return self._spring.toward(self._wanted, _EAGERNESS, step)
