"""A GoPro file's camera, mode and, from newer cameras, its lens."""

import math
import re
from pathlib import Path

from streamcorrect.arrays import Size
from streamcorrect.lens.model import Lens, frame_centre, same_aspect
from streamcorrect.lens.projections import AnglePolynomial
from streamcorrect.lens.stretch import Stretch, Terms
from streamcorrect.lens.tags import CameraTags
from streamcorrect.telemetry import gpmf

_MODES = {
    "W": "wide",
    "L": "linear",
    "S": "superview",
    "H": "hyperview",
    "N": "narrow",
    "M": "medium",
    "X": "max superview",
}
_SETTINGS_MODES = ("wide", "medium", "narrow", "superview", "linear")  # by the low three bits of SETT's byte 7
_USUAL_ZOOM_RANGE = 1.4  # where DZMX is missing
_FIRMWARE_CAMERAS = {
    "HD4.01": "HERO4 Silver",
    "HD4.02": "HERO4 Black",
    "HD5.02": "HERO5 Black",
    "HD5.03": "HERO5 Session",
    "HD6.01": "HERO6 Black",
}


class _Records:
    """The first record under each key. AutoBoost describes two lenses, and the first is the unzoomed one."""

    def __init__(self, data: bytes) -> None:
        self._values = dict(reversed(list(gpmf.records(data))))

    def text(self, key: str) -> str:
        return "".join(value for value in self._values.get(key, ()) if isinstance(value, str))

    def numbers(self, key: str) -> tuple[float, ...]:
        numbers = tuple(value for value in self._values.get(key, ()) if not isinstance(value, str))
        return numbers if all(abs(number) < 1e9 for number in numbers) else ()

    def number(self, key: str, default: float) -> float:
        """The record's first number if it is positive, since cameras write 0 for what is unset."""
        return next((number for number in self.numbers(key)[:1] if number > 1e-6), default)


def gopro_tags(path: Path, size: Size) -> CameraTags:
    """Read a GoPro file's tags. Any other file's are empty."""
    with path.open("rb") as file:
        return tags_from_boxes(gpmf.user_data(file, {b"GPMF", b"FIRM", b"SETT"}), size)


def tags_from_boxes(boxes: dict[bytes, bytes], size: Size) -> CameraTags:
    records = _Records(boxes.get(b"GPMF", b""))
    model = records.text("MINF") or _FIRMWARE_CAMERAS.get(boxes.get(b"FIRM", b"")[:6].decode("latin-1"), "")
    if not model and not records.numbers("POLY"):
        return CameraTags()
    mode, stabilisation = _settings(boxes.get(b"SETT", b""))
    zoom = max(1, 1 + records.number("DZST", 0) / 100 * (records.number("DZMX", _USUAL_ZOOM_RANGE) - 1))
    lens = _lens(records, size)
    fov = records.number("ZFOV", 0)
    return CameraTags(
        camera=model if model.lower().startswith("gopro") else f"GoPro {model}".strip(),
        mode=_mode(records.text("VFOV"), records.text("PRJT")) or mode,
        stabilisation=_stabilisation(records.text("EISE"), records.text("EISA")) or stabilisation,
        zoom=zoom,
        diagonal_fov=fov if 10 < fov < 170 else None,
        lens=lens and lens.zoomed(zoom),
    )


def _mode(letter: str, projection: str) -> str:
    """The Max Lens Mod's Wide has the plain lens's letter, and only the projection tells them apart."""
    if projection == "GPMW" and letter in ("W", ""):
        return "max wide"
    return _MODES.get(letter, letter.lower())


def _settings(flags: bytes) -> tuple[str, str]:
    """The mode and stabilisation of a HERO4 or HERO5, which write no records."""
    if len(flags) < 8:
        return "", ""
    code = flags[7] & 7
    mode = "superview" if flags[7] & 0x20 else _SETTINGS_MODES[code] if code < len(_SETTINGS_MODES) else "unknown"
    return mode, "eis-y" if flags[5] & 0x10 else "no-eis"


def _stabilisation(enabled: str, applied: str) -> str:
    if enabled != "Y" or applied in ("N", "N/A"):
        return "no-eis" if enabled else ""
    return "hsboost" if applied == "HS Boost" else "hseis" if applied.startswith("HS") else "eis-y"


def _lens(records: _Records, size: Size) -> Lens | None:
    poly, scale = records.numbers("POLY"), records.number("ZMPL", 0)
    if not 2 <= len(poly) <= 16 or poly[1] <= 0 or not scale:
        return None
    if size[1] > size[0] and records.number("ARWA", 1) > 1:
        upright = _lens(records, size[::-1])
        return upright and upright.transposed()
    aspect = records.number("ARWA", size[0] / size[1])
    if not same_aspect(aspect, size[0] / size[1]):
        return None  # cropped since, by a program that copied the tags
    widening = aspect / records.number("ARUW", aspect)
    x_terms = _terms(records.text("MXCF"), records.numbers("MAPX"), (1, 0, 1.0))
    y_terms = _terms(records.text("MYCF"), records.numbers("MAPY"), (0, 1, 1.0))
    if x_terms is None or y_terms is None:
        return None
    stretched = not math.isclose(widening, 1, rel_tol=1e-3) or len(x_terms) + len(y_terms) > 2
    focal = math.hypot(*size) / 2 / scale
    stretch = Stretch(x_terms, y_terms, widening) if stretched else None
    lens = Lens(size, (focal, focal / widening), frame_centre(size), AnglePolynomial(poly[1:]), stretch)
    return lens if lens.is_sound() else None


def _terms(names: str, values: tuple[float, ...], identity: tuple[int, int, float]) -> Terms | None:
    """Pair the coefficients with their monomials, whose names run together: x1x3x1y2 is x, x³ and xy²."""
    if values in ((), (1.0,)):
        return (identity,)
    # Each term begins with the letter of its own axis.
    own, other = "xy" if identity[0] else "yx"
    powers = [(int(a), int(b or 0)) for a, b in re.findall(rf"{own}(\d\d?)(?:{other}(\d\d?))?", names)]
    if len(powers) != len(values) or len(values) > 32:
        return None
    return tuple((a, b, c) if own == "x" else (b, a, c) for (a, b), c in zip(powers, values, strict=True))
