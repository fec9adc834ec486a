"""A GoPro's telemetry track."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.telemetry import gpmf
from streamcorrect.telemetry.gyro.log import FEWEST_SAMPLES, GyroLog, Payload, resampled

_NAME = "the GoPro's gyro"
_WIDTHS = {"GYRO": 3, "ACCL": 3, "CORI": 4, "IORI": 4, "GRAV": 3}
_UNTURNED = 1e-3  # radians


class _Stream(NamedTuple):
    times: Array
    values: Array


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
    pieces: dict[str, list[tuple[Payload, Array]]] = defaultdict(list)
    for payload in payloads:
        scale, found = 1.0, defaultdict(list)
        for key, value in gpmf.records(payload.content):
            if key == "SCAL" and not isinstance(value[0], str):
                scale = value[0] or 1.0
            elif key in _WIDTHS and len(value) % _WIDTHS[key] == 0 and not isinstance(value[0], str):
                found[key].append(np.nan_to_num(np.reshape(value, (-1, _WIDTHS[key])) / scale))
        for key, parts in found.items():
            pieces[key].append((payload._replace(content=b""), np.concatenate(parts)))
    streams = {key: _timed(parts) for key, parts in pieces.items()}
    return {key: each for key, each in streams.items() if len(each.times) >= FEWEST_SAMPLES and np.ptp(each.times)}


def _timed(pieces: list[tuple[Payload, Array]]) -> _Stream:
    """A sensor samples evenly, but a payload holds a few samples more or fewer. So the clock is a line through the
    payloads' starts; the last one's end is no guide, since the recording cut it short."""
    values = np.concatenate([samples for _, samples in pieces])
    counts = np.cumsum([0, *(len(samples) for _, samples in pieces)])
    edges = [*(payload.start for payload, _ in pieces), pieces[-1][0].end]
    used = slice(-1) if len(pieces) > 1 else slice(None)
    period, start = np.polyfit(counts[used], edges[used], 1)
    return _Stream(start + max(period, 0) * np.arange(len(values)), values)
