"""Smooth sub-pixel edges, which a lens may have bent from straight lines."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.estimation.joining import join

SAMPLES = 10  # points along each arc, each the mean of its stretch of the edge

_MARGIN = 6  # pixels
_BLUR = 1.1
_SOBEL_GAIN = 8 * 16  # the Sobel kernel's, and ours, since Canny takes integers
_WEAK, _STRONG = 1.2, 3.0  # grey levels a pixel
_SAME_DIRECTION = np.cos(np.radians(25))
_SHORTEST_PIECE, _SHORTEST_ARC = 6, 24  # pixels, less the tips
# How far a drawn edge strays from its row or column, in pixels RMS: by its length, as the scene behind it varies, and
# near the border, where an analogue camera's bars are ragged.
_DRAWN, _DRAWN_AT_BORDER = ((30, 400), (0.07, 0.3)), 0.4
_BORDER = 0.04  # of the frame's side
_FRAME_LENGTH, _FRAME_INSET = 0.45, 0.025  # of the picture's side
_TIP = 2  # pixels; edges curl where they meet others
_SAMPLE_REACH = 8  # pixels; a mean over more would lie off a curve
# An edge is broken where it leaves the chord between its points so many steps away by so many pixels: a corner, or a
# curve tighter than any lens makes.
_CORNER_TESTS = ((5, 0.55), (12, 0.75), (28, 1.9))
_NEIGHBOURS = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]


@dataclass(frozen=True)
class Arcs:
    points: Array  # (arcs, SAMPLES, 2), pixels
    frames: Array  # (arcs,), the picture that each came from

    @classmethod
    def of(cls, pictures: list[Array], usable: Array, each: Callable[..., Iterable[Array]] = map) -> "Arcs":
        found = list(each(lambda picture: find_arcs(picture, usable), pictures))
        points = np.concatenate([np.zeros((0, SAMPLES, 2)), *found])
        return cls(points, np.repeat(np.arange(len(found)), [len(arcs) for arcs in found]))

    def __getitem__(self, chosen: Array) -> "Arcs":
        return Arcs(self.points[chosen], self.frames[chosen])


def inside_bars(size: Size, bars: tuple[int, int] = (0, 0)) -> Array:
    """A mask of where to search for edges. It leaves out the picture's own border, which is not in the scene."""
    usable, (side, top) = np.zeros(size[::-1], np.uint8), np.add(bars, _MARGIN)
    usable[top:-top, side:-side] = 255
    return usable


def find_arcs(grey: Array, usable: Array) -> Array:
    """Arcs (n, SAMPLES, 2) of a picture, inside the `usable` mask."""
    points, starts, stops = _pieces(*_chained(*_edgels(grey, usable)))
    centred = points - np.divide(grey.shape[::-1], 2)
    terms = np.column_stack([(centred**2).sum(axis=1), centred, np.ones(len(points))])
    moments = np.add.reduceat(terms[:, :, None] * terms[:, None], starts) if len(starts) else np.zeros((0, 4, 4))
    arcs = _sampled(points, starts, stops, join(moments, points[np.stack([starts, stops - 1], axis=1)]))
    is_drawn = _is_drawn(arcs, grey.shape[::-1])
    return arcs[~is_drawn | _frames_the_picture(arcs, is_drawn, usable)]


def _frames_the_picture(arcs: Array, is_drawn: Array, usable: Array) -> Array:
    """Which drawn arcs are a chart's axes or a slide's frame, and so are evidence against a lens.

    Those are long, lie inside the picture, and run both across and down. A caption's box or a bar is long only one way.
    """
    left, top, width, height = cv2.boundingRect(usable)
    shares = (arcs - (left, top)) / (max(width, 1), max(height, 1))
    is_inside = (np.abs(shares.mean(axis=1) - 0.5) < 0.5 - _FRAME_INSET).all(axis=1)
    is_long = (is_drawn & is_inside)[:, None] & (np.ptp(shares, axis=1) > _FRAME_LENGTH)
    return is_long.any(axis=1) & is_long.any(axis=0).all()


def _is_drawn(arcs: Array, size: tuple[int, ...]) -> Array:
    """Which arcs lie along a row or column. Bars, captions and logos do, and were put there after the lens."""
    from_border = np.minimum(arcs[:, 0], np.subtract(size, 1) - arcs[:, 0]) / size
    most = np.interp(np.ptp(arcs, axis=1).max(axis=1, keepdims=True), *_DRAWN)
    return (arcs.std(axis=1) < np.where(from_border < _BORDER, _DRAWN_AT_BORDER, most)).any(axis=1)


def _pieces(points: Array, chains: Array) -> tuple[Array, Array, Array]:
    """The points of the chains' smooth pieces, and where each piece starts and stops among them."""
    broken = np.zeros(len(points), bool)
    for reach, most in _CORNER_TESTS:
        before, here, after = points[: -2 * reach], points[reach:-reach], points[2 * reach :]
        chord, arm = after - before, here - before
        away = np.abs(chord[:, 0] * arm[:, 1] - chord[:, 1] * arm[:, 0]) / (np.hypot(*chord.T) + 1e-9)
        pieces = chains + np.cumsum(broken)
        broken[reach:-reach] |= (pieces[: -2 * reach] == pieces[2 * reach :]) & (away > most)
    starts = np.flatnonzero(np.diff(chains + np.cumsum(broken), prepend=-1))
    lengths = np.diff(starts, append=len(points)) - 2 * _TIP
    starts, lengths = starts[lengths >= _SHORTEST_PIECE] + _TIP, lengths[lengths >= _SHORTEST_PIECE]
    stops = np.cumsum(lengths)
    return points[np.repeat(starts - (stops - lengths), lengths) + np.arange(lengths.sum())], stops - lengths, stops


