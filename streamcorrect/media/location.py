"""Taking the place out of tags and telemetry."""

import re
import struct

_PLACE_TAG = re.compile(r"location|gps|xyz|latitude|longitude|xmp", re.IGNORECASE)
_DEEPEST = 8


def without_place(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not _PLACE_TAG.search(key)}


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
