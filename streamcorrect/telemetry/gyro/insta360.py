"""An Insta360 camera's gyro and accelerometer, from its file's trailer."""

from typing import BinaryIO

import numpy as np

from streamcorrect.telemetry.gyro.log import FEWEST_SAMPLES, LARGEST_VALUE, GyroLog, plausible_readout
from streamcorrect.telemetry.insta360 import description_of, trailer_record

_GYRO_RECORD, _LARGEST_RECORD = 3, 1 << 29
_FIRST_FRAME_TIME, _READOUT, _DELAY, _HAS_DELAY, _IS_RAW, _RANGES = 24, 25, 28, 29, 62, 65  # fields of the description
_RAW_SAMPLE = np.dtype([("time", "<i8"), ("force", "<u2", 3), ("rate", "<u2", 3)])  # microseconds; 32768 is zero
_SCALED_SAMPLE = np.dtype([("time", "<i8"), ("force", "<f8", 3), ("rate", "<f8", 3)])  # milliseconds; g; radians
_RAW_ZERO = 32768
_USUAL_RANGE = 2000  # degrees a second


def insta360_log(file: BinaryIO) -> GyroLog | None:
    description, record = description_of(file), trailer_record(file, _GYRO_RECORD, _LARGEST_RECORD)
    is_raw = bool(description.integer(_IS_RAW))
    layout = _RAW_SAMPLE if is_raw else _SCALED_SAMPLE
    samples = np.frombuffer(record, layout, len(record) // layout.itemsize)
    ticks = samples["time"].astype(float) - description.integer(_FIRST_FRAME_TIME)
    delay = description.double(_DELAY) / 1000 if description.integer(_HAS_DELAY) else 0
    times = ticks / (1e6 if is_raw else 1e3) - (delay if abs(delay) < 1 else 0)
    rates, forces = samples["rate"].astype(float), samples["force"].astype(float)
    if is_raw:
        rates = np.radians((rates / _RAW_ZERO - 1) * (description[_RANGES].integer(2) or _USUAL_RANGE))
        forces -= _RAW_ZERO

    sound = (np.abs(rates) < LARGEST_VALUE).all(axis=1) & (np.abs(forces) < LARGEST_VALUE).all(axis=1)
    sound &= (np.diff(times, prepend=-np.inf) > 0) & (np.diff(times, append=np.inf) > 0)
    if sound.sum() < FEWEST_SAMPLES or (np.diff(times := times[sound]) <= 0).any():
        return None
    angles, readout = (
        GyroLog.angles_of_rates(times, rates[sound]),
        plausible_readout(description.double(_READOUT) / 1000),
    )
    return GyroLog("the Insta360's gyro", times, angles, forces[sound], is_built_in=True, readout=readout)
