"""SMPTE timecode arithmetic, for clips that begin part of the way in."""

import re
from fractions import Fraction


def advanced(timecode: str, frames: int, rate: Fraction, scale: Fraction = Fraction(1)) -> str:
    """The timecode `frames` later, counted at `rate`, which is `scale` times its own. A semicolon means drop-frame."""
    found = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode)
    if not found or (not frames and scale == 1):
        return timecode
    hours, minutes, seconds, frame = (int(found[group]) for group in (1, 2, 3, 5))
    nominal = max(1, round(rate))
    dropped = nominal // 15 if found[4] != ":" else 0  # numbers skipped each minute, except every tenth
    minutes += 60 * hours
    count = (60 * minutes + seconds) * nominal + int(frame * scale) - dropped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * nominal - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * nominal - dropped))
    seconds, frame = divmod(count, nominal)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{found[4]}{frame:02}"
