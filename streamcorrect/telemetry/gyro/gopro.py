"""A GoPro's telemetry track.

Its readout time, SROT, is not used: a camera that states one has already corrected its rolling shutter."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.telemetry import gpmf
from streamcorrect.telemetry.gyro.log import FEWEST_SAMPLES, LARGEST_VALUE, GyroLog, Payload, is_rising, resampled

_NAME = "the GoPro's gyro"
_WIDTHS = {"GYRO": 3, "ACCL": 3, "CORI": 4, "IORI": 4, "GRAV": 3}
_UNTURNED = 1e-3  # radians


class _Stream(NamedTuple):
    times: Array
    values: Array


class _Piece(NamedTuple):
    """The part of a stream that one payload holds."""

    number: int  # of the payload
    start: float
    end: float
    samples: Array


def gopro_log(payloads: Iterable[Payload]) -> GyroLog | None:
    """CORI takes the world to the camera, and IORI that to the picture, which the camera may have stabilised."""
    streams = _streams(payloads)
    camera, picture = _rotations(streams.get("CORI")), _rotations(streams.get("IORI"))
    if camera is None or picture is None:
        return _from_gyro(streams)
    count = min(len(camera), len(picture))
    times, camera, picture = streams["CORI"].times[:count], camera[:count], picture[:count]
    log = _from_gyro(streams) if picture.magnitude().max() < _UNTURNED else None
    log = log or GyroLog(_NAME, times, GyroLog.angles_of_poses((picture * camera).inv()), is_built_in=True)
    if "GRAV" not in streams or not streams["GRAV"].values.any():
        return log
    return replace(log, picture_downs=(times, picture.apply(resampled(times, *streams["GRAV"]))))


def _from_gyro(streams: dict[str, _Stream]) -> GyroLog | None:
    if not (gyro := streams.get("GYRO")):
        return None
    gravity = resampled(gyro.times, *streams["ACCL"]) if "ACCL" in streams else None
    return GyroLog(_NAME, gyro.times, GyroLog.angles_of_rates(*gyro), gravity, is_built_in=True)


def _rotations(stream: _Stream | None) -> Rotation | None:
    if not stream or np.linalg.norm(stream.values, axis=1).min() < 0.5:
        return None
    return Rotation.from_quat(stream.values, scalar_first=True)


def _streams(payloads: Iterable[Payload]) -> dict[str, _Stream]:
    pieces: dict[str, list[_Piece]] = defaultdict(list)
    for index, payload in enumerate(payloads):
        for key, samples in _samples(payload.content).items():
            pieces[key].append(_Piece(index, payload.start, payload.end, samples))
    streams = {key: _timed(parts) for key, parts in pieces.items()}
    return {key: stream for key, stream in streams.items() if len(stream.times) >= FEWEST_SAMPLES}


def _samples(content: bytes) -> dict[str, Array]:
    """One payload's samples, by key. A record is left out if it or its scale is damaged."""
    scales, unclaimed, found = dict[str, float](), 0.0, defaultdict(list)
    for key, value in gpmf.records(content):
        if isinstance(value[0], str):
            continue
        if key == "SCAL":
            unclaimed = value[0]
        elif key in _WIDTHS and len(value) % _WIDTHS[key] == 0:
            scale = scales[key] = unclaimed or scales.get(key, 0)  # never another sensor's
            samples, unclaimed = np.reshape(value, (-1, _WIDTHS[key])), 0
            if 1 / LARGEST_VALUE < scale < LARGEST_VALUE and (np.abs(samples) < LARGEST_VALUE).all():
                found[key].append(samples / scale)
    return {key: np.concatenate(parts) for key, parts in found.items()}


def _timed(pieces: list[_Piece]) -> _Stream:
    """Each run of consecutive payloads is timed by itself, so that a lost payload does not shift the later samples."""
    runs = (list(run) for _, run in groupby(enumerate(pieces), lambda counted: counted[1].number - counted[0]))
    times = np.concatenate([_sample_times([piece for _, piece in run]) for run in runs])
    rising = is_rising(times)
    return _Stream(times[rising], np.concatenate([piece.samples for piece in pieces])[rising])


def _sample_times(run: list[_Piece]) -> Array:
    """A sensor samples evenly, but a payload holds a few samples more or fewer. So the clock is a line through the
    payloads' starts. The last one's end is no guide, since the recording may have cut it short."""
    counts = np.cumsum([0, *(len(piece.samples) for piece in run)])
    edges = [*(piece.start for piece in run), run[-1].end]
    used = slice(-1) if len(run) > 1 else slice(None)
    period, start = np.polyfit(counts[used], edges[used], 1)
    return start + period * np.arange(counts[-1])
