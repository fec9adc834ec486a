"""What is kept of footage once it has been looked at. Places are in the upright frame, whatever the framing."""

from dataclasses import dataclass

from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.vertical import Down
from streamcorrect.arrays import Mask, Units
from streamcorrect.networks.student import StudentFlow


@dataclass(frozen=True)
class Cut:
    time: float


@dataclass(frozen=True, eq=False)
class Observation:
    time: float
    camera_speed: float  # since the one before, in pixels of a 1080p frame a second
    people: Mask | None = None  # None if they were not looked for
    lines: Units | None = None  # each one's two ends (n, 2, 2); None if they were not looked for
    flow: StudentFlow | None = None  # for the lens's own crop, from a student that reads it off the picture
    down: Down | None = None
    burnt_in: Units | None = None  # the corners (n, 2, 2) of each date, speed or caption that the camera drew


Record = Cut | Observation | Motion
