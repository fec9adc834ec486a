"""Sorts a picture's planes into groups of one geometry, which is what every kernel takes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.geometry.mesh import nodes_of
from streamcorrect.media.picture import Picture, Plane
from streamcorrect.warp.packing import Packing


class Group(NamedTuple):
    """Planes with the same shapes and strides, whose sample positions need be found only once.

    Interleaved planes come in their stored order. The mesh and the indices are contiguous float32.
    """

    planes: Sequence[tuple[Array, Array, int]]  # a source, its target, and the code of black
    mesh: Array  # (rows, cols, 2): positions in a source
    node_x: Array  # each column of a target as a fractional index into the mesh, in even steps
    node_y: Array  # and each row
    peak: int  # the largest code. Like black's, it leaves out any spare bits
    source: Packing
    target: Packing

    @property
    def steps(self) -> Array:
        """The change in mesh index for a target's next column, and for its next row."""
        return np.array([(n[-1] - n[0]) / max(len(n) - 1, 1) for n in (self.node_x, self.node_y)], np.float32)


def groups(source: Picture, target: Picture, mesh: Mesh) -> list[Group]:
    alike: dict[object, list[tuple[Plane, Plane]]] = {}
    for pair in zip(source.planes, target.planes, strict=True):
        geometry = tuple((plane.samples.shape, plane.samples.strides, plane.step, plane.offset) for plane in pair)
        alike.setdefault(geometry, []).append(pair)
    return [group_of(pairs, source, target, mesh) for pairs in alike.values()]


def group_of(pairs: Sequence[Sequence[Plane]], source: Picture, target: Picture, mesh: Mesh) -> Group:
    """Each of the `pairs` is a plane of the source and the same plane of the target."""
    read, written = pairs[0]
    positions = np.empty(mesh.shape, np.float32)
    for axis in range(2):
        positions[..., axis] = (mesh[..., axis] - read.offset[axis]) * (1 / read.step[axis])
    indices = _node_indices(nodes_of(written.samples), written.step, written.offset, nodes_of(mesh), target.size)
    packings = Packing.of(read.samples, source.peak), Packing.of(written.samples, target.peak)
    spare = packings[0].spare
    planes = [(theirs.samples, ours.samples, theirs.black >> spare) for theirs, ours in pairs]
    return Group(planes, positions, *indices, source.peak >> spare, *packings)


@lru_cache(maxsize=32)
def _node_indices(
    samples: Size, step: Size, offset: tuple[float, float], nodes: Size, size: Size
) -> tuple[Array, Array]:
    """Return the fractional mesh index of each column and row of a plane of `samples`, in a picture of `size`."""
    node_x, node_y = (
        (np.arange(samples[axis]) * step[axis] + offset[axis]) * ((nodes[axis] - 1) / max(size[axis] - 1, 1))
        for axis in range(2)
    )
    return node_x.astype(np.float32), node_y.astype(np.float32)
