"""Calibration files from OpenCV, ROS and Kalibr, in YAML, JSON or XML."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from streamcorrect.arrays import Size
from streamcorrect.errors import LensError
from streamcorrect.lens.model import Lens
from streamcorrect.lens.opencv import lens_from_opencv
from streamcorrect.lens.profiles import Profile, Variant, load_profile, read_lens_file

SUFFIXES = (".json", ".yaml", ".yml", ".xml")

# Names as programs write them, in lower case and with only their letters.
_MATRIX = ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsics")
_COEFFICIENTS = ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "d", "dist", "distortion")
_SIZE = ("resolution", "imagesize", "cameraresolution", "size", "dim")
_SIDES = (("imagewidth", "width"), ("imageheight", "height"))
_NEAR_CENTRE = 0.1  # of the frame's side
# These keys may name the camera's make as well as its optics, so only the values that follow are heeded.
_MODEL_KEYS = ("cameramodel", "cameratype", "model", "modeltype", "lensmodel", "distortiontype", "projection", "type")
_FISHEYE = re.compile(r"(opencv|pinhole)?(fisheye|equi(distant)?)|kannalabrandt8?|kb4")
_UNIFIED = re.compile(r"omni(dir(ectional)?)?|mei|unified|ucm")
_UNSUPPORTED = re.compile(
    r"ds|doublesphere|eucm|extendedunified|fov|atan|ocam(calib)?|scaramuzza|ftheta|fisheye62\d?|division"
    r"|(simple)?radial(fisheye)?|thinprism\w*|inversebrownconrady|equirect\w*|equisolid|stereographic"
)
_UNSUPPORTED_KEYS = {
    "beta": "the extended unified model",
    "omega": "the field-of-view model",
    **dict.fromkeys(("ss", "pol", "invpol", "mappingcoefficients", "taylorcoefficient"), "Scaramuzza's model"),
    **dict.fromkeys(("taux", "tauy"), "the tilted-sensor model"),
}
_COMMA_DECIMAL = r"[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?"
_COMMA_DECIMALS = re.compile(rf"\s*{_COMMA_DECIMAL}(?:(?:\s*;\s*|,?\s+){_COMMA_DECIMAL})+\s*")

_COMMA_ADVICE = "; if they have decimal commas, write points"

Table = dict[str, Any]


@dataclass(frozen=True)
class Calibration:
    matrix: list[float]
    coefficients: list[float]
    model: str
    size: Size | None
    xi: float = 0

    def lens(self, frames: Size | None) -> Lens:
        """A calibration that states no size is taken to be for these `frames`, if its optical centre agrees."""
        centre = (self.matrix[2] or self.matrix[6], self.matrix[5] or self.matrix[7])
        size = self.size or frames or (round(2 * centre[0]), round(2 * centre[1]))
        if not self.size and any(
            abs(at - side / 2) > _NEAR_CENTRE * side for at, side in zip(centre, size, strict=True)
        ):
            raise LensError(
                f"it states no frame size, and its optical centre does not suit {size[0]}x{size[1]}; add image_width "
                "and image_height"
            )
        return lens_from_opencv(self.matrix, self.coefficients, size, self.model, self.xi)


def calibration_in(table: Table) -> Calibration:
    """Read a calibration from a table laid out as in a calibration file."""
    if not (cameras := _cameras_in(_plain_keys(table))):
        raise LensError("it has no camera_matrix")
    return _calibration(cameras)


def load_lens_file(path: Path, frames: Size | None = None) -> Profile:
    """Load a calibration or, if the file is none, a Gyroflow profile."""
    content = read_lens_file(path)
    claims_calibration = path.suffix.lower() in SUFFIXES[1:]
    try:
        if cameras := _cameras(content, claims_calibration):
            return Profile(path.name, False, (Variant(_calibration(cameras).lens(frames)),))
    except LensError as error:
        raise LensError(f"{path} cannot be used: {error}") from error
    if claims_calibration:
        raise LensError(f"{path} is no calibration from OpenCV or ROS: it has no camera_matrix")
    return load_profile(path)


def _cameras(content: str, strict: bool) -> list[Table]:
    try:
        table = _plain_keys(_parsed(content))
    except (ValueError, RecursionError, yaml.YAMLError, ElementTree.ParseError) as error:
        if strict:
            raise LensError(f"it is not YAML or XML: {' '.join(str(error).split())}") from error
        return []
    return [] if "fisheyeparams" in table else _cameras_in(table)


def _cameras_in(table: Table) -> list[Table]:
    """The tables that hold a camera matrix: the file's own, or those just inside it, as Kalibr's `cam0` is."""
    tables = [table] if _first(table, _MATRIX) else [table | _plain_keys(inner) for inner in table.values()]
    return [table for table in tables if _first(table, _MATRIX)]


def _parsed(text: str) -> Any:
    if text.lstrip().startswith("<"):
        return _xml_value(ElementTree.fromstring(text.strip()))
    text = re.sub(r"(?<=\[)[^][]*(?=])", lambda found: _with_decimal_points(found[0]), text.replace("\xa0", " "))
    if text.lstrip().startswith(("{", "[")):
        return json.loads(text)
    # OpenCV's first line is not YAML. The base loader builds nothing but text, whatever the tags say.
    lines = (line for line in text.splitlines() if not line.upper().startswith("%YAML"))
    return next(yaml.load_all("\n".join(lines), yaml.BaseLoader), None)


def _with_decimal_points(numbers: str) -> str:
    """Rewrite a list such as `-0,25, 0,06` or `-0,25; 0,06`, whose spacing tells its decimal commas from the others."""
    if not _COMMA_DECIMALS.fullmatch(numbers):
        return numbers
    return ", ".join(number.replace(",", ".") for number in re.findall(_COMMA_DECIMAL, numbers))


def _xml_value(element: ElementTree.Element) -> Any:
    return {child.tag: _xml_value(child) for child in element} if len(element) else (element.text or "").strip()


def _plain_keys(table: Any) -> Table:
    return {re.sub(r"[\W_]", "", key.lower()): value for key, value in table.items()} if isinstance(table, dict) else {}


def _first(table: Table, names: tuple[str, ...]) -> Any:
    return next((table[name] for name in names if name in table), None)


def _calibration(cameras: list[Table]) -> Calibration:
    if len(cameras) > 1:
        raise LensError(f"it describes {len(cameras)} cameras; keep only the one that filmed this")
    table = cameras[0]
    named = {re.sub(r"[\W_]", "", str(table[key]).lower()): table[key] for key in _MODEL_KEYS if key in table}
    _check_supported(table, named)
    matrix, xi = _numbers(table, _MATRIX), _xi(table)
    if any(map(_UNIFIED.fullmatch, named)) and xi is None:
        if len(matrix) != 5:
            raise LensError("it is for an omnidirectional camera, but has no xi")
        xi, *matrix = matrix  # as Kalibr writes it
    if len(matrix) == 4:
        fx, fy, cx, cy = matrix
        matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    if len(matrix) != 9:
        raise LensError(f"its camera matrix has {len(matrix)} numbers, not 9{_COMMA_ADVICE * (len(matrix) > 4)}")
    if _first(table, _COEFFICIENTS) is None:
        raise LensError("it has no distortion_coefficients")
    sides = _numbers(table, _SIZE) or [side for names in _SIDES for side in _numbers(table, names)]
    if sides and (len(sides) != 2 or not all(2 <= side <= 1 << 16 for side in sides)):
        raise LensError("its frame size is not a width and a height in pixels")
    coefficients = _numbers(table, _COEFFICIENTS)
    if max(map(abs, coefficients), default=0) > 1 and all(float(value).is_integer() for value in coefficients):
        raise LensError(f"its distortion coefficients are all whole numbers{_COMMA_ADVICE}")
    size = (round(sides[0]), round(sides[1])) if sides else None
    return Calibration(matrix, coefficients, _distortion_model(table, named), size, xi or 0)


def _check_supported(table: Table, named: dict[str, Any]) -> None:
    """Ignoring another model's parameters would give a wrong lens, with nothing to show it."""
    if model := next(filter(_UNSUPPORTED.fullmatch, named), None):
        raise LensError(f"its camera model, {named[model]}, is not supported")
    if key := next((key for key in _UNSUPPORTED_KEYS if key in table), None):
        raise LensError(f"its {key} belongs to {_UNSUPPORTED_KEYS[key]}, which is not supported")
    # Beside standard coefficients, alpha is only how much OpenCV was to crop.
    if "alpha" in table and ("xi" in table or not any(_numbers(table, _COEFFICIENTS))):
        raise LensError("its alpha belongs to the double-sphere or unified model, which is not supported in that form")


