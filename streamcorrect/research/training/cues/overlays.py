"""What cameras and editors burn into footage. With any of it, a frame is still camera footage."""

import cv2
import numpy as np
from numpy.random import Generator

from streamcorrect.arrays import Array
from streamcorrect.research.training.cues.page import BLACK, WHITE, Box, Page, paper_colour, vivid_colour


def overlaid(rgb: Array, random: Generator) -> Array:
    height, width = rgb.shape[:2]
    page = Page(cv2.resize(rgb, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST), random)
    overlays = (_subtitle, _banner, logo, _readouts, _gauges, _headline)
    for index in random.choice(len(overlays), page.count(1, 3), replace=False):
        overlays[index](page)
    return cv2.resize(page.rgb, (width, height), interpolation=cv2.INTER_AREA)


def between_bars(size: tuple[int, int], random: Generator) -> Array:
    """The mask (height, width) of what a letterbox or a pillarbox leaves."""
    seen = np.zeros(size[::-1], bool)
    is_letterbox = random.random() < (0.55 if size[0] > size[1] else 0.9)
    along = seen if is_letterbox else seen.T
    bar = int(len(along) * random.uniform(0.05, 0.2 if is_letterbox == (size[0] > size[1]) else 0.35))
    along[bar:-bar] = True
    return seen


def logo(page: Page) -> None:
    x, y = (page.random.choice([0.1, 0.88]) + page.random.normal(0, 0.015) for _ in range(2))
    box = page.square(x, y, page.random.uniform(0.07, 0.18))
    (page.ellipse if page.chance(0.5) else page.rectangle)(box, vivid_colour(page.random))
    page.text(x, y, page.words(page.count(2, 6)), page.random.uniform(0.03, 0.07), WHITE, "mm")


def _subtitle(page: Page) -> None:
    box = Box.around(
        0.5, page.random.uniform(0.78, 0.92), page.random.uniform(0.4, 0.9), page.random.uniform(0.06, 0.16)
    )
    if page.chance(0.5):
        page.rectangle(box, (*BLACK, page.count(130, 255)))
    page.paragraph(box.part(0, 0.1, 1, 0.9), page.random.uniform(0.04, 0.07), WHITE, centred=True)


def _banner(page: Page) -> None:
    """A lower third, or a ticker from side to side."""
    top = page.random.uniform(0.7, 0.9) if page.chance(0.8) else 0
    left, right = (0, 1) if page.chance(0.5) else (0.05, page.random.uniform(0.4, 0.95))
    box = Box(left, top, right, top + page.random.uniform(0.07, 0.2))
    page.rectangle(box, (*paper_colour(page.random), 255 if page.chance(0.7) else 180))
    page.paragraph(box.part(0.03, 0.15, 0.97, 0.85), page.random.uniform(0.035, 0.07), page.ink(box))


def _readouts(page: Page) -> None:
    y = float(page.random.choice([0.04, 0.95]))
    if page.chance(0.3):
        page.rectangle(Box.around(0.5, y, 1, 0.1), BLACK)
    ink = WHITE if page.chance(0.7) else vivid_colour(page.random)
    for x in page.random.choice([0.02, 0.27, 0.52, 0.76], page.count(1, 4), replace=False):
        page.text(x, y, page.number(), page.random.uniform(0.035, 0.06), ink)


def _gauges(page: Page) -> None:
    for x in page.random.choice([0.12, 0.88], page.count(1, 2), replace=False):
        y = float(page.random.choice([0.2, 0.78]))
        dial = page.square(x, y, page.random.uniform(0.18, 0.34))
        page.ellipse(dial, (*BLACK, page.count(0, 200)), WHITE, page.count(2, 6))
        page.line([(x, y), dial.at(*page.random.random(2))], vivid_colour(page.random), 3)
        page.text(*dial.at(0.5, 0.7), page.number(), 0.05, WHITE, "mm")


def _headline(page: Page) -> None:
    ink = WHITE if page.chance(0.7) else vivid_colour(page.random)
    words = page.words(page.count(5, 18))
    page.text(0.5, page.random.uniform(0.15, 0.8), words, page.random.uniform(0.07, 0.17), ink, "mm")
