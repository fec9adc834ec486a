"""A page to draw random text and shapes on. Boxes and sizes are in shares of the page."""

import colorsys
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from streamcorrect.arrays import Array, Size

Colour = tuple[int, ...]  # RGB, or RGBA
BLACK, WHITE = (0, 0, 0), (255, 255, 255)

_FONT_FOLDERS = ("/usr/share/fonts", "/System/Library/Fonts/Supplemental", "C:/Windows/Fonts")
_SYLLABLES = "the an in re on at en ter ing ly com pro ver sum mer day we go ri de st ch ex ou qu al is ka by of to"


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def at(self, x: float, y: float) -> tuple[float, float]:
        """The place on the page of a point that is given in shares of this box."""
        return self.left + x * self.width, self.top + y * self.height

    def part(self, left: float, top: float, right: float, bottom: float) -> "Box":
        return Box(*self.at(left, top), *self.at(right, bottom))

    def cells(self, cols: int, rows: int, gap: float = 0) -> list["Box"]:
        """Row by row, each with a margin of `gap` of its own size."""
        corners = [(col / cols, row / rows) for row in range(rows) for col in range(cols)]
        return [self.part(x, y, x + 1 / cols, y + 1 / rows).part(gap, gap, 1 - gap, 1 - gap) for x, y in corners]


WHOLE = Box(0, 0, 1, 1)


class Page:
    def __init__(self, rgb: Array, random: Generator) -> None:
        self.random, self._image = random, Image.fromarray(rgb)
        self._draw = ImageDraw.Draw(self._image, "RGBA")
        self._font_file = _font_files()[random.integers(len(_font_files()))]

    @classmethod
    def plain(cls, size: Size, colour: Colour, random: Generator) -> "Page":
        return cls(np.full((size[1], size[0], 3), colour, np.uint8), random)

    @property
    def rgb(self) -> Array:
        return np.array(self._image)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def count(self, least: int, most: int) -> int:
        return int(self.random.integers(least, most + 1))

    def pixel_size(self, box: Box) -> Size:
        return max(2, round(box.width * self._image.width)), max(2, round(box.height * self._image.height))

    def square(self, x: float, y: float, side: float) -> Box:
        """`side` is a share of the page's shorter side."""
        pixels = side * min(self._image.size)
        return Box.around(x, y, pixels / self._image.width, pixels / self._image.height)

    def ink(self, box: Box = WHOLE) -> Colour:
        """A colour that can be read on what the box holds."""
        if self.chance(0.25):
            return vivid_colour(self.random)
        behind = self._image.resize((4, 4), Image.Resampling.NEAREST, self._pixels_within(box))
        is_light = np.array(behind).mean() > 140
        return (self.count(0, 60) if is_light else self.count(215, 255),) * 3

    def rectangle(self, box: Box, fill: Colour | None, outline: Colour | None = None, width: int = 1) -> None:
        radius = self.count(3, 12) if self.chance(0.25) else 0
        self._draw.rounded_rectangle(self._pixels(box), radius, fill, outline, width)

    def ellipse(self, box: Box, fill: Colour | None, outline: Colour | None = None, width: int = 1) -> None:
        self._draw.ellipse(self._pixels(box), fill, outline, width)

    def sector(self, box: Box, start: float, end: float, fill: Colour) -> None:
        self._draw.pieslice(self._pixels(box), start, end, fill)

    def line(self, points: list[tuple[float, float]], colour: Colour, width: int = 1) -> None:
        self._draw.line([(x * self._image.width, y * self._image.height) for x, y in points], colour, width)

    def polygon(self, points: list[tuple[float, float]], fill: Colour) -> None:
        self._draw.polygon([(x * self._image.width, y * self._image.height) for x, y in points], fill)

    def paste(self, box: Box, rgb: Array) -> None:
        left, top, _, _ = self._pixels(box)
        self._image.paste(Image.fromarray(rgb).resize(self.pixel_size(box)), (left, top))

    def text(self, x: float, y: float, words: str, height: float, ink: Colour, anchor: str = "lm") -> None:
        """`height` is a share of the page's shorter side."""
        place = (x * self._image.width, y * self._image.height)
        font = _font(self._font_file, max(5, round(height * min(self._image.size))))
        self._draw.text(place, words, ink, font, anchor)

    def paragraph(
        self, box: Box, height: float, ink: Colour | None, centred: bool = False, spacing: float = 1.4
    ) -> None:
        """Ragged lines that fill the box. With no `ink`, each line has its own colour, as code has."""
        letter = self.square(0, 0, height)
        for y in np.arange(box.top + letter.height / 2, box.bottom, spacing * letter.height):
            words = self.words(int(self.random.uniform(0.35, 1) * box.width / (0.56 * letter.width)))
            x, anchor = (box.at(0.5, 0)[0], "mm") if centred else (box.left, "lm")
            self.text(x, float(y), words, height, ink or vivid_colour(self.random), anchor)

    def words(self, letters: int) -> str:
        syllables = self.random.choice(_SYLLABLES.split(), letters + 1)
        words = "".join(syllable + " " * self.chance(0.4) for syllable in syllables)[: max(letters, 2)]
        return (words.upper(), words.title(), words.capitalize())[min(self.count(0, 4), 2)]

    def number(self) -> str:
        return ("{}", "{}%", "{}.5", "{} km/h", "12:{}:07", "2024/05/{}")[self.count(0, 5)].format(self.count(10, 59))

    def _pixels(self, box: Box) -> tuple[int, int, int, int]:
        left, top, right, bottom = np.multiply(box, self._image.size * 2).round().astype(int).tolist()
        return left, top, max(right, left + 1), max(bottom, top + 1)

    def _pixels_within(self, box: Box) -> tuple[int, int, int, int]:
        return self._pixels(Box(*np.clip(box, 0, 0.98)))


