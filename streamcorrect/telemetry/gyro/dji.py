"""A DJI camera's attitude, from each frame's sample of its `djmd` track."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.telemetry.gyro.log import FEWEST_SAMPLES, GyroLog, Payload
from streamcorrect.telemetry.message import Message


def dji_log(payloads: Iterable[Payload]) -> GyroLog | None:
    """An attitude takes the camera to a world whose z axis is upright."""
    table = np.array([(payload.start, *_attitude(payload.content)) for payload in payloads]).reshape(-1, 5)
    table = table[np.abs(np.linalg.norm(table[:, 1:], axis=1) - 1) < 0.1]
    times, first = np.unique(table[:, 0], return_index=True)
    if len(times) < FEWEST_SAMPLES:
        return None
    poses = Rotation.from_quat(table[first, 1:], scalar_first=True)
    gravity = poses.inv().apply([0, 0, 1])
    return GyroLog("the DJI's gyro", times, GyroLog.angles_of_poses(poses), gravity, is_built_in=True)


def _attitude(sample: bytes) -> list[float]:
    """The last that the IMU gave during the frame, or else the camera's own."""
    frame = Message(sample)[3]
    of_imu, of_camera = ([each.real(part) for part in (1, 2, 3, 4)] for each in (frame[3][2][3], frame[2][9]))
    return of_imu if any(of_imu) else of_camera
