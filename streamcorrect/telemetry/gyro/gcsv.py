"""Gyroflow's .gcsv: lines of key and value, and then a table of t, gx, gy, gz and perhaps ax, ay, az."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from math import isfinite
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError
from streamcorrect.telemetry.gyro.log import FEWEST_SAMPLES, GyroLog
from streamcorrect.text import open_text

_RATES, _FORCES = ("gx", "gy", "gz"), ("ax", "ay", "az")
_BEFORE_RATE = re.compile(r"""([,;\t|])["' ]*g[xyz]\b""", re.IGNORECASE)
_USUAL_TSCALE = 0.001

Rows = Iterator[tuple[int, list[str]]]  # with their line numbers


def read_gcsv(path: Path) -> GyroLog:
    try:
        with open_text(path) as file:
            if not (heading := next(filter(None, map(_BEFORE_RATE.search, file)), None)):
                raise ValueError("it has no line of t,gx,gy,gz; a gyro log is a .gcsv text file")
            file.seek(0)
            return _parsed(path.name, _rows(file, heading[1]))
    except OSError as error:
        raise MediaError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, csv.Error) as error:
        raise MediaError(f"cannot read {path}: {error}") from error


def _rows(lines: Iterable[str], delimiter: str) -> Rows:
    for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
        cells = [cell.strip().lower() for cell in row]
        if any(cells) and not re.match("#( |$)", cells[0]):
            yield number, cells


def _parsed(name: str, rows: Rows) -> GyroLog:
    header, columns = {}, []
    for line, cells in rows:
        if "gx" in cells:
            columns = ["t" if cell == "time" else cell for cell in cells]
            break
        if cells[0] in ("tscale", "gscale", "frame_readout_time") and any(cells[1:]):
            header[cells[0]] = _number(",".join(filter(None, cells[1:])), line)
    if missing := [column for column in ("t", *_RATES) if column not in columns]:
        raise ValueError(f"its table has no column {missing[0]}")
    wanted = ("t", *_RATES, *(_FORCES if set(_FORCES) <= set(columns) else ()))
    table = _table(rows, columns, wanted)

    times, first = np.unique(table[:, 0] * header.get("tscale", _USUAL_TSCALE), return_index=True)
    if len(times) < FEWEST_SAMPLES:
        raise ValueError(f"it has only {len(times)} samples at different times")
    times, table = times - times[0], table[first]
    angles = GyroLog.angles_of_rates(times, table[:, 1:4] * header.get("gscale", 1))
    gravity = table[:, 4:] if table[:, 4:].any() else None
    return GyroLog(name, times, angles, gravity, readout=header.get("frame_readout_time", 0) / 1000 or None)


def _table(rows: Rows, columns: list[str], wanted: tuple[str, ...]) -> Array:
    """Only the last row may be short, as it is when a logger loses power."""
    places, values, short = [columns.index(column) for column in wanted], array("d"), None
    for line, cells in rows:
        if short:
            raise ValueError(f"line {short} lacks a value")
        if any(cells[len(columns) :]):
            raise ValueError(f"line {line} has more values than there are columns; write decimals with a point")
        if len(cells) <= max(places) or not all(cells[place] for place in places):
            short = line
        elif cells[places[1]] != "gx":
            values.extend([_number(cells[place], line) for place in places])
    return np.array(values).reshape(-1, len(wanted))


def _number(text: str, line: int) -> float:
    """A comma is a decimal one, unless it could as well mark thousands."""
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+", text):
        raise ValueError(f"line {line}: the comma in {text} is ambiguous; write plain numbers, with a decimal point")
    try:
        if isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
            return value
    except ValueError:
        pass
    raise ValueError(f"line {line}: {text[:40]!r} is not a number")
