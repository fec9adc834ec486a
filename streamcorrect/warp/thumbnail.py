"""Thumbnails: the small RGB pictures that networks and detectors take as input."""

from functools import lru_cache

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size, Units
from streamcorrect.geometry.mesh import regrid, to_pixels, unit_grid
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import Picture, Plane


class Thumbnailer:
    """Renders pictures through a fixed mesh, at `size`."""

    def __init__(self, mesh: Array, size: Size) -> None:
        self._where = regrid(mesh, size).astype(np.float32)
        some_steps = np.diff(self._where[::8], axis=1)[:, ::8]
        self._shrink = float(np.median(np.linalg.norm(some_steps, axis=-1)))
        self._reads: dict[object, tuple[int, Array]] = {}

    def __call__(self, picture: Picture) -> Array:
        channels = []
        for plane in picture.planes[: picture.to_rgb.shape[1] - 1]:
            halvings, where = self.read(plane)
            samples = plane.halved(halvings)
            channels.append(cv2.remap(samples, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))  # type: ignore[call-overload]
        rgb = cv2.transform(cv2.merge(channels), picture.to_rgb)
        rgb = rgb if rgb.dtype == np.uint8 else rgb.clip(0, 255).astype(np.uint8)
        return cv2.LUT(rgb, pq_to_sdr()) if picture.pq else rgb

    def read(self, plane: Plane) -> tuple[int, Array]:
        """Return how many times to halve a plane, and where to sample the result. Halving is OpenCV's fast case, and
        leaves too little detail to alias."""
        if (key := (plane.step, plane.offset)) not in self._reads:
            halvings, step, offset = 0, np.array(plane.step), np.array(plane.offset)
            while self._shrink / step.max() >= 2 and min(plane.shape) >> halvings >= 4:
                halvings, step, offset = halvings + 1, 2 * step, offset + step / 2
            self._reads[key] = halvings, ((self._where - offset) / step).astype(np.float32)
        return self._reads[key]


def upright_thumbnailer(in_frame: Units, size: Size, stored_size: Size, orientation: Orientation) -> Thumbnailer:
    """Return a thumbnailer that shows the positions `in_frame` (rows, cols, 2) of the upright frame."""
    return Thumbnailer(to_pixels(orientation.stored_vectors(in_frame), stored_size), size)


@lru_cache(maxsize=4)
def frame_thumbnailer(size: Size, stored_size: Size, orientation: Orientation) -> Thumbnailer:
    """Return a thumbnailer that shows the whole frame, upright."""
    pixel_centres = unit_grid((3, 3)) * (1 - 1 / np.array(size))
    return upright_thumbnailer(pixel_centres, size, stored_size, orientation)


def as_shown(picture: Picture, orientation: Orientation, pixel_aspect: float, long_side: float = np.inf) -> Array:
    """Return the whole picture as upright 8-bit RGB with square pixels, with no side longer than `long_side`."""
    width, height = orientation.pair((picture.size[0] * pixel_aspect, picture.size[1]))
    scale = min(1, long_side / max(width, height))
    size = (max(2, round(width * scale)), max(2, round(height * scale)))
    return upright_thumbnailer(unit_grid((3, 3)), size, picture.size, orientation)(picture)


def pq_to_sdr() -> Array:
    """Return a lookup table that decodes SMPTE ST 2084, rolls off the highlights, and applies an ordinary gamma."""
    signal = np.linspace(0, 1, 256) ** (1 / 78.84375)
    nits = 10000 * (np.maximum(signal - 0.8359375, 0) / (18.8515625 - 18.6875 * signal)) ** (1 / 0.1593017578125)
    return (255 * np.tanh(nits / 203) ** (1 / 2.2)).astype(np.uint8)
