"""The plan of a whole recording. It is plain data, so it can be sent to another process."""

from bisect import bisect_right
from dataclasses import dataclass, replace

import numpy as np

from streamcorrect.arrays import Mesh, Size
from streamcorrect.geometry.mesh import eased, to_pixels, unit_grid
from streamcorrect.lens.footage import ROUNDING, LensChoice
from streamcorrect.plan.camera.planned import CameraPlan
from streamcorrect.plan.compose import Composer
from streamcorrect.plan.keys import KeyedViews
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.offline import OfflineViews
from streamcorrect.plan.ranges import Window
from streamcorrect.plan.shots import Shot
from streamcorrect.settings import Settings

_UNSEEN = 0.05  # pixels; a smaller movement counts as none


@dataclass(frozen=True, eq=False)
class Plan:
    """The warp of every frame of a recording. Times are seconds from its start."""

    settings: Settings
    composer: Composer
    lens: LensChoice
    views: OfflineViews | KeyedViews
    camera: CameraPlan | None
    shots: tuple[Shot, ...]
    notes: tuple[str, ...] = ()  # for the user
    ranges: "tuple[tuple[Window, Plan], ...]" = ()  # each range has a plan of its own

    @property
    def layout(self) -> Layout:
        return self.composer.layout

    @property
    def size(self) -> Size:
        """The output's size, in the stored orientation."""
        return self.layout.size

    def mesh(self, seconds: float) -> Mesh:
        """Return the source x, y at each node (rows, cols, 2) for the frame at that time. The array is read-only."""
        weights = [(weight, plan) for window, plan in self.ranges if (weight := window.weight(seconds))]
        if (total := sum(weight for weight, _ in weights)) < 1 - ROUNDING:
            weights, total = [*weights, (1 - total, self)], 1
        if len(weights) == 1:
            return weights[0][1]._dissolved(seconds)
        return np.sum([weight / total * plan._dissolved(seconds) for weight, plan in weights], axis=0)

    def shots_between(self, origin: float, start: float, end: float) -> list[Shot]:
        """Return the shots, trimmed to run from `start` to `end` on a clock that reads 0 at `origin`."""
        shots = (
            replace(shot, start=max(shot.start - origin, start), end=min(shot.end - origin, end)) for shot in self.shots
        )
        return [shot for shot in shots if shot.end > shot.start + ROUNDING]

    @property
    def moves_view(self) -> bool:
        return bool(self.camera and any(shot.path or shot.fixed for shot in self.camera.shots))

    @property
    def is_fixed(self) -> bool:
        """Whether one mesh is known to serve every frame."""
        if self.ranges or not isinstance(self.views, OfflineViews):
            return False
        first, *later = self.views.shots
        return not (later or first.schedule or self.lens.changes or self.moves_view)

    @property
    def changes_nothing(self) -> bool:
        """Whether every pixel of every frame would stay where it is, but for a size rounded for the encoder."""
        layout = self.layout
        if layout.wanted != layout.footage.size or layout.pixel_aspect != layout.footage.pixel_aspect:
            return False
        if layout.compare or self.moves_view or self.ranges or not isinstance(self.views, OfflineViews):
            return False
        is_fitted = any(shot.schedule or len(shot.fits) > 1 for shot in self.views.shots)
        if is_fitted and self.settings.strength > 0:
            return False
        most = _UNSEEN + 2 * np.subtract(layout.wanted, layout.size).max()
        meshes = (self._mesh(shot.start) for shot in self.views.shots)
        return all(np.abs(mesh - self.identity).max() < most for mesh in meshes)

    @property
    def identity(self) -> Mesh:
        """The mesh that leaves a frame as it is."""
        return to_pixels(unit_grid(self.layout.original.shape[1::-1]), self.layout.footage.size)

    def _dissolved(self, seconds: float) -> Mesh:
        shots = self.lens.shots
        index = bisect_right(shots, seconds + ROUNDING, key=lambda shot: shot.start) - 1
        if index < 1 or not 0 <= (elapsed := seconds - shots[index].start + ROUNDING) < shots[index].dissolve:
            return self._mesh(seconds)
        return eased(
            self._mesh(shots[index].start - 10 * ROUNDING), self._mesh(seconds), elapsed / shots[index].dissolve
        )

    def _mesh(self, seconds: float) -> Mesh:
        geometry = self.views.geometry(seconds)
        return self.composer.mesh(replace(geometry, pose=self.camera.pose(seconds)) if self.camera else geometry)
