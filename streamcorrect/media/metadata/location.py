"""Taking the place out of tags and telemetry."""

import re
import struct

# Free text can name a place in any words, so only tags that are known to mean something else are kept.
_HARMLESS_TAG = re.compile(
    r"(com\.\w+\.(quicktime\.)?)?(title|artist|author|composer|copyright|genre|make|maker|manufacturer|model|software"
    r"|version|date|creation_?time|creationdate|timecode|language|handler_name|capture\.fps|content\.identifier)",
    re.IGNORECASE,
)
_COORDINATES = re.compile(
    r"\d\.\d{3,}\D{1,16}\d{1,3}\.\d{3,}"  # 48.8577, 2.2950
    r"|\d\s*(°|º|deg\b)"  # 48° 51′
    r"|\d[.,]\d+\s*[NS]\b.{0,16}\d\s*[EW]\b"
    r"|\b(gps|lat|latitude|geo)\b\W{0,4}[NS]?\s*\d",
    re.IGNORECASE,
)
_DEEPEST = 8


def has_coordinates(text: str) -> bool:
    return bool(_COORDINATES.search(text))


def without_place(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if _HARMLESS_TAG.fullmatch(key) and not has_coordinates(value)}


def blank_gps(telemetry: bytes, depth: int = 0) -> bytes:
    """GoPro's GPMF with every GPS record zeroed, which reads as no fix. What cannot be parsed is zeroed too."""
    kept, offset = bytearray(len(telemetry)), 0
    while offset + 8 <= len(telemetry):
        key, kind, size, repeat = struct.unpack_from(">4sBBH", telemetry, offset)
        body, end = offset + 8, offset + 8 + (size * repeat + 3) // 4 * 4
        if not key.isalnum() or end > len(telemetry):
            break
        kept[offset:body] = telemetry[offset:body]
        if kind == 0 and depth < _DEEPEST:
            kept[body:end] = blank_gps(telemetry[body:end], depth + 1)
        elif kind != 0 and not key.startswith((b"GPS", b"GPR", b"GLPI", b"KBAT")):  # the last two are a Karma drone's
            kept[body:end] = telemetry[body:end]
        offset = end
    return bytes(kept)
