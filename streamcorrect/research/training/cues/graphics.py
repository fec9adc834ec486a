"""Graphics to learn from: titles, charts, slides, screens, call galleries, discs and drawings."""

import cv2
import numpy as np
from numpy.random import Generator

from streamcorrect.arrays import Array, Size
from streamcorrect.research.training.cues.charts import chart
from streamcorrect.research.training.cues.example import Example
from streamcorrect.research.training.cues.overlays import logo
from streamcorrect.research.training.cues.page import (
    BLACK,
    WHITE,
    WHOLE,
    Box,
    Page,
    clouds,
    gradient,
    paper_colour,
    vivid_colour,
)
from streamcorrect.research.training.cues.views import any_photo, wide_footage
from streamcorrect.research.training.pictures import Pictures


def graphics_example(pictures: Pictures, size: Size, random: Generator) -> Example:
    rgb = cv2.resize(drawn(pictures, (2 * size[0], 2 * size[1]), random), size, interpolation=cv2.INTER_AREA)
    if random.random() < 0.1:
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if random.random() < 0.08:  # fading in or out
        rgb = cv2.convertScaleAbs(rgb, alpha=random.uniform(0.3, 0.8))
    if random.random() < 0.3:
        encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(65, 96))])[1]
        rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return Example(rgb, is_graphics=True)


def drawn(pictures: Pictures, size: Size, random: Generator) -> Array:
    layouts = (_title, _dashboard, _slide, _inset, _screen, _gallery, _disc, _drawing)
    layout = layouts[random.choice(len(layouts), p=(0.19, 0.12, 0.12, 0.13, 0.16, 0.11, 0.09, 0.08))]
    is_blended = layout is not _disc and random.random() < (0.4 if layout is _title else 0.15)
    page = Page(gradient(size, random), random) if is_blended else Page.plain(size, paper_colour(random), random)
    layout(page, pictures)
    return page.rgb


def _title(page: Page, pictures: Pictures) -> None:
    random, ink = page.random, page.ink()
    is_framed = page.chance(0.3)
    if is_framed:
        frame = Box.around(0.5, 0.5, random.uniform(0.6, 0.95), random.uniform(0.4, 0.92))
        (page.rectangle if page.chance(0.8) else page.ellipse)(frame, None, ink, page.count(1, 10))
    if is_framed and page.chance(0.3):
        return
    if page.chance(0.2):  # credits
        page.paragraph(Box(0.2, 0.05, 0.8, 0.95), random.uniform(0.03, 0.06), ink, True, random.uniform(1.3, 2.2))
        return
    height, y = random.uniform(0.05, 0.22), random.normal(0.46, 0.09)
    page.text(random.normal(0.5, 0.05), y, page.words(page.count(3, int(1.8 / height))), height, ink, "mm")
    if page.chance(0.3):
        page.line([(0.2, y + 0.6 * height), (0.8, y + 0.6 * height)], page.ink(), page.count(1, 6))
    if page.chance(0.6):
        below = Box(0.2, y + 0.8 * height, 0.8, y + 0.8 * height + random.uniform(0.05, 0.2))
        page.paragraph(below, random.uniform(0.03, 0.07), page.ink(), centred=True)
    _ornaments(page)


def _ornaments(page: Page) -> None:
    if page.chance(0.25):
        logo(page)
    for _ in range(page.count(1, 4) if page.chance(0.25) else 0):
        x, y = page.random.choice([0.03, 0.97], 2)
        place = page.square(x, y, page.random.uniform(0.15, 0.8))
        (page.ellipse if page.chance(0.7) else page.rectangle)(place, (*vivid_colour(page.random), page.count(70, 255)))


def _dashboard(page: Page, pictures: Pictures) -> None:
    for cell in [WHOLE] if page.chance(0.65) else WHOLE.cells(page.count(1, 3), 2, 0.04):
        chart(page, cell)
    if page.chance(0.5):
        page.text(0.5, 0.035, page.words(20), 0.045, page.ink(), "mm")


def _heading(page: Page) -> None:
    bar = Box(0, 0, 1, 0.16)
    if page.chance(0.4):
        page.rectangle(bar, vivid_colour(page.random))
    page.text(0.05, 0.085, page.words(page.count(8, 26)), page.random.uniform(0.05, 0.09), page.ink(bar))


