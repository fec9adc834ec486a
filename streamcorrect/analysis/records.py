"""What is kept of a frame once it has been observed. Positions are in the upright frame, whatever the framing."""

from dataclasses import dataclass

from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.vertical import Down
from streamcorrect.arrays import Mask, Units


@dataclass(frozen=True)
class Cut:
    time: float


@dataclass(frozen=True, eq=False)
class Observation:
    """What was found in one frame. Whatever was not looked for is None."""

    time: float
    camera_speed: float  # since the previous observation, in pixels of a 1080p frame a second
    people: Mask | None = None
    lines: Units | None = None  # the two ends of each line (n, 2, 2)
    down: Down | None = None
    burnt_in: Units | None = None  # the corners (n, 2, 2) of each date, speed or caption that the camera drew


Record = Cut | Observation | Motion
