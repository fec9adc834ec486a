"""A lens that a program hands over as a value, where the command line would name one."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from streamcorrect.arrays import Size
from streamcorrect.errors import LensError, SettingsError
from streamcorrect.lens.calibrations import calibration_in
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.model import Lens

AnyLens: TypeAlias = str | PathLike[str] | Lens | LensChoice | Sequence[ArrayLike | None] | Mapping[str, Any]


def lens_setting(lens: AnyLens | None) -> dict[str, Any]:
    """The change to `Settings` that a name or a path makes."""
    return {"lens": lens} if isinstance(lens, str | PathLike) else {}


def given_lens(lens: AnyLens | None, frame_size: Callable[[], Size]) -> LensChoice | None:
    """None for a name or a path. The frames' size is asked for only if a calibration states none."""
    if lens is None or lens_setting(lens):
        return None
    if isinstance(lens, LensChoice):
        return lens
    return LensChoice(lens if isinstance(lens, Lens) else _calibrated(lens, frame_size), "given", "as given")


def _calibrated(lens: object, frame_size: Callable[[], Size]) -> Lens:
    if isinstance(lens, tuple | list) and len(lens) == 2:
        lens = {"camera_matrix": lens[0], "distortion_coefficients": [] if lens[1] is None else lens[1]}
    if not isinstance(lens, Mapping):
        raise SettingsError(
            "lens is a name, a path, a Lens, what find_lens returned, OpenCV's (camera_matrix, coefficients) or a "
            f"dict of a calibration, and not this {type(lens).__name__}"
        )
    try:
        calibration = calibration_in(_plain(lens))
        return calibration.lens(calibration.size or frame_size())
    except LensError as error:
        raise LensError(f"the given lens cannot be used: {error}") from error


def _plain(value: Any) -> Any:
    """As a JSON file would hold it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return np.asarray(value).tolist()
