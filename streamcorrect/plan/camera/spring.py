"""Easing toward a target whose future is unknown."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array


@dataclass
class Spring:
    """Critically damped, and exact for any step."""

    value: Array
    velocity: Array | float = 0.0

    def toward(self, target: Array | float, frequency: float, step: float) -> Array:
        """`frequency` is its natural one, in radians a second."""
        offset, decay = self.value - target, np.exp(-frequency * step)
        lead = (self.velocity + frequency * offset) * step
        self.value = target + (offset + lead) * decay
        self.velocity = (self.velocity - frequency * lead) * decay
        return self.value
