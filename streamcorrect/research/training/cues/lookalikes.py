"""Camera footage that could be taken for graphics: blank skies, darkness, and patterns seen through a lens."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.cues import cell_centres
from streamcorrect.lens.model import Lens
from streamcorrect.research.training.cues.example import Example
from streamcorrect.research.training.cues.graphics import drawn
from streamcorrect.research.training.cues.page import Box, Page, clouds, gradient, paper_colour, vivid_colour
from streamcorrect.research.training.cues.views import any_photo, finished
from streamcorrect.research.training.pictures import Pictures
from streamcorrect.sample.courtyard import Courtyard

_WALL = 640  # pixels


def lookalike_example(pictures: Pictures, size: Size, random: Generator) -> Example:
    makers = (_blank, _dark, _filmed_pattern, _filmed_page, _painted_room, _courtyard, _level_photo)
    make = makers[random.choice(len(makers), p=(0.1, 0.1, 0.18, 0.1, 0.12, 0.1, 0.3))]
    example = Example(make(pictures, size, random))
    return example if make is _blank or random.random() < 0.5 else finished(example, random)


def _blank(pictures: Pictures, size: Size, random: Generator) -> Array:
    """A sky, a wall or fog, with nothing written on it."""
    rgb = gradient(size, random) * random.uniform(0.1, 1) + random.uniform(0, 8) * clouds(size, 4, random, 4)[..., None]
    return np.asarray(rgb.clip(0, 255), np.uint8)


def _dark(pictures: Pictures, size: Size, random: Generator) -> Array:
    """Only the highlights show, or else only the shadows."""
    curve = np.linspace(0, 1, 256) ** random.uniform(3, 9)
    curve = curve if random.random() < 0.7 else 1 - curve[::-1]
    return cv2.LUT(_level_photo(pictures, size, random), (255 * curve).astype(np.uint8))


def _level_photo(pictures: Pictures, size: Size, random: Generator) -> Array:
    """Untouched, with its windows and shelves square to the frame."""
    return cv2.resize(any_photo(pictures, random), size, interpolation=cv2.INTER_AREA)


def _filmed_pattern(pictures: Pictures, size: Size, random: Generator) -> Array:
    return _on_a_wall(_pattern(random), size, random)


def _filmed_page(pictures: Pictures, size: Size, random: Generator) -> Array:
    """A screen or a poster among its surroundings."""
    wall = Page(cv2.resize(any_photo(pictures, random), (_WALL, _WALL)), random)
    wall.paste(
        Box.around(0.5, 0.5, *random.uniform(0.15, 0.4) * np.array([1, 0.6])), drawn(pictures, (640, 384), random)
    )
    return _on_a_wall(wall.rgb, size, random)


def _courtyard(pictures: Pictures, size: Size, random: Generator) -> Array:
    """A rendered scene, often square to a straight lens."""
    lens = (Lens.rectilinear if random.random() < 0.6 else Lens.fisheye)(size, random.uniform(65, 140))
    yaw, pitch = random.normal(0, (30, 10)) * random.integers(2)
    courtyard = Courtyard(lens)
    view = courtyard.view(yaw + 90 * random.integers(4), pitch, random.uniform(-2, 2))
    return courtyard.with_person(view, random.uniform(-40, 40))[0] if random.random() < 0.4 else view


def _pattern(random: Generator) -> Array:
    """A checkerboard, a grid, or a wall with windows."""
    page, kind = Page.plain((_WALL, _WALL), paper_colour(random), random), random.integers(3)
    count, ink, width = 2 * page.count(3, 18), page.ink(), page.count(1, 3)
    for index, cell in enumerate(Box(0, 0, 1, 1).cells(count, count)):
        if kind == 0 and (index + index // count) % 2:
            page.paste(cell, np.full((1, 1, 3), ink, np.uint8))
        elif kind == 1:
            page.line([cell.at(0, 1), cell.at(1, 1), cell.at(1, 0)], ink, width)
        elif kind == 2 and page.chance(0.6):
            page.rectangle(cell.part(0.2, 0.2, 0.8, 0.8), ink if width > 1 else vivid_colour(random))
    return page.rgb


def _turned_rays(size: Size, spread: float, random: Generator) -> Array:
    """Of a wide lens that is turned by about `spread` degrees, at twice the size."""
    rays = Lens.fisheye(size, random.uniform(95, 165)).rays(cell_centres(size, (size[0] // 2, size[1] // 2)))
    turn = Rotation.from_rotvec(random.normal(0, spread, 3), degrees=True).as_matrix()
    return cv2.resize((rays @ turn.T).astype(np.float32), (2 * size[0], 2 * size[1]))


def _on_a_wall(wall: Array, size: Size, random: Generator) -> Array:
    x, y, z = cv2.split(_turned_rays(size, random.choice([0, 12]), random))
    scale = np.float32(_WALL * random.uniform(0.15, 0.35)) / np.maximum(z, 0.05)
    large = cv2.remap(wall, x * scale + _WALL / 2, y * scale + _WALL / 2, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return cv2.resize(large, size, interpolation=cv2.INTER_AREA)


def _painted_room(pictures: Pictures, size: Size, random: Generator) -> Array:
    """The inside of a box with flat colours and patterns, as a game or a simulator would render it."""
    rays = _turned_rays(size, 20, random) / random.uniform((1, 0.5, 1), (2, 1, 2)).astype(np.float32)
    x, y, z = cv2.split(rays)
    reach = np.maximum(np.maximum(np.abs(x), np.abs(y)), np.abs(z))
    is_level, is_side = np.abs(y) == reach, np.abs(x) == reach
    across, along = np.where(is_side, z, x) / reach, np.where(is_level, z, y) / reach
    sky = gradient((_WALL, _WALL), random) if random.random() < 0.6 else _pattern(random)
    faces = np.vstack([_pattern(random), _pattern(random), sky])
    face = (is_level * (1 + (y < 0))).astype(np.float32)
    large = cv2.remap(
        faces, (across + 1) * (_WALL / 2 - 1), (along + 1) * (_WALL / 2 - 1) + face * _WALL, cv2.INTER_LINEAR
    )
    return cv2.resize(large, size, interpolation=cv2.INTER_AREA)
