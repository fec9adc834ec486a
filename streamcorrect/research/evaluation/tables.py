"""Tables and picture sheets."""

import math

import cv2
import numpy as np

from streamcorrect.arrays import Array

Row = dict[str, str | float]

_TILE = (480, 270)


def markdown(rows: list[Row]) -> str:
    def cell(value: str | float) -> str:
        return value if isinstance(value, str) else "–" if math.isnan(value) else f"{value:.2f}"

    lines = [list(rows[0]), ["---"] * len(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def sheet_row(pictures: list[Array]) -> Array:
    """RGB pictures side by side, all in the first one's shape."""
    height = min(round(_TILE[0] * pictures[0].shape[0] / pictures[0].shape[1]), 4 * _TILE[1])
    return np.hstack(
        [cv2.resize(np.ascontiguousarray(p), (_TILE[0], height), interpolation=cv2.INTER_AREA) for p in pictures]
    )