def _slide(page: Page, pictures: Pictures) -> None:
    _ornaments(page)
    _heading(page)
    for column in Box(0.03, 0.18, 0.97, 0.97).cells(page.count(1, 2), 1, 0.04):
        _content(page, pictures, column, page.random.uniform(0.035, 0.06))


def _content(page: Page, pictures: Pictures, box: Box, text_height: float) -> None:
    kind = page.random.random()
    if kind < 0.5:
        ink = page.ink(box) if page.chance(0.85) else None
        text = box.part(0.03, 0.03, 0.97, page.random.uniform(0.5, 0.97))
        page.paragraph(text, text_height, ink, spacing=page.random.uniform(1.2, 2))
    elif kind < 0.72:
        chart(page, box)
    else:
        _footage(page, pictures, box)


def _footage(page: Page, pictures: Pictures, box: Box) -> None:
    size = page.pixel_size(box)
    is_wide = bool(pictures.panoramas) and min(size) > 64 and page.chance(0.3)
    page.paste(
        box, wide_footage(pictures, size, page.random) if is_wide else _cut(any_photo(pictures, page.random), size)
    )


def _cut(photo: Array, size: Size) -> Array:
    """The middle of a photo, in the shape of `size`."""
    scale = min(photo.shape[1] / size[0], photo.shape[0] / size[1])
    width, height = (max(1, int(side * scale)) for side in size)
    left, top = (photo.shape[1] - width) // 2, (photo.shape[0] - height) // 2
    return photo[top : top + height, left : left + width]


def _inset(page: Page, pictures: Pictures) -> None:
    """Footage in a slide, or a narrow clip on a blurred copy of a picture."""
    random = page.random
    if page.chance(0.15):
        blurred = cv2.GaussianBlur(cv2.resize(any_photo(pictures, random), (48, 48)), (0, 0), 1.5)
        page.paste(WHOLE, blurred)
        _footage(page, pictures, Box.around(0.5, 0.5, random.uniform(0.3, 0.6), 1))
        return
    width = random.uniform(0.4, 0.86)
    height = min(width * random.uniform(0.85, 1.2), 0.8)
    x, y = 0.5 + (0.96 - width) * random.choice([0, random.uniform(-0.5, 0.5)]), 0.57
    if x - width / 2 > 0.25:
        page.paragraph(Box(0.03, 0.25, x - width / 2, 0.8), 0.04, page.ink())
    if page.chance(0.85) or page.rgb.max() < 40:  # on bare black, it would be footage between bars
        _heading(page)
    _footage(page, pictures, Box.around(x, y, width, height))


def _screen(page: Page, pictures: Pictures) -> None:
    """One application that fills the screen, or a desktop with windows."""
    random = page.random
    if page.chance(0.5):
        _window(page, pictures, WHOLE)
        return
    if page.chance(0.6):
        _footage(page, pictures, WHOLE)
    _icons(page, Box(0, 0.95, 1, 1))
    for _ in range(page.count(1, 3)):
        centre, extent = random.uniform(0.35, 0.65, 2), random.uniform(0.5, 0.8, 2)
        _window(page, pictures, Box.around(centre[0], centre[1], extent[0], extent[1]))


def _window(page: Page, pictures: Pictures, box: Box) -> None:
    random, text_height = page.random, page.random.uniform(0.018, 0.034)
    shade = int(random.choice([255, 245, 30, 12]))
    page.rectangle(box, (shade,) * 3, (128,) * 3)
    toolbar = random.uniform(0.04, 0.12)
    _icons(page, box.part(0, 0, 1, toolbar))
    sidebar = random.uniform(0.12, 0.28) if page.chance(0.6) else 0
    if sidebar:
        side = box.part(0, toolbar, sidebar, 1)
        page.rectangle(side, (abs(shade - 22),) * 3)
        page.paragraph(side.part(0.1, 0.03, 0.9, 0.8), text_height, page.ink(side), spacing=1.9)
    body = box.part(sidebar, toolbar, 1, 1)
    for cell in [body.part(0.02, 0.02, 0.98, 0.9)] if page.chance(0.5) else body.cells(page.count(1, 3), 2, 0.05):
        _content(page, pictures, cell, text_height)


