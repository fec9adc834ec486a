"""Taking the place out of tags and telemetry."""

import re

from streamcorrect.media.metadata import gpmf

# Free text can name a place in any words, so only tags that are known to mean something else are kept.
_HARMLESS_TAG = re.compile(
    r"(com\.\w+\.(quicktime\.)?)?(title|artist|author|composer|copyright|genre|make|maker|manufacturer|model|software"
    r"|version|date|creation_?time|creationdate|timecode|language|handler_name|capture\.fps|content\.identifier)",
    re.IGNORECASE,
)
_COORDINATES = re.compile(
    r"\d[.,]\d{3,}\D{1,16}\d{1,3}[.,]\d{3,}"  # 48.8577, 2.2950
    r"|(?<![\d.])\d\d?\.\d\d[,;]\s*[-+−]?\d{1,3}\.\d\d(?![\d.])"  # 48.86, 2.29
    r"|(?-i:\b[NS]\s*\d[\d\s.,:'\"′″]{3,20}[EW]\s*\d)"  # N48 51.4 E2 17.7
    r"|(?-i:\d[\s'\"′″]*[NS]\b[\s,]*\d[\d\s.,:'\"′″]{3,20}[EW]\b)"  # 48 51 27 N 2 17 42 E
    r"|(?-i:\b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2,3}\b)"  # a plus code
    r"|\d\s*(Â?[°º]|deg\b)"  # 48° 51′
    r"|\d[.,]\d+\s*[NS]\b.{0,16}\d\s*[EW]\b"
    r"|\b(gps|lat|latitude|geo)\b\W{0,4}[NS]?\s*\d",
    re.IGNORECASE,
)
# GPMF's structure and units, and the camera's motion, exposure, sound levels, model and lens. A compass gives a rough
# place, and a drone or an accessory may record one under any key.
_HARMLESS_TELEMETRY = frozenset(
    b"""DVID DVNM STNM STMP TSMP TICK TOCK TIMO EMPT SCAL SIUN UNIT TYPE MTRX ORIN ORIO TMPC
    ACCL GYRO CORI IORI GRAV SROT SHUT ISOE ISOG WBAL WRGB YAVG UNIF HUES SCEN FACE PRJT LOGS CSCM MSKP LSKP
    WNDM MWET AALP MINF FMWR VFOV ZFOV POLY ZMPL MAPX MAPY MXCF MYCF ARUW ARWA EISE EISA DZOM DZST DZMX ABSC""".split()
)


def has_coordinates(text: str) -> bool:
    return bool(_COORDINATES.search(text))


def without_place(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if _HARMLESS_TAG.fullmatch(key) and not has_coordinates(value)}


def only_harmless(telemetry: bytes) -> bytes:
    """Zero every value in GoPro's GPMF that is not known to be harmless. A GPS record then reads as having no fix."""
    kept = bytearray(len(telemetry))
    for key, kind, _, start, end in gpmf.walk(telemetry):
        is_harmless = kind != 0 and key in _HARMLESS_TELEMETRY
        if is_harmless and kind == ord("c"):
            is_harmless = not has_coordinates(telemetry[start:end].decode("latin-1").replace("°C", ""))
        first, last = start - gpmf.HEADER.size, end if is_harmless else start
        kept[first:last] = telemetry[first:last]
    return bytes(kept)
