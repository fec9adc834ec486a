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

Table = dict[str, Any]


@dataclass(frozen=True)
class Calibration:
    matrix: list[float]
    coefficients: list[float]
    model: str
    size: Size | None

    def lens(self, frames: Size | None) -> Lens:
        """One that states no size is taken to be for these `frames`, if its optical centre agrees."""
        centre = (self.matrix[2] or self.matrix[6], self.matrix[5] or self.matrix[7])
        size = self.size or frames or (round(2 * centre[0]), round(2 * centre[1]))
        if not self.size and any(
            abs(at - side / 2) > _NEAR_CENTRE * side for at, side in zip(centre, size, strict=True)
        ):
            raise LensError(
                f"it states no frame size, and its optical centre does not suit {size[0]}x{size[1]}; add image_width "
                "and image_height"
            )
        return lens_from_opencv(self.matrix, self.coefficients, size, self.model)


def calibration_in(table: Table) -> Calibration:
    """From what a calibration file holds."""
    if not (cameras := _cameras_in(_plain_keys(table))):
        raise LensError("it has no camera_matrix")
    return _calibration(cameras)


def load_lens_file(path: Path, frames: Size | None = None) -> Profile:
    """A calibration, or else a Gyroflow profile."""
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
    if text.lstrip().startswith(("{", "[")):
        return json.loads(text)
    # OpenCV's first line is not YAML. The base loader builds nothing but text, whatever the tags say.
    lines = (line for line in text.replace("\xa0", " ").splitlines() if not line.upper().startswith("%YAML"))
    return next(yaml.load_all("\n".join(lines), yaml.BaseLoader), None)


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
    matrix = _numbers(table, _MATRIX)
    if len(matrix) == 4:
        fx, fy, cx, cy = matrix
        matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    if len(matrix) != 9:
        raise LensError(f"its camera matrix has {len(matrix)} numbers, not 9")
    if _first(table, _COEFFICIENTS) is None:
        raise LensError("it has no distortion_coefficients")
    sides = _numbers(table, _SIZE) or [side for names in _SIDES for side in _numbers(table, names)]
    if sides and (len(sides) != 2 or not all(2 <= side <= 1 << 16 for side in sides)):
        raise LensError("its frame size is not a width and a height in pixels")
    model = _first(table, ("distortionmodel",))
    if str(table.get("fisheyemodel")).lower() in ("1", "true"):  # as OpenCV's calibration tutorial writes it
        model = "fisheye"
    size = (round(sides[0]), round(sides[1])) if sides else None
    return Calibration(matrix, _numbers(table, _COEFFICIENTS), model if isinstance(model, str) else "", size)


def _numbers(table: Table, names: tuple[str, ...]) -> list[float]:
    """A number, a list, rows of them, or an OpenCV matrix."""
    value = _first(table, names)
    value = _plain_keys(value).get("data", value)
    rows = value if isinstance(value, list) else [] if value is None else [value]
    cells = [cell for row in rows[:16] for cell in (row[:16] if isinstance(row, list) else [row])]
    try:
        parts = [
            part for cell in cells for part in (cell.replace(",", " ").split() if isinstance(cell, str) else [cell])
        ]
        numbers = [float(part) for part in parts]
    except (TypeError, ValueError, OverflowError):
        numbers = [float("nan")]
    if not all(abs(number) < 1e15 for number in numbers):
        raise LensError(f"its {next(name for name in names if name in table)} holds something other than numbers")
    return numbers