def vivid_colour(random: Generator) -> Colour:
    rgb = colorsys.hsv_to_rgb(random.random(), random.uniform(0.35, 1), random.uniform(0.45, 1))
    return tuple(round(255 * value) for value in rgb)


def paper_colour(random: Generator) -> Colour:
    """White, black, a pale tint, a dark shade or a vivid colour."""
    vivid = np.array(vivid_colour(random))
    colours = (WHITE, BLACK, 225 + vivid * 30 // 255, vivid // 4 + 8, vivid)
    return tuple(map(int, colours[random.choice(len(colours), p=(0.3, 0.2, 0.15, 0.2, 0.15))]))


def gradient(size: Size, random: Generator) -> Array:
    """A linear, radial or cloudy blend of two colours."""
    x, y = np.meshgrid(np.linspace(-1, 1, 48), np.linspace(-1, 1, 48))
    angle = random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
    fields = (x * np.cos(angle) + y * np.sin(angle), np.hypot(x, y), clouds((48, 48), 3, random))
    blend = fields[random.choice(3, p=(0.55, 0.25, 0.2))][..., None]
    blend = (blend - blend.min()) / np.ptp(blend)
    rgb = blend * vivid_colour(random) + (1 - blend) * paper_colour(random)
    return cv2.resize(rgb.astype(np.uint8), size)


def clouds(size: Size, cells: int, random: Generator, octaves: int = 1) -> Array:
    """Smooth noise with a deviation of about 1, whose largest features are `cells` to a side."""
    grids = (random.standard_normal((cells << octave,) * 2, np.float32) * 0.6**octave for octave in range(octaves))
    return np.sum([cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC) for grid in grids], axis=0)


@cache
def _font_files() -> list[Path | None]:
    """The system's fonts, and None for Pillow's own."""
    return [None, *sorted(path for folder in _FONT_FOLDERS for path in Path(folder).rglob("*.ttf"))]


@lru_cache(maxsize=256)
def _font(file: Path | None, pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return (
        ImageFont.truetype(file, pixels, layout_engine=ImageFont.Layout.BASIC)
        if file
        else ImageFont.load_default(pixels)
    )
