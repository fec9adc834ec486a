"""The weight of a range's own plan through time, which eases in and out at its edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from streamcorrect.lens.footage import ROUNDING

_HALF_EASE = 0.25  # seconds on either side of an edge


@dataclass(frozen=True)
class Edge:
    time: float
    half_ease: float  # seconds; 0 for a sharp edge

    def passed(self, time: float) -> float:
        """Return how much of the change has been made by then, from 0 to 1."""
        if not self.half_ease:
            return float(time + ROUNDING >= self.time)
        share = min(max((time - self.time) / self.half_ease / 2 + 0.5, 0), 1)
        return share * share * (3 - 2 * share)


@dataclass(frozen=True)
class Window:
    opening: Edge
    closing: Edge

    @classmethod
    def of(cls, start: float, end: float, cuts: Sequence[float], span: tuple[float, float]) -> "Window":
        """Make a range's window. An edge near a cut snaps onto it and is sharp. An edge at either end of the clip's
        `span` is sharp too."""
        half_ease = min(_HALF_EASE, (end - start) / 2)

        def edge(time: float) -> Edge:
            if not span[0] + ROUNDING < time < span[1] - ROUNDING:
                return Edge(time, 0)
            nearest = min(cuts, key=lambda cut: abs(cut - time), default=inf)
            return Edge(nearest, 0) if abs(nearest - time) < half_ease else Edge(time, half_ease)

        return cls(edge(start), edge(end))

    @property
    def span(self) -> tuple[float, float]:
        """The first and last times at which the range has any weight."""
        return self.opening.time - self.opening.half_ease, self.closing.time + self.closing.half_ease

    def weight(self, time: float) -> float:
        return min(self.opening.passed(time), 1 - self.closing.passed(time))
