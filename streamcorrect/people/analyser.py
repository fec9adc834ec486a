"""What the teacher and the student have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from streamcorrect.arrays import Array, Size

Detector = Callable[[Array], Array]  # an RGB picture to a mask of any size, 1 on people


@dataclass(frozen=True)
class Finding:
    """One look at an upright view."""

    flow: Array  # forward, in view units; all zero with nobody there
    mask: Array  # 0..1, of any size
    lines: Array  # (n, 2, 2), in view units
    confidence: Array  # 0..1, of any size
    sureness: float = 1  # that the people are people


class Analyser(Protocol):
    size: Size  # of the view that it wants
    looks: float  # how many a second it takes of video by default

    def __call__(self, view: Array) -> Finding: ...
