"""How a stored picture is turned to be seen upright."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from streamcorrect.arrays import Array

_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True)
class Orientation:
    """The steps that make a stored picture upright: transpose first, and then mirror."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def from_exif(cls, code: object) -> "Orientation":
        return cls(code in (5, 6, 7, 8), code in (2, 3, 6, 7), code in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, matrix: Sequence[int]) -> "Orientation":
        """FFmpeg's matrix shows the stored (x, y) at (a·x + c·y, b·x + d·y)."""
        a, b, _, c, d = matrix[:5]
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    @classmethod
    def from_rotation(cls, degrees: float) -> "Orientation":
        """The orientation of a frame that is turned so far anticlockwise to be shown."""
        return cls.from_exif((1, 8, 3, 6)[round(degrees / 90) % 4])

    @property
    def steps(self) -> tuple[bool, bool, bool]:
        return self.transpose, self.mirror_x, self.mirror_y

    def pair(self, xy: tuple[_Number, _Number]) -> tuple[_Number, _Number]:
        """Convert a width and height between the stored and the upright picture, either way."""
        return (xy[1], xy[0]) if self.transpose else xy

    def upright(self, stored: Array) -> Array:
        return self._mirrored(stored.swapaxes(0, 1) if self.transpose else stored)

    def stored(self, upright: Array) -> Array:
        unmirrored = self._mirrored(upright)
        return unmirrored.swapaxes(0, 1) if self.transpose else unmirrored

    def stored_flow(self, upright: Array) -> Array:
        """Convert a field of vectors to the stored orientation. The vectors turn with the picture."""
        return self.stored(self.stored_vectors(upright))

    def upright_flow(self, stored: Array) -> Array:
        return self.upright(self.upright_vectors(stored))

    def upright_vectors(self, stored: Array) -> Array:
        """Turn vectors (..., 2) or rays (..., 3) upright."""
        return stored @ self._matrix(stored.shape[-1]).T

    def stored_vectors(self, upright: Array) -> Array:
        return upright @ self._matrix(upright.shape[-1])

    def _matrix(self, dimensions: int) -> Array:
        mirrors = np.diag([-1 if self.mirror_x else 1, -1 if self.mirror_y else 1, 1])
        return mirrors[:dimensions, ([1, 0, 2] if self.transpose else [0, 1, 2])[:dimensions]]

    def _mirrored(self, picture: Array) -> Array:
        return picture[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]
