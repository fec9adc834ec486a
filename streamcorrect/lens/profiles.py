"""Gyroflow's lens profiles."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.polynomial.polynomial import polyvander
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from streamcorrect.arrays import Size
from streamcorrect.errors import LensError
from streamcorrect.lens.model import Lens, frame_centre, same_aspect
from streamcorrect.lens.opencv import check_camera_matrix, check_folds, checked_xi, standard_projection
from streamcorrect.lens.projections import (
    AnglePolynomial,
    Division,
    Fisheye,
    Polynomial,
    Projection,
    RadialTangential,
    Rectilinear,
)
from streamcorrect.lens.readout import StatedReadout, stated_readout
from streamcorrect.lens.stretch import STRETCHES, Stretch
from streamcorrect.text import open_text

LARGEST_PROFILE = 4 << 20  # bytes
PROFILE_VERSION = 1  # of the profiles that we write

_Side = Annotated[int, Field(ge=2, le=1 << 16)]
_Factor = Annotated[float, Field(ge=0, le=100)]  # 0 means unset, as in Gyroflow
_Number = Annotated[FiniteFloat, Field(ge=-1e15, le=1e15)]
_Row = tuple[_Number, _Number, _Number]


class _Dimension(BaseModel):
    w: _Side
    h: _Side


class _Parameters(BaseModel):
    camera_matrix: tuple[_Row, _Row, _Row]
    distortion_coeffs: list[_Number] | None = None


class _Setting(BaseModel):
    width: _Side | None = None
    height: _Side | None = None
    crop: _Factor | None = None
    digital_lens: str | None = None
    identifier: str | None = None
    distortion_coeffs: list[_Number] | None = None
    input_horizontal_stretch: _Factor | None = None
    input_vertical_stretch: _Factor | None = None


class _File(_Setting):
    calib_dimension: _Dimension
    fisheye_params: _Parameters
    distortion_model: str | None = None
    asymmetrical: bool | None = None
    official: bool | None = None
    compatible_settings: list[_Setting] | None = None
    # A mistake in these three does not spoil the lens.
    frame_readout_time: Any = None
    frame_readout_direction: Any = None
    global_shutter: Any = None
    streamcorrect_version: int | None = None


@dataclass(frozen=True)
class Variant:
    """The profile's lens in one of the camera's settings."""

    lens: Lens
    identifier: str = ""
    cropped: bool = False
    squeeze: float = 1  # how much wider than its frames an anamorphic lens was calibrated


@dataclass(frozen=True)
class Profile:
    name: str
    official: bool
    variants: tuple[Variant, ...]
    readout: StatedReadout | None = None  # in the setting that was calibrated, so only a first guess for the others

    def lens_for(self, size: Size, pixel_aspect: float = 1, stabilisation: str = "") -> Lens:
        """Choose the variant for frames of this shape. `stabilisation`, where known, is the end of its identifier."""
        for variant in sorted(
            self.variants, key=lambda v: (not (stabilisation and v.identifier.endswith(stabilisation)), v.cropped)
        ):
            lens = variant.lens
            if variant.squeeze != 1 and same_aspect(size[0] * variant.squeeze / size[1], lens.size[0] / lens.size[1]):
                return lens.scaled(size)
            if fitted := lens.fitted(size, pixel_aspect):
                return fitted
        width, height = self.variants[0].lens.size
        raise LensError(
            f"{self.name} is for {width}x{height} frames, and would stretch these {size[0]}x{size[1]} ones; "
            "use a profile of the same shape"
        )


def read_lens_file(path: Path) -> str:
    try:
        with open_text(path) as file:
            content = file.read(LARGEST_PROFILE + 1)
    except (OSError, UnicodeError) as error:
        raise LensError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if len(content) > LARGEST_PROFILE:
        raise LensError(f"{path} cannot be used: it is over {LARGEST_PROFILE >> 20} MiB")
    return content


def load_profile(path: Path) -> Profile:
    content = read_lens_file(path)
    try:
        return _profile(path.name, _File.model_validate(json.loads(content, object_hook=_lower_case_keys)))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the file"
        raise LensError(f"{path} is not a Gyroflow lens profile: {place}: {problem['msg'].lower()}") from error
    except LensError as error:
        raise LensError(f"{path} cannot be used: {error}") from error
    except (ValueError, RecursionError) as error:
        raise LensError(f"{path} is not JSON: {error}") from error


def _lower_case_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in table.items()}


def _profile(name: str, file: _File) -> Profile:
    if (file.streamcorrect_version or 0) > PROFILE_VERSION:
        raise LensError("a newer streamcorrect wrote it")
    settings = (
        file.model_copy(update=setting.model_dump(exclude_none=True)) for setting in file.compatible_settings or []
    )
    variants = [_variant(file)]
    for setting in settings:
        try:
            variants.append(_variant(setting))
        except LensError:
            continue  # one unusable setting does not spoil the others
    is_stated = isinstance(file.frame_readout_time, int | float) and not file.global_shutter
    milliseconds = file.frame_readout_time if is_stated else 0
    readout = stated_readout(milliseconds, str(file.frame_readout_direction or ""))
    return Profile(name, bool(file.official), tuple(dict.fromkeys(variants)), readout)


def _variant(file: _File) -> Variant:
    (fx, _, cx), (_, fy, cy), _ = file.fisheye_params.camera_matrix
    if fx < 0 and fy < 0:  # some calibrations converge on the picture turned half round, which is the same lens
        fx, fy = -fx, -fy
    calibrated = (file.calib_dimension.w, file.calib_dimension.h)
    centre = (cx, cy) if file.asymmetrical else frame_centre(calibrated)
    check_camera_matrix((fx, fy), centre, calibrated)
    stretch = STRETCHES.get((file.digital_lens or "").lower())
    if file.digital_lens and not stretch:
        raise LensError(f"its digital lens, {file.digital_lens}, is not supported")
    projection = _projection(file.distortion_model, file.distortion_coeffs or file.fisheye_params.distortion_coeffs)
    lens = Lens(calibrated, (fx, fy), centre, projection)

    size, widening = (file.width or calibrated[0], file.height or calibrated[1]), stretch.widening if stretch else 1
    if not (resized := lens.fitted(size)):
        # A stretched mode spreads the sensor's whole width over the frame; any other shape is a crop of the sensor.
        zoom = size[0] / widening / calibrated[0] if stretch else 1
        resized = lens.cropped(size).zoomed(zoom)
    lens = replace(resized, focal=(resized.focal[0] * widening, resized.focal[1]), stretch=stretch)
    lens = lens.zoomed(1 / (file.crop or 1))
    check_folds(lens)
    squeeze = (file.input_horizontal_stretch or 1) / (file.input_vertical_stretch or 1)
    return Variant(lens, file.identifier or "", bool(file.crop), squeeze)


def _projection(model: str | None, coefficients: list[float] | None) -> Projection:
    if coefficients is None:
        raise LensError("it has no distortion_coeffs")
    k = tuple(coefficients)
    match (model or "opencv_fisheye").lower():
        case "opencv_fisheye" | "opencv_standard" | "division" | "polynomial" if not any(k):
            return Rectilinear()
        case "opencv_fisheye" if not any(k[4:]):
            return Fisheye(k[:4])
        case "opencv_standard":
            return standard_projection(k)
        case "division":
            return Division(k)
        case "polynomial":
            return Polynomial(k)
        case "insta360" if len(k) >= 6 and not any(k[6:]):
            return RadialTangential(k[:3], (k[3], k[4]), checked_xi(k[5]))
        case "gopro" if 2 <= len(k) <= 16 and k[0] == 0 and k[1] > 0.01:
            # These are the camera's POLY. The profile's radius is k₁ times the polynomial's.
            return AnglePolynomial(tuple(value / k[1] ** power for power, value in enumerate(k[1:], 1)))
    raise LensError(f"its distortion model, {model or 'opencv_fisheye'} with {len(k)} coefficients, is not supported")


def profile_json(lens: Lens, name: str) -> str:
    """Write the lens as a profile that Gyroflow loads too. That needs it refitted to OpenCV's fisheye model."""
    digital = lens.stretch and _digital_lens(lens.stretch)
    fx, fy = lens.focal[0] / (lens.stretch.widening if lens.stretch else 1), lens.focal[1]
    gain, k = 1.0, [0.0] * 4
    if not isinstance(lens.projection, Rectilinear):
        corner = float(lens.projection.angle(math.hypot(*np.divide(lens.size, lens.focal) / 2)))
        angles = np.linspace(0, min(corner, lens.widest_angle, math.pi / 2), 200)
        fit = np.linalg.lstsq(polyvander(angles**2, 4) * angles[:, None], lens.projection.radius(angles))[0]
        # All zeros would mean a pinhole, not an equidistant fisheye.
        gain, k = float(fit[0]), [round(float(value / fit[0]), 10) or 1e-10 for value in fit[1:]]
    dimension = {"w": lens.size[0], "h": lens.size[1]}
    matrix = [[fx * gain, 0.0, lens.centre[0]], [0.0, fy * gain, lens.centre[1]], [0.0, 0.0, 1.0]]
    profile = {
        "name": name,
        "calibrated_by": "streamcorrect",
        "calibrator_version": "streamcorrect",
        "streamcorrect_version": PROFILE_VERSION,
        "calib_dimension": dimension,
        "orig_dimension": dimension,
        "input_horizontal_stretch": 1.0,
        "input_vertical_stretch": 1.0,
        "asymmetrical": not np.allclose(lens.centre, frame_centre(lens.size)),
        "digital_lens": digital,
        "fisheye_params": {"RMS_error": 0.0, "camera_matrix": matrix, "distortion_coeffs": k},
    }
    return json.dumps(profile, indent=2) + "\n"


def _digital_lens(stretch: Stretch) -> str:
    """Gyroflow's name for the stretch that is nearest to this one."""
    alike = [name for name, known in STRETCHES.items() if math.isclose(known.widening, stretch.widening, rel_tol=0.01)]
    if not alike:
        raise LensError("a profile cannot describe this lens's stretch")
    probe = np.array([0.25, 0.25])
    return min(alike, key=lambda name: np.abs(STRETCHES[name].undo(probe) - stretch.undo(probe)).max())
