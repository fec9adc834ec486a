"""Following as a camera operator does: at rest while the subject is, and easing off when they go."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.pace import steps_of
from streamcorrect.arrays import Array
from streamcorrect.geometry.banded import PathProblem
from streamcorrect.plan.camera.spring import Spring
from streamcorrect.plan.camera.subject import Sighting
from streamcorrect.telemetry.gyro.log import resampled

# Weights, against the 1 of a pull toward the subject.
_GENTLE, _REST, _KEPT_IN = 1.5, 0.6, 1500.0
_CREEP = 1e-5  # radians a second
_ROUNDS = 6
_EAGERNESS = 4.5  # radians a second


def gaze_path(times: Array, sightings: Sequence[Sighting]) -> Array:
    """Yaw and pitch (frames, 2). Its speed has an L1 cost, which is what makes it stop dead."""
    if not sightings:
        return np.zeros((len(times), 2))
    table = np.array([(sighting.time, *sighting.gaze, *sighting.slack) for sighting in sightings])
    wanted, slack = np.hsplit(resampled(times, table[:, 0], table[:, 1:]), 2)
    slopes = np.broadcast_to(np.vstack([np.eye(2), -np.eye(2)]), (len(times), 4, 2))
    margins = np.hstack([slack - wanted, slack + wanted])
    still, speeds = np.zeros((len(times) - 1, 2)), np.full((len(times) - 1, 2), 0.1)
    for _ in range(_ROUNDS):
        problem = PathProblem(steps_of(times), 2)
        problem.near(-wanted, np.ones(2))
        problem.gentle(still, np.full(2, _GENTLE))
        problem.slow(still, _REST / (2 * speeds + _CREEP))
        path = problem.solved_within(slopes, margins, np.full(4, _KEPT_IN))
        speeds = np.abs(np.diff(path, axis=0)) / steps_of(times)[:, None]
    return path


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

    def advance(self, step: float) -> Rotation:
        self._spring = self._spring or Spring(self._wanted)
        return gaze_rotation(self._spring.toward(self._wanted, _EAGERNESS, step))


def gaze_rotation(gaze: Array) -> Rotation:
    return Rotation.from_euler("YX", gaze)
