"""A courtyard full of straight lines, ray-traced through any lens. Lengths are metres; y points down."""

from copy import copy
from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.model import Lens

_HALF, _FLOOR, _TOP = 5.0, 1.6, -8.4  # the walls, the ground and the sky: a cube
_TEXELS = 1000  # across a face of the cube, so a texel is a centimetre
_WALLS = ((226, 178, 128), (196, 108, 84), (232, 214, 178), (132, 166, 176))
_SKY = (120, 172, 226)
_PERSON_HEIGHT = 0.95  # at a distance of one metre


class Courtyard:
    def __init__(self, lens: Lens) -> None:
        self._rays: Array = lens.rays(to_pixels(unit_grid(lens.size), lens.size)).astype(np.float32)

    def jolted(self, turn: Rotation) -> "Courtyard":
        """Return the scene with the camera rotated by `turn`, which moves the person in the frame as well as the
        walls."""
        jolted = copy(self)
        jolted._rays = cv2.transform(self._rays, turn.as_matrix())
        return jolted

    def view(self, yaw: float = 0, pitch: float = 0, advance: float = 0) -> Array:
        """Render an RGB view, turned right by `yaw` and up by `pitch` degrees, from `advance` metres toward the far
        wall."""
        rotation = Rotation.from_euler("xy", [pitch, yaw], degrees=True).as_matrix()
        x, y, z = (axis + np.float32(1e-9) for axis in cv2.split(cv2.transform(self._rays, rotation)))
        to_side, to_end = _HALF / np.abs(x), (_HALF - advance * np.sign(z)) / np.abs(z)
        to_level = np.where(y > 0, np.float32(_FLOOR), np.float32(_TOP)) / y
        distance = np.minimum(np.minimum(to_side, to_end), to_level)
        side, level = distance == to_side, distance == to_level
        face = np.where(level, 4 + (y < 0), np.where(side, 1 + 2 * (x < 0), 2 * (z < 0))).astype(np.float32)
        x, y, z = x * distance + _HALF, y * distance - _TOP, z * distance + (advance + _HALF)
        across, down = (np.where(*choice) * (_TEXELS / 2 / _HALF) for choice in ((side, z, x), (level, z, y)))
        return cv2.remap(
            _atlas(), across.clip(0, _TEXELS - 1) + face * _TEXELS, down.clip(0, _TEXELS - 1), cv2.INTER_LINEAR
        )

    def with_person(self, view: Array, bearing: float) -> tuple[Array, Array]:
        """Add a person who faces the camera from `bearing` degrees to its right. Return the picture and their mask."""
        person, rotation = _person(), Rotation.from_euler("xy", [-12, bearing], degrees=True).as_matrix()
        x, y, z = cv2.split(cv2.transform(self._rays, rotation.T))
        scale = np.float32(len(person) / _PERSON_HEIGHT) / np.maximum(z, np.float32(0.05))
        # The photo's last row is continued, so that the body reaches the bottom of the frame.
        rows = np.minimum(y * scale + len(person) / 2, len(person) - 1)
        layer = cv2.remap(person, x * scale + person.shape[1] / 2, rows, cv2.INTER_LINEAR)
        alpha = layer[..., 3].astype(np.float32) / 255
        return cv2.blendLinear(np.ascontiguousarray(layer[..., :3]), view, alpha, 1 - alpha), alpha > 0.5


@cache
def _person() -> Array:
    content = np.frombuffer(files(__package__).joinpath("person.webp").read_bytes(), np.uint8)
    return cv2.cvtColor(np.asarray(cv2.imdecode(content, cv2.IMREAD_UNCHANGED)), cv2.COLOR_BGRA2RGBA)


@cache
def _atlas() -> Array:
    """Return the textures of the four walls, the ground and the sky, side by side."""
    random = np.random.default_rng(0)
    faces = [_wall(colour, random) for colour in _WALLS] + [_ground(random), np.full((_TEXELS, _TEXELS, 3), _SKY)]
    return cv2.GaussianBlur(np.hstack(faces).clip(0, 255).astype(np.uint8), (0, 0), 0.8)


def _mottled(colour: tuple[int, int, int], random: np.random.Generator) -> Array:
    layers = (cv2.resize(random.normal(0, 3.5, (side, side)), (_TEXELS, _TEXELS)) for side in (8, 40, 160))
    return np.add(colour, sum(layers, np.zeros((_TEXELS, _TEXELS)))[..., None])


def _wall(colour: tuple[int, int, int], random: np.random.Generator) -> Array:
    wall, roof, trim = _mottled(colour, random), int(random.integers(300, 360)), (244, 240, 230)
    wall[:roof] = _SKY
    wall[roof : roof + 22] = (74, 62, 60)
    wall[690:702], wall[955:] = trim, np.multiply(colour, 0.55)
    wall[roof:, :10] = wall[roof:, -10:] = trim
    for top, bottom in ((440, 620), (750, 900)):
        for left in range(70, 900, 185):
            wall[top - 8 : bottom + 12, left - 8 : left + 128] = trim
            wall[top:bottom, left : left + 120] = np.add((44, 66, 88), random.uniform(0, 45))
            wall[top:bottom, left + 57 : left + 63] = wall[top + 50 : top + 56, left : left + 120] = trim
    return wall


def _ground(random: np.random.Generator) -> Array:
    ground = _mottled((168, 162, 152), random)
    ground += np.kron(random.normal(0, 9, (10, 10)), np.ones((100, 100)))[..., None]
    joints = np.arange(_TEXELS) % 100 < 4
    ground[joints], ground[:, joints] = 92, 92
    return ground
