"""Where the picture ends inside the frame: black bars, or the rim of a circular fisheye."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Fisheye

_BLACK = 24  # of 255; leaves room for noise and for the flare around a fisheye's circle
_BAR_BLACK = 14
_CAPTION_SHARE = 0.35  # of a row in a bar
_MOST_UNEVEN = 0.1  # of the frame's side
_FRINGE = 4  # pixels; sensors and scalers leave stray lines at the frame's edge
_RAYS = 240
_RIM_MARGIN = 0.97  # the last of a fisheye's circle is dark and soft


@dataclass(frozen=True)
class Circle:
    """In pixels of the picture that it was found in."""

    centre: tuple[float, float]
    radius: float

    def fisheye(self, size: Size, degrees: float) -> Lens:
        """The equidistant lens that sees `degrees` across the circle."""
        focal = float(self.radius / np.radians(degrees / 2))
        return self.around(Lens(size, (focal, focal), self.centre, Fisheye()))

    def around(self, lens: Lens) -> Lens:
        """The lens with this for its rim."""
        clear = _RIM_MARGIN * self.radius - np.hypot(*np.subtract(lens.centre, self.centre))
        return replace(lens, rim=float(lens.projection.angle(clear / lens.focal[1])))


def find_bars(brightest: Array) -> tuple[int, int]:
    """The wider of the bars at the sides, and of those at top and bottom, given each pixel's brightest over time."""

    def bar(picture: Array) -> int:
        """The width of the bar at the top, which may hold a caption."""
        lit = (picture > _BAR_BLACK).mean(axis=1)
        width = int((lit > _CAPTION_SHARE).argmax())
        if not 2 <= width < 0.4 * len(picture) or lit[:width].min() > 0.02:
            return 0
        # A dark scene fades out; a bar ends in a line.
        return width + 1 if lit[width + 1] > 0.6 and lit[max(width - 3, 0)] < 0.05 else 0

    def bars(picture: Array) -> int:
        first, last = bar(picture), bar(picture[::-1])
        return max(first, last) if abs(first - last) < _MOST_UNEVEN * len(picture) else min(first, last)

    return bars(brightest.T), bars(brightest)


def find_circle(brightest: Array) -> Circle | None:
    """A near-central circle with nothing outside it, which may be cut off by the frame's sides."""
    height, width = brightest.shape
    if min(height, width) < 32:
        return None
    corners = sorted(np.median(brightest[::down, ::across][2:12, 2:12]) for down in (1, -1) for across in (1, -1))
    if corners[2] > _BLACK:  # one corner may hold a caption
        return None
    lit = cv2.medianBlur((brightest > max(_BLACK, corners[2] + _BLACK / 2)).astype(np.uint8), 5)
    middle = np.array([width - 1, height - 1]) / 2
    angles, radii = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False), np.arange(int(np.hypot(*middle)))
    points = middle + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)[:, None]
    inner = np.pad(lit[_FRINGE:-_FRINGE, _FRINGE:-_FRINGE] + 1, _FRINGE)  # 2 where lit, 1 where dark, 0 off the frame
    along = cv2.remap(inner, points.astype(np.float32), None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
    last = len(radii) - 1 - (along[:, ::-1] == 2).argmax(axis=1)
    ends_inside = (along == 2).any(axis=1) & (along[np.arange(_RAYS), np.minimum(last + 3, len(radii) - 1)] == 1)
    edge = points[np.arange(_RAYS), last][ends_inside]
    if len(edge) < _RAYS // 8:
        return None
    # Dark scenery bites into the circle and flare spills out of it, so take the circle that most of the edge lies on.
    triples = np.random.default_rng(0).integers(len(edge), size=(100, 3))
    near = max((_on_circle(edge, *_circle_through(edge[triple])) for triple in triples), key=np.count_nonzero)
    x, y, radius = _circle_through(edge[near])
    if near.mean() < 0.6:
        return None
    central = np.hypot(*(middle - (x, y))) < 0.15 * radius
    rows, cols = np.ogrid[:height, :width]
    outside = lit[np.hypot(cols - x, rows - y) > 1.04 * radius]
    if not central or radius < 0.35 * min(width, height) or outside.size < 0.01 * lit.size or outside.mean() > 0.12:
        return None
    return Circle((x, y), radius)


def _circle_through(points: Array) -> tuple[float, float, float]:
    x, y, rest = np.linalg.lstsq(np.c_[2 * points, np.ones(len(points))], (points**2).sum(axis=1))[0].tolist()
    return x, y, max(rest + x * x + y * y, 1) ** 0.5


def _on_circle(points: Array, x: float, y: float, radius: float) -> Array:
    return np.abs(np.hypot(*(points - (x, y)).T) - radius) < 0.015 * min(radius, np.ptp(points))
