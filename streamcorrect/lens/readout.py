"""A rolling shutter's readout, as Gyroflow's profiles and logs state it."""

from typing import NamedTuple

DOWN = (0.0, 1.0)
_DIRECTIONS = {
    **dict.fromkeys(("0", "toptobottom"), DOWN),
    **dict.fromkeys(("1", "180", "bottomtotop"), (0.0, -1.0)),
    **dict.fromkeys(("2", "270", "lefttoright"), (1.0, 0.0)),
    **dict.fromkeys(("3", "90", "righttoleft"), (-1.0, 0.0)),
}
_LONGEST = 1000  # milliseconds


class StatedReadout(NamedTuple):
    seconds: float
    direction: tuple[float, float] = DOWN  # in which it sweeps the stored frame: x is right, and y is down


def stated_readout(milliseconds: float, direction: str = "") -> StatedReadout | None:
    """A negative time sweeps the other way. An unknown direction gives none, since a wrong readout adds wobble."""
    sweep = _DIRECTIONS.get("".join(filter(str.isalnum, direction.lower())) or "0")
    if not sweep or not 0 < abs(milliseconds) < _LONGEST:
        return None
    x, y = sweep
    return StatedReadout(abs(milliseconds) / 1000, sweep if milliseconds > 0 else (-abs(x), -abs(y)))
