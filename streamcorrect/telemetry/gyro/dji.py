"""A DJI camera's attitude, from each frame's sample of its `djmd` track."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.telemetry.gyro.log import FEWEST_SAMPLES, GyroLog, Payload, is_rising, plausible_readout
from streamcorrect.telemetry.message import Message

_QUATERNION = np.dtype([("tag", "u1"), ("part", "<f4")])  # four of these, when no part is zero and so left out
_QUATERNION_TAGS = bytes(number << 3 | 5 for number in (1, 2, 3, 4))


class _Frame(NamedTuple):
    start: float  # seconds on the clip's clock, which its container may have rounded
    sensor_time: float  # seconds since the camera was switched on
    phases: Array  # when each attitude was measured, in frame periods from the frame's start
    attitudes: Array  # (n, 4), w first


def dji_log(payloads: Iterable[Payload]) -> GyroLog | None:
    """An attitude takes the camera's axes to those of a world whose z axis is upright."""
    frames, nanoseconds = [], 0
    for payload in payloads:
        sample = Message(payload.content)
        nanoseconds = nanoseconds or sample[1][4].integer(1)
        if frame := _frame(payload.start, sample[3]):
            frames.append(frame)
    if len(frames) < 2:
        return None
    starts, slowed = _frame_times(frames)
    period = np.median(np.diff(starts))
    times = np.concatenate([start + frame.phases * period for start, frame in zip(starts, frames, strict=True)])
    rising = is_rising(times)
    if rising.sum() < FEWEST_SAMPLES:
        return None
    poses = Rotation.from_quat(np.concatenate([frame.attitudes for frame in frames])[rising], scalar_first=True)
    angles, gravity = GyroLog.angles_of_poses(poses), poses.apply([0, 0, 1], inverse=True)
    readout = plausible_readout(nanoseconds / 1e9 * slowed)
    return GyroLog("the DJI's gyro", times[rising], angles, gravity, is_built_in=True, readout=readout)


def _frame(start: float, frame: Message) -> _Frame | None:
    """The schemas are told apart by their shape, since a trimmed file has lost the sample that names its own."""
    imu, camera = frame[3], frame[2]
    wa530, oq101, wm169 = imu[4], imu[2][1], imu[2]
    series = next((each for each in (wa530, oq101, wm169) if each.repeated(3)), None)
    attitudes = _quaternions(series.repeated(3) if series else camera.repeated(9))
    lead = series.real(4) if series else 0  # in samples, before the frame's first row is exposed
    phases = (np.arange(len(attitudes)) - (lead if abs(lead) <= len(attitudes) else 0)) / max(len(attitudes), 1)
    sound = np.abs(np.linalg.norm(attitudes, axis=1) - 1) < 0.1
    return _Frame(start, frame[1].integer(2) / 1e6, phases[sound], attitudes[sound]) if sound.any() else None


def _quaternions(messages: list[bytes]) -> Array:
    """There are 2,000 a second, so those with all four parts are read as one array."""
    joined = b"".join(messages)
    if len(joined) == 4 * _QUATERNION.itemsize * len(messages) and joined[::5] == _QUATERNION_TAGS * len(messages):
        parts = np.frombuffer(joined, _QUATERNION)["part"]
    else:
        parts = np.array([message.real(part) for message in map(Message, messages) for part in (1, 2, 3, 4)])
    return np.where(np.isfinite(parts), parts, 0).astype(float).reshape(-1, 4)


def _frame_times(frames: list[_Frame]) -> tuple[Array, float]:
    """Return when each began on the clip's clock, and how many times slower than life the clip plays."""
    starts, sensed = np.array([(frame.start, frame.sensor_time) for frame in frames]).T
    if not (np.diff(sensed) > 0).all():
        return starts, 1
    slowed, first = np.polyfit(sensed - sensed[0], starts, 1)
    exact = first + slowed * (sensed - sensed[0])
    agrees = np.abs(exact - starts).max() < np.median(np.diff(starts)) / 2
    return (exact, float(slowed)) if agrees else (starts, 1)
