"""The people stage: a look at a frame gives a flow, and a flow bends the view's mesh."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from streamcorrect.arrays import Array, Field, Size
from streamcorrect.framing.perspective import View
from streamcorrect.media.frames import Frame, Held
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import Picture
from streamcorrect.people.analyser import Analyser, Finding
from streamcorrect.warp.mesh import invert, nodes_for, nodes_of, regrid, sample, unfolded, unit_grid
from streamcorrect.warp.thumbnail import Thumbnailer

_FLOW_NODES = 1800  # of the flows that are smoothed in time

Look = tuple[Field, float]  # the backward flow in the stored orientation, and how sure it is


class Stage(Protocol):
    view: View
    interval: float  # seconds between looks

    @property
    def latest(self) -> Finding | None: ...

    def look(self, picture: Picture, time: float = 0, follows: bool = False) -> Look:
        """At once. If the frame `follows` the last one looked at, in the same shot, what that showed may be used."""

    def looks(self, frames: Iterable[tuple[Held[Frame], bool]]) -> Iterator[list[tuple[Held[Frame], Look | None]]]:
        """A shot's frames in batches, with a look at those marked as due."""

    def bent(self, meshes: Sequence[Array], flows: Sequence[Field]) -> list[Field]:
        """Each is free of folds and of blank if its mesh is, whatever its flow."""


def flow_nodes(view: View) -> Size:
    return nodes_for(view.reach[0] / view.reach[1], _FLOW_NODES)


class PeopleStage:
    """On the CPU, a frame at a time."""

    def __init__(self, view: View, orientation: Orientation, analyser: Analyser, looks: float | None = None) -> None:
        self.view, self._orientation, self._analyser = view, orientation, analyser
        self.latest: Finding | None = None
        self._thumbnailer = Thumbnailer(orientation.upright(view.mesh), self._analyser.size)
        self._grid = unit_grid(nodes_of(view.mesh))
        self._nodes = flow_nodes(view)
        self.interval = 1 / (looks or self._analyser.looks)

    def look(self, picture: Picture, time: float = 0, follows: bool = False) -> Look:
        finding = self.latest = self._analyser(self._thumbnailer(picture))
        if not finding.flow.any():
            return np.zeros((self._nodes[1], self._nodes[0], 2)), 1.0
        forward = unfolded(regrid(self._orientation.stored_flow(finding.flow), self._nodes))
        return invert(forward), finding.sureness

    def looks(self, frames: Iterable[tuple[Held[Frame], bool]]) -> Iterator[list[tuple[Held[Frame], Look | None]]]:
        return ([(frame, self.look(frame.picture) if is_due else None)] for frame, is_due in frames)

    def bent(self, meshes: Sequence[Array], flows: Sequence[Field]) -> list[Field]:
        return [
            sample(mesh, self._grid + unfolded(regrid(flow, nodes_of(mesh)))) if flow.any() else mesh
            for mesh, flow in zip(meshes, flows, strict=True)
        ]
