"""The `--save-warp` file: a NumPy array of meshes, written frame by frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from streamcorrect.arrays import Array
from streamcorrect.atomic import atomic_path


class WarpRecorder:
    """Writes a mesh for each frame, or a single mesh if every frame has the same one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._frames, self._stored = file, 0, 0
        self._first = np.empty((0, 0, 2), "<f4")

    def add(self, mesh: Array) -> None:
        mesh = mesh.astype("<f4")
        self._frames += 1
        if self._frames == 1:
            self._first = mesh
            self.write_header()
        elif self._stored == 1 and np.array_equal(mesh, self._first):
            return
        for _ in range(self._frames - 1 - self._stored):
            self._file.write(self._first.tobytes())
        self._file.write(mesh.tobytes())
        self._stored = self._frames

    def write_header(self) -> None:
        """Write the header over any earlier one. NumPy pads it so that the first axis can grow in place."""
        self._file.seek(0)
        header = {"descr": "<f4", "fortran_order": False, "shape": (self._stored, *self._first.shape)}
        npy.write_array_header_1_0(self._file, header)


@contextmanager
def recording(path: Path) -> Iterator[WarpRecorder]:
    with atomic_path(path) as partial, partial.open("wb") as file:
        recorder = WarpRecorder(file)
        yield recorder
        recorder.write_header()
