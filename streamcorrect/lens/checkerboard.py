"""Calibration from pictures of a checkerboard."""

import re
from collections.abc import Iterable

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.errors import LensError, SettingsError
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import Fisheye

_FEWEST_VIEWS = 4
_SEARCH_SIDE = 1280
_NEW_VIEW = 0.02  # how far the board must have moved, as a share of the diagonal
_WORST_ERROR = 0.002
_FIRST_FOCALS = (0.8, 1.3, 0.55, 2.5)  # half-diagonals; OpenCV's fisheye fit needs a start near the answer


def parse_board(text: str) -> Size:
    found = re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)
    if not found or not all(3 <= int(side) <= 99 for side in found.groups()):
        raise SettingsError(f"'{text}' is no board; give its inner corners across and down, such as 8x6")
    return int(found[1]), int(found[2])


def calibrate(greys: Iterable[Array], board: Size, size: Size) -> LensChoice:
    diagonal, views = float(np.hypot(*size)), list[Array]()
    for grey in greys:
        corners = _corners(grey, board)
        if corners is not None and all(np.abs(corners - view).max() > _NEW_VIEW * diagonal for view in views):
            views.append(corners)
    if len(views) < _FEWEST_VIEWS:
        raise LensError(
            f"a board of {board[0]}x{board[1]} inner corners was found in {len(views)} different views, and "
            f"{_FEWEST_VIEWS} are needed"
        )
    fits = [fit for focal in _FIRST_FOCALS if (fit := _fit(views, board, size, focal * diagonal / 2))]
    error, lens = min(fits, key=lambda fit: fit[0], default=(np.inf, None))
    if lens is None or error > _WORST_ERROR * diagonal:
        raise LensError("no lens fits these views; use a flat board, tilted different ways, with stabilisation off")
    return LensChoice(lens, "checkerboard", f"calibrated from {len(views)} views of the board, to {error:.2f} px RMS")


def _corners(grey: Array, board: Size) -> Array | None:
    scale = min(1, _SEARCH_SIDE / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found, corners = cv2.findChessboardCornersSB(small, board)
    if not found:
        return None
    corners = ((corners.reshape(-1, 1, 2) + 0.5) / scale - 0.5).astype(np.float32)
    reach = max(2, int(np.linalg.norm(np.diff(corners, axis=0), axis=-1).min() / 4))
    criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01)
    return cv2.cornerSubPix(grey, corners, (reach, reach), (-1, -1), criteria).reshape(1, -1, 2).astype(float)


def _fit(views: list[Array], board: Size, size: Size, focal: float) -> tuple[float, Lens] | None:
    squares = np.array([[(x, y, 0) for y in range(board[1]) for x in range(board[0])]], float)
    matrix = np.array([[focal, 0, frame_centre(size)[0]], [0, focal, frame_centre(size)[1]], [0, 0, 1]])
    names = cv2.fisheye if hasattr(cv2.fisheye, "CALIB_FIX_SKEW") else cv2  # OpenCV 5 moved them
    flags = sum(getattr(names, f"CALIB_{name}") for name in ("USE_INTRINSIC_GUESS", "RECOMPUTE_EXTRINSIC", "FIX_SKEW"))
    try:
        error, matrix, k, *_ = cv2.fisheye.calibrate(
            [squares] * len(views), views, size, matrix, np.zeros(4), flags=flags
        )
    except cv2.error:
        return None
    lens = Lens(size, (matrix[0, 0], matrix[1, 1]), (matrix[0, 2], matrix[1, 2]), Fisheye(tuple(k.ravel().tolist())))
    return (float(error), lens) if np.isfinite(error) and min(lens.focal) > 0 else None
