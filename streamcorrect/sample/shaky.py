"""The courtyard, filmed by a shaking camera with a rolling shutter. Every pose of the camera is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Mesh, Rays
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.sample.courtyard import Courtyard

RATE = 30
_DOME = Lens.fisheye((1100, 1100), 270)
_TREMORS = np.geomspace(1.2, 8, 7)[:, None]  # Hz
_PHASES = np.random.default_rng(5).uniform(0, 2 * np.pi, (len(_TREMORS), 3))
_LOG_RATE = 500


def tremor(times: Array) -> Array:
    """Return the roll, pitch and yaw (..., 3) of a hand's tremor at these times, in degrees."""
    return (np.sin(2 * np.pi * _TREMORS * times[..., None, None] + _PHASES) / _TREMORS).sum(axis=-2)


@dataclass(frozen=True)
class ShakyCamera:
    lens: Lens
    angles: Callable[[Array], Array]  # gives the roll, pitch and yaw (n, 3) at n times, in degrees
    readout: float = 0  # seconds

    def poses(self, times: Array) -> Rotation:
        return Rotation.from_euler("zxy", self.angles(times), degrees=True)

    def frames(self, count: int) -> Iterator[Array]:
        rays = self.lens.rays(to_pixels(unit_grid(self.lens.size), self.lens.size))
        for index in range(count):
            by_row = self.poses(self._times(index, np.arange(len(rays)))).as_matrix()
            where = _DOME.pixels(rays @ by_row.swapaxes(1, 2)).astype(np.float32)
            yield cv2.remap(_dome(), where, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]

    def world_rays(self, meshes: Mesh) -> Rays:
        """Return the direction in the world of 9 by 9 of each frame's nodes, as (frames, 9, 9, 3)."""
        rows, cols = (np.linspace(0, side - 1, 9).round().astype(int) for side in meshes.shape[1:3])
        nodes = meshes[:, rows][:, :, cols].astype(float)
        times = self._times(np.arange(len(nodes))[:, None, None], nodes[..., 1])
        return self.poses(times.ravel()).apply(self.lens.rays(nodes).reshape(-1, 3)).reshape(*times.shape, 3)

    def shake(self, meshes: Mesh, start: int = 0) -> float:
        """Return the RMS second difference in time of `world_rays`, from frame `start` on."""
        return float(np.sqrt(np.square(np.diff(self.world_rays(meshes)[start:], 2, axis=0)).sum(axis=-1).mean()))

    def tilts(self, meshes: Mesh) -> Array:
        """Return how many degrees each frame's middle row is off level."""
        rays = self.world_rays(meshes)
        across = rays[:, 4, -1] - rays[:, 4, 0]
        return np.degrees(np.arcsin(across[:, 1] / np.linalg.norm(across, axis=1)))

    def gyro(self, start: float, end: float) -> tuple[Array, Array, Array]:
        """Return sample times, angular velocities and accelerometer readings, in the camera's axes."""
        times, instant = np.arange(start, end, 1 / _LOG_RATE), 1e-4
        rates = (self.poses(times - instant).inv() * self.poses(times + instant)).as_rotvec() / (2 * instant)
        return times, rates, self.poses(times).inv().apply([0, -1, 0])

    def write_gcsv(self, path: Path, seconds: float) -> Path:
        """Write the gyro log of a logger that is mounted askew, has a bias, and was started before the camera."""
        times, rates, forces = self.gyro(-1.3, seconds + 1)
        mount = Rotation.from_euler("xz", [70, 180], degrees=True)
        table = np.column_stack([1000 * (times - times[0]), 1e4 * mount.apply(rates) + 60, 1e4 * mount.apply(forces)])
        header = "GYROFLOW IMU LOG\ntscale,0.001\ngscale,0.0001\nascale,0.0001\nt,gx,gy,gz,ax,ay,az"
        np.savetxt(path, table.round(), "%d", ",", header=header, comments="")
        return path

    def _times(self, index: Array | int, rows: Array) -> Array:
        return index / RATE + self.readout * (rows / (self.lens.size[1] - 1) - 0.5)


@cache
def _dome() -> Array:
    return cv2.GaussianBlur(Courtyard(_DOME).view(), (0, 0), 0.8)