def _sampled(points: Array, starts: Array, stops: Array, arc_of: Array) -> Array:
    """Evenly spread points of each arc that is long enough, each the mean of a stretch of one piece."""
    counts = np.bincount(arc_of, stops - starts, len(arc_of)).astype(int)
    piece_of = np.repeat(np.arange(len(starts)), stops - starts)
    members = np.flatnonzero(counts[arc_of[piece_of]] >= _SHORTEST_ARC)
    arcs = arc_of[piece_of[members]]
    along = np.einsum("ij,ij->i", points[members], (points[stops - 1] - points[starts])[arcs])
    ordered, counts = members[np.lexsort((along, arcs))], counts[counts >= _SHORTEST_ARC, None]
    reach = np.minimum(counts / SAMPLES / 2, _SAMPLE_REACH).round().astype(int)
    places = reach + (np.linspace(0, 1, SAMPLES) * (counts - 1 - 2 * reach)).round().astype(int)
    middles = ordered[np.cumsum(counts)[:, None] - counts + places]
    low = np.maximum(middles - reach, starts[piece_of[middles]])
    high = np.minimum(middles + reach + 1, stops[piece_of[middles]])
    totals = np.concatenate([np.zeros((1, 2)), np.cumsum(points, axis=0)])
    return (totals[high] - totals[low]) / (high - low)[..., None]


def _edgels(grey: Array, usable: Array) -> tuple[Array, Array, Array]:
    """Canny's edge pixels, their sub-pixel positions, and their unit gradients."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _BLUR)
    dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=_SOBEL_GAIN / 8) for order in ((1, 0), (0, 1)))
    edges = cv2.Canny(
        dx.astype(np.int16), dy.astype(np.int16), _WEAK * _SOBEL_GAIN, _STRONG * _SOBEL_GAIN, L2gradient=True
    )
    y, x = np.divmod(np.flatnonzero(edges & usable), grey.shape[1])
    gradients = np.stack([dx[y, x], dy[y, x]], axis=-1)
    # Devernay's rule: fit the parabola along the row or the column, whichever crosses the edge more squarely.
    across = (np.abs(gradients[:, 0]) >= np.abs(gradients[:, 1])).astype(int)
    down = 1 - across
    strength = cv2.magnitude(dx, dy)
    before, peak, after = (strength[y + step * down, x + step * across] for step in (-1, 0, 1))
    shift = ((before - after) / np.minimum(2 * (before - 2 * peak + after), -1e-6)).clip(-1, 1)
    pixels = np.stack([x, y], axis=-1)
    return pixels, pixels + shift[:, None] * np.stack([across, down], axis=-1), gradients / peak[:, None]


def _chained(pixels: Array, points: Array, gradients: Array) -> tuple[Array, Array]:
    """The points in order along their edges, and each one's edge number."""
    count, own = len(pixels), np.arange(len(pixels))
    width, height = pixels.max(axis=0, initial=0) + 2
    places, index = pixels[:, 1] * width + pixels[:, 0], np.full(width * height, -1, np.int32)
    index[places] = own
    # As complex numbers, which NumPy gathers much faster than rows. A product holds both a dot and a cross product.
    spots, normals = points @ np.array([1, 1j]), gradients @ np.array([1, 1j], np.complex64)
    following, nearest = own.copy(), np.full(count, np.inf)
    for x, y in _NEIGHBOURS:
        others = index.take(places + (y * width + x))
        mine = np.flatnonzero(others >= 0)
        other = others.take(mine)
        step, turned_back = spots.take(other) - spots.take(mine), normals.take(mine).conj()
        forward, distance = (turned_back * step).imag, np.abs(step)
        alike = (turned_back * normals.take(other)).real > _SAME_DIRECTION
        better = np.flatnonzero(alike & (forward > 0.3 * distance) & (distance < nearest.take(mine)))
        following[mine[better]], nearest[mine[better]] = other[better], distance[better]
    # Where two lead to one, the nearer keeps it.
    previous, shortest = own.copy(), np.full(count, np.inf)
    np.minimum.at(shortest, following, nearest)
    linked = np.flatnonzero((following != own) & (nearest == shortest.take(following)))
    previous[following[linked]] = linked
    # Pointer jumping finds every point's first point, and its distance from it, in a few steps.
    first, rank = previous, (previous != own).astype(int)
    for _ in range(12):
        first, rank = first.take(first), rank + rank.take(first)
    open_ended = np.flatnonzero(previous[first] == first)
    order = open_ended[np.argsort(first[open_ended] * count + rank[open_ended])]
    return points.take(order, axis=0), np.cumsum(rank[order] == 0)