def _icons(page: Page, bar: Box) -> None:
    page.rectangle(bar, paper_colour(page.random) if page.chance(0.4) else (page.count(30, 235),) * 3)
    for cell in bar.cells(26, 1):
        if page.chance(0.3):
            page.rectangle(page.square(*cell.at(0.5, 0.5), 0.028), vivid_colour(page.random))
        elif page.chance(0.3):
            page.text(*cell.at(0, 0.5), page.words(4), 0.022, page.ink(bar))


def _gallery(page: Page, pictures: Pictures) -> None:
    """A video call, or a split screen."""
    random = page.random
    if page.chance(0.75):
        page.rectangle(Box(-1, -1, 2, 2), (page.count(0, 45),) * 3)
    has_toolbar, has_names = page.chance(0.5), page.chance(0.7)
    if has_toolbar:
        _icons(page, Box(0, 0.92, 1, 1))
    cols = page.count(2, 5)
    area = Box(0, 0.04, 1, 0.91) if has_toolbar else WHOLE
    for tile in area.cells(cols, page.count(cols - 1, cols), random.choice([0, 0.01, 0.03])):
        if page.chance(0.12):
            page.rectangle(tile, (50, 50, 55))
            page.ellipse(page.square(*tile.at(0.5, 0.5), 0.4 / cols), vivid_colour(random))
        else:
            page.paste(tile, _cut(pictures.people[random.integers(len(pictures.people))].rgb, page.pixel_size(tile)))
        if has_names:
            page.rectangle(tile.part(0, 0.88, 0.4, 1), (*BLACK, 160))
            page.text(*tile.at(0.02, 0.94), page.words(9), 0.08 * tile.height, WHITE)


def _drawing(page: Page, pictures: Pictures) -> None:
    """A sketch or a logo: the outlines, or the flat shapes, of a photo's large forms."""
    box = Box.around(0.5, 0.5, *page.random.uniform(0.45, 0.95, 2))
    grey = cv2.cvtColor(cv2.resize(any_photo(pictures, page.random), (160, 160)), cv2.COLOR_RGB2GRAY)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), page.random.uniform(1.5, 6))
    smooth = cv2.resize(smooth * cv2.createHanningWindow((160, 160), cv2.CV_32F) ** 0.3, (640, 640))
    is_filled, ink, width = page.chance(0.4), page.ink(), page.count(1, 5)
    for level in np.percentile(smooth, np.linspace(45, 88, page.count(1, 4))):
        fill = vivid_colour(page.random)
        for outline in cv2.findContours((smooth > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            points = [box.at(x / 640, y / 640) for x, y in outline[:, 0]]
            if is_filled and len(points) > 2:
                page.polygon(points, fill)
            page.line(points, ink, width)


def _disc(page: Page, pictures: Pictures) -> None:
    """The Moon, a planet, a globe or a plain disc, on black."""
    random, side = page.random, 256
    x, y = np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2)
    depth = np.sqrt((1 - x * x - y * y).clip(0))
    texture = clouds((side, side), page.count(3, 24), random, page.count(1, 4))
    if page.chance(0.5):  # wrapped around a sphere
        u, v = ((0.5 + axis / (2 + 2 * depth)) * (side - 1) for axis in (x, y))
        texture = cv2.remap(texture, u, v, cv2.INTER_LINEAR)
    if page.chance(0.65):
        tint = np.array(WHITE if page.chance(0.7) else vivid_colour(random))
        rgb = tint * (random.uniform(0.5, 0.8) + random.uniform(0, 0.2) * texture[..., None])
    else:
        rgb = np.where(texture[..., None] > 0.3, vivid_colour(random), vivid_colour(random))
    sun = random.normal((0, 0, 1), 0.45)
    light = (4 * (sun[0] * x + sun[1] * y + abs(sun[2]) * depth)).clip(0, 1) if page.chance(0.4) else 1
    page.rectangle(Box(-1, -1, 2, 2), BLACK)
    place = page.square(random.normal(0.5, 0.015), random.normal(0.5, 0.015), random.uniform(0.5, 1))
    page.paste(place, (rgb * (light * (depth > 0))[..., None]).clip(0, 255).astype(np.uint8))
