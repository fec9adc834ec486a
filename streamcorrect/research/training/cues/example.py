"""One training frame, with what is known of it."""

from dataclasses import dataclass

from streamcorrect.arrays import Array


@dataclass(frozen=True)
class Example:
    rgb: Array
    down: Array | None = None  # (rows, cols, 3), in each patch's own axes; zero where a patch shows nothing
    fov: float | None = None  # degrees across the diagonal
    is_calibrated: bool = False  # otherwise `down` gives only the roll, and `fov` is only typical of photos
    is_graphics: bool = False
    is_fisheye: bool | None = None  # known only for a round picture on black
