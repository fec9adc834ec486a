"""Random charts, tables and diagrams."""

from itertools import pairwise

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.research.training.cues.page import Box, Page, gradient, vivid_colour


def chart(page: Page, box: Box) -> None:
    kinds = (_curves, _curves, _curves, _bars, _scatter, _pie, _rings, _heat_map, _table, _diagram)
    kinds[page.random.integers(len(kinds))](page, box)


def _axes(page: Page, box: Box) -> Box:
    """Draw axes, perhaps with a grid and labels, and return the box inside them."""
    plot, ink = box.part(0.09, 0.06, 0.97, 0.89), page.ink(box)
    page.line([plot.at(0, 0), plot.at(0, 1), plot.at(1, 1)], ink, page.count(1, 3))
    if page.chance(0.4):
        page.line([plot.at(0, 0), plot.at(1, 0), plot.at(1, 1)], ink)
    has_grid, has_labels = page.chance(0.45), page.chance(0.75)
    for index, share in enumerate(np.linspace(0, 1, page.count(4, 8))):
        if has_grid:
            page.line([plot.at(0, share), plot.at(1, share)], (*ink, 70))
            page.line([plot.at(share, 0), plot.at(share, 1)], (*ink, 70))
        if has_labels:
            page.text(*plot.at(-0.015, 1 - share), str(20 * index), 0.028, ink, "rm")
            page.text(*plot.at(share, 1.05), str(5 * index), 0.028, ink, "mm")
    return plot


def _curves(page: Page, box: Box) -> None:
    plot, random, x = _axes(page, box), page.random, np.linspace(0, 1, 80)
    kind, ink, width = page.count(0, 4), page.chance(0.3) and page.ink(box), page.count(1, 5)
    for _ in range(page.count(1, 7)):
        shapes = (
            np.sin(x * random.uniform(2, 14) + random.uniform(0, 6)),
            random.standard_normal(len(x)).cumsum(),
            (x - random.uniform(0.3, 0.7)) ** 2,
            np.exp(-random.uniform(1, 6) * x),
            -((x - random.uniform(0.4, 1)) ** 2),
        )
        y = (shapes[kind] - shapes[kind].min()) / np.ptp(shapes[kind]) * random.uniform(0.1, 0.6)
        y += random.uniform(0.02, 0.98 - y.max())
        page.line([plot.at(*point) for point in zip(x, y, strict=True)], ink or vivid_colour(random), width)


def _bars(page: Page, box: Box) -> None:
    colour = page.chance(0.5) and vivid_colour(page.random)
    for cell in _axes(page, box).cells(page.count(3, 16), 1):
        page.rectangle(cell.part(0.15, page.random.uniform(0, 0.9), 0.85, 1), colour or vivid_colour(page.random))


def _scatter(page: Page, box: Box) -> None:
    plot = _axes(page, box)
    for _ in range(page.count(1, 4)):
        colour, side = vivid_colour(page.random), page.random.uniform(0.008, 0.03)
        points: Array = page.random.normal(page.random.uniform(0.2, 0.8, 2), 0.13, (page.count(10, 90), 2))
        for x, y in points.clip(0, 1):
            page.ellipse(page.square(*plot.at(x, y), side), colour)


def _pie(page: Page, box: Box) -> None:
    disc = page.square(*box.at(0.5, 0.5), 0.85 * min(box.width, box.height))
    for start, end in pairwise([0, *np.sort(page.random.uniform(0, 360, page.count(2, 7))), 360]):
        page.sector(disc, start, end, vivid_colour(page.random))
    page.text(*disc.at(0.7, 0.4), page.number(), 0.04, page.ink(disc), "mm")


def _rings(page: Page, box: Box) -> None:
    """A polar plot, a radar or a target."""
    ink, width = page.ink(box), page.count(1, 4)
    for share in np.linspace(0.95, 0.1, page.count(3, 8)):
        page.ellipse(page.square(*box.at(0.5, 0.5), share * min(box.width, box.height)), None, ink, width)
    page.line([box.at(0.5, 0), box.at(0.5, 1)], ink)
    page.line([box.at(0.1, 0.5), box.at(0.9, 0.5)], ink)


def _heat_map(page: Page, box: Box) -> None:
    plot = _axes(page, box)
    page.paste(plot, gradient(page.pixel_size(plot), page.random) // 24 * 24)


def _table(page: Page, box: Box) -> None:
    ink, cols, rows = page.ink(box), page.count(2, 8), page.count(3, 12)
    page.rectangle(box.part(0, 0, 1, 1 / rows), (*vivid_colour(page.random), 150))
    for cell in box.cells(cols, rows):
        page.line([cell.at(0, 1), cell.at(1, 1), cell.at(1, 0)], (*ink, 110))
        if page.chance(0.7):
            page.text(*cell.at(0.1, 0.5), page.words(5), min(0.45 * cell.height, 0.04), ink)


def _diagram(page: Page, box: Box) -> None:
    nodes = [cell for cell in box.cells(page.count(2, 4), page.count(1, 3), 0.2) if page.chance(0.8)]
    ink, shape = page.ink(box), page.ellipse if page.chance(0.35) else page.rectangle
    page.line([node.at(0.5, 0.5) for node in nodes], ink, 2)
    for node in nodes:
        shape(node, vivid_colour(page.random), ink, 2)
        page.text(*node.at(0.5, 0.5), page.words(6), 0.035, page.ink(node), "mm")
