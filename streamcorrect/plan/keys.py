"""A view that moves between keys of aim, zoom and strength."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamcorrect.arrays import Array, Rays
from streamcorrect.geometry.mesh import border_of, eased
from streamcorrect.lens.model import Lens
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.offline import OfflineViews, ShotViews
from streamcorrect.views.aiming import aimed, largest
from streamcorrect.views.margins import margins

_NEARLY_SIDEWAYS = 0.05  # a ray whose z is less than this cannot be projected onto the image plane
_SPARE = 0.2  # pixels that may fall outside the frame, which composing clips


@dataclass(frozen=True, eq=False)
class KeyView:
    """The view that a key's settings would give if they were fixed."""

    time: float
    aim: Array  # (3, 3): from the view's axes to the camera's
    views: OfflineViews
    composer: Composer

    def geometry(self, time: float) -> Geometry:
        geometry = self.views.geometry(time)
        return Geometry(self.composer.resting(geometry), geometry.lens)


@dataclass(frozen=True, eq=False)
class KeyedViews:
    """The views between keys. Two keys' views are blended in their own image planes, and the blend is then aimed, since
    blending their meshes would bend straight lines on the way.

    Strength is already part of the rays, so they must be composed at full strength."""

    keys: tuple[KeyView, ...]
    aims: tuple[tuple[float, tuple[float, float, float]], ...]  # each aim's time, and its angles in degrees

    def shot_at(self, time: float) -> ShotViews:
        return self._around(time)[0].views.shot_at(time)

    def geometry(self, time: float) -> Geometry:
        earlier, later = self._around(time)
        first = earlier.geometry(time)
        if earlier is later or not (earlier.views.shot_at(time).is_aimed and later.views.shot_at(time).is_aimed):
            return first
        planes = _in_one_plane(first.rays @ earlier.aim, later.geometry(time).rays @ later.aim)
        blend = eased(*planes, (time - earlier.time) / (later.time - earlier.time))
        aim, layout = aimed(*np.radians(value_at(self.aims, time))), earlier.composer.layout
        scale = 1 if layout.shows_blank else _largest_inside(border_of(blend), aim, layout.upright(first.lens))
        rays = blend * (scale, scale, 1) @ aim.T
        return Geometry(rays / np.linalg.norm(rays, axis=-1, keepdims=True), first.lens)

    def _around(self, time: float) -> tuple[KeyView, KeyView]:
        index = bisect_right(self.keys, time, key=lambda key: key.time)
        return self.keys[max(index - 1, 0)], self.keys[min(index, len(self.keys) - 1)]


def value_at(keys: Sequence[tuple[float, Any]], time: float) -> Array:
    """Ease between the keys' values, and hold the first and the last outside them."""
    index = bisect_right(keys, time, key=lambda key: key[0])
    (start, first), (end, second) = keys[max(index - 1, 0)], keys[min(index, len(keys) - 1)]
    return eased(np.array(first, float), np.array(second, float), (time - start) / (end - start) if end > start else 0)


def _in_one_plane(first: Rays, second: Rays) -> tuple[Rays, Rays]:
    if min(first[..., 2].min(), second[..., 2].min()) < _NEARLY_SIDEWAYS:
        return first, second
    return first / first[..., 2:], second / second[..., 2:]


def _largest_inside(border: Rays, aim: Array, lens: Lens) -> float:
    """Return the largest scale at which the view shows no blank. Both keys fit, but the way between them may not."""

    def fits(scale: float) -> bool:
        return bool(margins(lens, border * (scale, scale, 1) @ aim.T).min() >= -_SPARE)

    return 1 if fits(1) else largest(fits, 1, halvings=16)