def _xi(table: Table) -> float | None:
    parameters = table if "xi" in table else _plain_keys(table.get("mirrorparameters"))
    if "xi" not in parameters:
        return None
    if isinstance(parameters["xi"], str):
        parameters = {"xi": parameters["xi"].replace(",", ".")}
    if len(numbers := _numbers(parameters, ("xi",))) != 1:
        raise LensError("its xi is not one number")
    return numbers[0]


def _distortion_model(table: Table, named: dict[str, Any]) -> str:
    flags = (str(table.get(key)).lower() for key in ("fisheyemodel", "fisheye", "isfisheye", "usefisheye"))
    if any(flag in ("1", "true", "yes") for flag in flags):  # OpenCV's calibration tutorial writes the first
        return "fisheye"
    if isinstance(model := table.get("distortionmodel"), str):
        return model
    return "fisheye" if any(map(_FISHEYE.fullmatch, named)) else ""


def _numbers(table: Table, names: tuple[str, ...]) -> list[float]:
    """Read a number, a list, rows of numbers, or an OpenCV matrix."""
    value = _first(table, names)
    value = _plain_keys(value).get("data", value)
    rows = value if isinstance(value, list) else [] if value is None else [value]
    cells = [cell for row in rows[:16] for cell in (row[:16] if isinstance(row, list) else [row])]
    try:
        text = _with_decimal_points(" ".join(cell if isinstance(cell, str) else str(float(cell)) for cell in cells))
        numbers = [float(part) for part in re.sub("[,;]", " ", text.replace("−", "-")).split()]
    except (TypeError, ValueError, OverflowError):
        numbers = [float("nan")]
    if not all(abs(number) < 1e15 for number in numbers):
        raise LensError(f"its {next(name for name in names if name in table)} holds something other than numbers")
    return numbers
