"""OpenCV's camera matrix and distortion coefficients, as a lens."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streamcorrect.arrays import Size
from streamcorrect.errors import LensError
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Fisheye, Projection, RadialTangential, Rectilinear

_FISHEYE_MODELS = {"fisheye", "equidistant", "equi", "kannala_brandt", "opencv_fisheye"}
_STANDARD_MODELS = {"standard", "plumb_bob", "rational_polynomial", "radtan", "radial_tangential", "none"}
_LARGEST_TANGENTIAL = 0.01
_LARGEST_SKEW = 0.005  # of the focal length; less is noise in the calibration
_LEAST_FISHEYE_K1 = -0.17  # an orthographic fisheye's, r = sin θ
_WIDEST_STANDARD = math.tan(math.radians(120 / 2))  # half-diagonal over focal length


def lens_from_opencv(
    matrix: ArrayLike, coefficients: ArrayLike | None, size: Size, model: str = "", xi: float = 0
) -> Lens:
    """The lens of frames of `size`, from what `cv2.calibrateCamera` or `cv2.fisheye.calibrate` returned.

    `model` is `standard`, `fisheye`, or a name that ROS gives them. Only four coefficients can need it.
    `xi` is that of `cv2.omnidir.calibrate`, whose coefficients are the standard model's.
    """
    try:
        camera = np.asarray(matrix, float).ravel()
        k = tuple(np.asarray([] if coefficients is None else coefficients, float).ravel().tolist())
    except (TypeError, ValueError):
        raise LensError("a camera matrix and distortion coefficients are arrays of numbers") from None
    if len(camera) != 9 or not np.isfinite([*camera, *k]).all():
        raise LensError("a camera matrix is 3x3, and it and the distortion coefficients are finite")
    if camera[6:8].any() and not camera[[2, 5]].any():
        camera = camera.reshape(3, 3).T.ravel()  # as MATLAB writes it
    fx, skew, cx, _, fy, cy = camera[:6].tolist()
    check_camera_matrix((fx, fy), (cx, cy), size)
    if abs(skew) > _LARGEST_SKEW * fx:
        raise LensError(f"its camera matrix has a skew of {skew:g}, which is not supported")
    model = model.strip().lower().replace("-", "_") or ("standard" if xi else "")
    model = model or _likely_model(k, math.hypot(size[0] / fx, size[1] / fy) / 2)
    lens = Lens(size, (fx, fy), (cx, cy), _unified_projection(model, k, xi) if xi else _projection(model, k))
    check_folds(lens)
    return lens


def standard_projection(coefficients: tuple[float, ...]) -> Projection:
    """Build the model from OpenCV's order: k₁, k₂, p₁, p₂, k₃, and the rational model's k₄, k₅, k₆."""
    if any(coefficients[8:]):
        raise LensError("its thin-prism and tilt coefficients, those after the eighth, are not supported")
    k1, k2, p1, p2, *higher = (*coefficients, 0, 0, 0, 0)[:8]
    return RadialTangential((k1, k2, *higher), (p1, p2)) if any(coefficients) else Rectilinear()


def checked_xi(xi: float) -> float:
    """The mirror parameter of Mei's unified model."""
    if not 0 <= xi <= 20:
        raise LensError(f"its xi, {xi:g}, is impossible")
    return xi


def check_camera_matrix(focal: tuple[float, float], centre: tuple[float, float], size: Size) -> None:
    if not all(0.02 * max(size) < length < 1000 * max(size) for length in focal):
        raise LensError(f"its focal length, {focal[0]:g} by {focal[1]:g} pixels, is impossible")
    if not (0 < centre[0] < size[0] and 0 < centre[1] < size[1]):
        raise LensError(f"its optical centre is outside the {size[0]}x{size[1]} frame")


def check_folds(lens: Lens) -> None:
    """Refuse a lens that folds early. A fold near the corner, or beyond the widest crop, only narrows the view."""
    projection = lens.projection
    sound = float(projection.radius(projection.limit)) / math.hypot(*np.divide(lens.size, lens.focal) / 2)
    if sound < 0.75 and projection.limit < math.radians(70):
        raise LensError(f"its distortion folds back {sound:.0%} of the way to the frame's corner")


def _projection(model: str, k: tuple[float, ...]) -> Projection:
    if model in _FISHEYE_MODELS and not any(k[4:]):
        return Fisheye(k[:4])
    if model in _STANDARD_MODELS and len(k) in (0, 4, 5, 8, 12, 14):
        return standard_projection(k)
    raise LensError(f"its distortion model, {model} with {len(k)} coefficients, is not supported")


def _unified_projection(model: str, k: tuple[float, ...], xi: float) -> Projection:
    if model not in _STANDARD_MODELS or len(k) not in (0, 4, 5):
        raise LensError(f"its xi is not supported with the distortion model {model} and {len(k)} coefficients")
    k1, k2, p1, p2, k3 = (*k, 0, 0, 0, 0, 0)[:5]
    return RadialTangential((k1, k2, k3), (p1, p2), checked_xi(xi))


def _likely_model(k: tuple[float, ...], half_diagonal: float) -> str:
    """Both models can have four coefficients, but real lenses mostly give them values that the other cannot have."""
    if len(k) != 4 or not any(k):
        return "standard"
    if max(abs(k[2]), abs(k[3])) > _LARGEST_TANGENTIAL:
        return "fisheye"
    if k[0] < _LEAST_FISHEYE_K1:
        return "standard"
    if half_diagonal > _WIDEST_STANDARD:
        return "fisheye"
    raise LensError(
        "its four distortion coefficients suit both OpenCV's standard model and its fisheye one; add a fifth, 0, for "
        "the standard model, or give the distortion_model as fisheye"
    )
