"""Gyroflow's .gcsv: lines of key and value, and then a table of t, gx, gy, gz and perhaps ax, ay, az."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError
from streamcorrect.lens.readout import StatedReadout, stated_readout
from streamcorrect.telemetry.gyro.log import FEWEST_SAMPLES, GyroLog
from streamcorrect.text import open_text

_RATES, _FORCES = ("gx", "gy", "gz"), ("ax", "ay", "az")
_BEFORE_RATE = re.compile(r"""([,;\t|])["' ]*g[xyz]\b""", re.IGNORECASE)
_NUMERIC_KEYS = ("tscale", "gscale", "frame_readout_time")
_USUAL_TSCALE = 0.001
_BLOCK = 20_000  # lines that are parsed at once
_LARGEST = 1e30  # beyond which a value would not fit a float32


def read_gcsv(path: Path) -> GyroLog:
    try:
        with open_text(path) as file:
            if not (heading := next(filter(None, map(_BEFORE_RATE.search, file)), None)):
                raise ValueError("it has no line of t,gx,gy,gz; a gyro log is a .gcsv text file")
            file.seek(0)
            return _log(path.name, _Parser(file, heading[1]))
    except OSError as error:
        raise MediaError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, csv.Error) as error:
        raise MediaError(f"cannot read {path}: {error}") from error


class _Parser:
    """Reads the header when it is made, and then the table in blocks, so that an hour's log needs little memory."""

    def __init__(self, lines: Iterator[str], delimiter: str) -> None:
        self._lines, self._delimiter = lines, delimiter
        self._line = 0  # the number of the last that was read
        self._short_line: int | None = None
        self.numbers: dict[str, float] = {}
        self.readout_direction = ""
        self._columns = self._read_header()
        if missing := [column for column in ("t", *_RATES) if column not in self._columns]:
            raise ValueError(f"its table has no column {missing[0]}")
        wanted = ("t", *_RATES, *(_FORCES if set(_FORCES) <= set(self._columns) else ()))
        self.places = [self._columns.index(column) for column in wanted]

    def blocks(self) -> Iterator[Array]:
        """Yield rows of the time, the rates and any forces."""
        while lines := list(islice(self._lines, _BLOCK)):
            block = self._plain_block(lines)
            yield np.reshape(list(self._checked_rows(lines)), (-1, len(self.places))) if block is None else block

    def _read_header(self) -> list[str]:
        for cells in self._rows(self._lines):
            if "gx" in cells:
                return ["t" if cell == "time" else cell for cell in cells]
            value = ",".join(filter(None, cells[1:]))
            if cells[0] in _NUMERIC_KEYS and value:
                self.numbers[cells[0]] = _number(value, self._line)
            elif cells[0] == "frame_readout_direction":
                self.readout_direction = value
        return []

    def _plain_block(self, lines: list[str]) -> Array | None:
        """NumPy's parser is many times faster than ours, but takes only whole rows of plain numbers."""
        if self._short_line or not lines[0].strip():
            return None
        with suppress(ValueError):
            block = np.loadtxt(lines, delimiter=self._delimiter, comments=None, ndmin=2)
            if max(self.places) < block.shape[1] <= len(self._columns) and (np.abs(block) < _LARGEST).all():
                self._line += len(lines)
                return block[:, self.places]
        return None

    def _checked_rows(self, lines: list[str]) -> Iterator[list[float]]:
        """Only the log's last row may be short, as it is when a logger loses power."""
        for cells in self._rows(lines):
            if self._short_line:
                raise ValueError(f"line {self._short_line} lacks a value")
            if any(cells[len(self._columns) :]):
                raise ValueError(
                    f"line {self._line} has more values than there are columns; write decimals with a point"
                )
            if len(cells) <= max(self.places) or not all(cells[place] for place in self.places):
                self._short_line = self._line
            elif cells[self.places[1]] != "gx":
                yield [_number(cells[place], self._line) for place in self.places]

    def _rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        for row in csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True):
            self._line += 1
            cells = [cell.strip().lower() for cell in row]
            if any(cells) and not re.match("#( |$)", cells[0]):
                yield cells


def _log(name: str, parser: _Parser) -> GyroLog:
    ticks, readings = array("d"), array("f")
    for block in parser.blocks():
        values = block[:, 1:]
        values[(values >= 2**31) & (values < 2**32)] -= 2**32  # negative numbers, printed as unsigned
        ticks.frombytes(block[:, 0].tobytes())
        readings.frombytes(values.astype(np.float32).tobytes())
    times = _unwrapped(np.frombuffer(ticks)) * parser.numbers.get("tscale", _USUAL_TSCALE)
    table = np.frombuffer(readings, np.float32).reshape(-1, len(parser.places) - 1)
    del ticks
    if (np.diff(times) <= 0).any():
        times, first = np.unique(times, return_index=True)
        table = table[first]
    if len(times) < FEWEST_SAMPLES:
        raise ValueError(f"it has only {len(times)} samples at different times")
    times -= times[0]
    _make_signed(table)

    angles = GyroLog.angles_of_rates(times, table[:, :3])
    angles *= parser.numbers.get("gscale", 1)
    gravity = table[:, 3:].copy() if table[:, 3:].any() else None
    stated = stated_readout(parser.numbers.get("frame_readout_time", 0), parser.readout_direction) or StatedReadout(0)
    return GyroLog(name, times, angles, gravity, readout=stated.seconds or None, readout_direction=stated.direction)


def _unwrapped(ticks: Array) -> Array:
    """A logger's clock is a counter of 16 or 32 bits, which starts again when it is full."""
    steps = np.diff(ticks)
    for full in (2**16, 2**32):
        if (wraps := (steps > -full) & (steps < -0.99 * full)).any():
            ticks[1:] += full * np.cumsum(wraps)
    return ticks


def _make_signed(table: Array) -> None:
    """Mend, in place, a sensor's 16-bit values that were written unsigned: -1 as 65535, or else 0 as 32768.

    A real gyro reads below zero about half of the time, so a log with no negative value shows it."""
    if table.min() < 0 or not 2**15 <= table.max() < 2**16 or (table != np.rint(table)).any():
        return
    if np.median(np.abs(table[:, :3] - 2**15)) < 2**14:
        table -= 2**15
    else:
        table[table >= 2**15] -= 2**16


def _number(text: str, line: int) -> float:
    """A comma is a decimal one, unless it could as well mark thousands."""
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+", text):
        raise ValueError(f"line {line}: the comma in {text} is ambiguous; write plain numbers, with a decimal point")
    with suppress(ValueError):
        if abs(value := float(text.replace(",", ".").replace("−", "-"))) < _LARGEST:
            return value
    raise ValueError(f"line {line}: {text[:40]!r} is not a number")
