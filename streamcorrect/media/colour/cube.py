"""Colour look-up tables in the .cube format, Adobe's and Resolve's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import SettingsError
from streamcorrect.text import open_text

_MOST_BYTES = 128 << 20
_MOST_POINTS = {"1D": 65536, "3D": 129}
_CURVE_POINTS = 65536  # one for each 16-bit code
_KEYWORDS = {
    **dict.fromkeys(("LUT_1D_SIZE", "LUT_3D_SIZE"), 1),
    **dict.fromkeys(("LUT_1D_INPUT_RANGE", "LUT_3D_INPUT_RANGE"), 2),
    **dict.fromkeys(("DOMAIN_MIN", "DOMAIN_MAX"), 3),
    **dict.fromkeys(("LUT_IN_VIDEO_RANGE", "LUT_OUT_VIDEO_RANGE"), 0),
}  # and how many numbers follow each
_VIDEO_LEVELS = np.array([[64], [940]]) / 1023


@dataclass(frozen=True, eq=False)
class Cube:
    """Each part is rows of RGB, for inputs spread evenly from 0 to 1."""

    curves: Array | None  # applied first, to each channel alone
    lattice: Array | None  # red changes fastest, then green


def read_cube(path: Path) -> Cube:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES >> 20} MiB")
        with open_text(path) as file:
            return _cube(*_parsed(file.read()))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {str(error.strerror).lower()}") from error
    except ValueError as error:
        raise SettingsError(f"{path} is not a .cube LUT: {error}") from error


def _parsed(text: str) -> tuple[dict[str, list[float]], Array]:
    if "\0" in text:
        raise ValueError("it is not text")
    header, rows = dict[str, list[float]](), list[float]()
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        if not words or (keyword := words[0].upper()) == "TITLE":
            continue
        try:
            if keyword in _KEYWORDS:
                header[keyword] = _numbers(words[1:], _KEYWORDS[keyword])
            else:
                rows += _numbers(words, 3)
        except ValueError as error:
            raise ValueError(f"line {number}, {line.strip()[:60]!r}, {error}") from None
    return header, np.reshape(rows, (-1, 3))


def _numbers(words: list[str], count: int) -> list[float]:
    try:  # spaces part the numbers, so a comma inside one can only be its decimal mark
        numbers = [float(word.replace(",", ".")) for word in words]
    except ValueError:
        raise ValueError("is neither a keyword nor numbers with spaces between") from None
    if len(numbers) != count or not all(abs(value) < 1e9 for value in numbers):
        raise ValueError(f"should hold {count} finite numbers")
    return numbers


def _cube(header: dict[str, list[float]], rows: Array) -> Cube:
    length, side = _points(header, "1D"), _points(header, "3D")
    if not length and not side:
        raise ValueError("it states no LUT_3D_SIZE or LUT_1D_SIZE")
    if len(rows) != length + side**3:
        raise ValueError(f"its size calls for {length + side**3} rows, and it has {len(rows)}")
    ramp = curves = np.linspace(np.zeros(3), 1, _CURVE_POINTS)
    if "LUT_IN_VIDEO_RANGE" in header:
        curves = _VIDEO_LEVELS[0] + ramp * np.ptp(_VIDEO_LEVELS)
    if length:
        where, known = _within(curves, _domain(header, "1D")), np.linspace(0, 1, length)
        curves = np.column_stack([np.interp(where[:, channel], known, rows[:length, channel]) for channel in range(3)])
    results = rows[length:] if side else curves
    if "LUT_OUT_VIDEO_RANGE" in header:
        results = _within(results, _VIDEO_LEVELS)
    if not side:
        return Cube(results, None)
    curves = _within(curves, _domain(header, "3D"))
    return Cube(None if np.array_equal(curves, ramp) else curves, results)


def _points(header: dict[str, list[float]], kind: str) -> int:
    if not (stated := header.get(f"LUT_{kind}_SIZE")):
        return 0
    if not stated[0].is_integer() or not 2 <= stated[0] <= _MOST_POINTS[kind]:
        raise ValueError(f"its LUT_{kind}_SIZE must be 2 to {_MOST_POINTS[kind]}")
    return int(stated[0])


def _domain(header: dict[str, list[float]], kind: str) -> Array:
    """The lowest and highest input."""
    adobes = [header.get("DOMAIN_MIN", [0] * 3), header.get("DOMAIN_MAX", [1] * 3)]
    domain = np.reshape(header.get(f"LUT_{kind}_INPUT_RANGE", adobes), (2, -1))
    if (domain[1] <= domain[0]).any():
        raise ValueError("its range of inputs is empty")
    return domain


def _within(values: Array, bounds: Array) -> Array:
    return ((values - bounds[0]) / (bounds[1] - bounds[0])).clip(0, 1)
