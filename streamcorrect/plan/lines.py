"""The lines that a mesh must keep straight, and how much each counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from streamcorrect.analysis.lines import NO_LINES, WIDEST_OFFSET, merge
from streamcorrect.arrays import Array, Rays, Units
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.model import Lens
from streamcorrect.views.curves import curves_of
from streamcorrect.views.view import through_plane

_MOST_POOLED = 60  # of each observation's lines, the longest
_ROW_GAP = 0.08  # of the diagonal
_SAME_LINE = 0.004  # radians from one line's ends to another's plane


@dataclass(frozen=True, eq=False)
class Lines:
    ends: Rays  # (n, 2, 3)
    staying: Array  # for each line, the share of the other observations that found it in the same place
    observations: int

    @classmethod
    def of(cls, line_sets: Sequence[Units], lens: Lens, rows: bool = False) -> "Lines":
        """`line_sets` are as observations hold them, and `lens` is upright. With `rows`, pieces far apart are joined
        too, or a warp of the whole picture would arch a row of windows."""
        ends = [lens.rays(to_pixels(lines, lens.size)) for lines in line_sets or [NO_LINES]]
        ends = [_joined_into_rows(rays, lens) for rays in ends] if rows else ends
        ends = [rays[:_MOST_POOLED] for rays in ends] if len(ends) > 1 else ends
        every = np.concatenate(ends)
        if len(ends) == 1:
            return cls(every, np.ones(len(every)), 1)
        sightings = np.sum([_found_among(every, others) for others in ends], axis=0)
        return cls(every, (sightings - 1).clip(0) / (len(ends) - 1), len(ends))

    def curves(self, units_of: Callable[[Rays], Units], passing: float = 1) -> tuple[Units, Array]:
        """The lines as they show in some view, and each one's share of the full weight.

        A line that stays in place has the full weight. One that a moving camera swept past has only the share
        `passing`, since more would make the scene ripple as it slides through the mesh.
        """
        curves, shown = curves_of(self.ends, units_of)
        return curves, np.maximum(self.staying[shown] ** 4, passing) / self.observations


def _joined_into_rows(ends: Rays, lens: Lens) -> Rays:
    pieces = ends[..., :2] / np.maximum(ends[..., 2:], 0.05)
    diagonal = 2 * np.tan(np.radians(min(lens.field_of_view()[2], 125)) / 2)
    rays = through_plane(merge(pieces, _ROW_GAP * diagonal, WIDEST_OFFSET * diagonal))
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def _found_among(lines: Rays, others: Rays) -> Array:
    """Whether each line's middle and ends lie along one of the others."""
    normals = np.cross(others[:, 0], others[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    collinear = (np.abs(lines @ normals.T) < _SAME_LINE).all(axis=1)
    half_lengths = [np.linalg.norm(rays[:, 1] - rays[:, 0], axis=1) / 2 for rays in (lines, others)]
    apart = np.linalg.norm(lines.mean(axis=1)[:, None] - others.mean(axis=1), axis=-1)
    return (collinear & (apart < half_lengths[0][:, None] + half_lengths[1])).any(axis=1)
