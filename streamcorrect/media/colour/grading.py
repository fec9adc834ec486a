"""`--lut`: a look-up table applied by FFmpeg's filters, in 16-bit RGB."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import av.filter
import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.media.colour.cube import Cube, read_cube
from streamcorrect.media.decode.filters import Step, graph_of
from streamcorrect.media.picture import BT709, ChromaSiting, colorspace_of, is_full_range
from streamcorrect.media.rationals import fraction_of

_EXACTLY = "flags=bicubic+accurate_rnd+full_chroma_int+full_chroma_inp"


class Grader:
    """Applies a LUT to frames of one size and format. They keep that format, and are tagged as Rec. 709."""

    def __init__(self, path: Path) -> None:
        self._cube = read_cube(path)
        self._graph: av.filter.Graph | None = None

    def video(self, frame: av.VideoFrame, siting: ChromaSiting) -> av.VideoFrame:
        """Grade a planar frame."""
        levels, name = "full" if is_full_range(frame) else "limited", frame.format.name
        to_rgb = f"in_color_matrix={colorspace_of(frame)}:in_range={levels}:in_chroma_loc={siting}:{_EXACTLY}"
        to_yuv = f"out_color_matrix={BT709}:out_range={levels}:out_chroma_loc={siting}:{_EXACTLY}"
        before: list[Step] = [("scale", to_rgb), ("format", "gbrap16le" if name.startswith("yuva") else "gbrp16le")]
        graded = self._filtered(frame, before, [("scale", to_yuv), ("format", name)])
        graded.colorspace = graded.color_primaries = graded.color_trc = BT709
        return graded

    def photo(self, pixels: Array) -> Array:
        """Grade grey or RGB pixels. Any alpha channel comes last, and is kept."""
        layers = np.atleast_3d(pixels).copy()
        colour, unit = layers[..., : 3 if layers.shape[2] >= 3 else 1], 65535 // np.iinfo(pixels.dtype).max
        deep = np.broadcast_to(colour, (*colour.shape[:2], 3)).astype(np.uint16, order="C") * np.uint16(unit)
        graded: Array = self._filtered(av.VideoFrame.from_ndarray(deep, "rgb48le"), [], []).to_ndarray()
        graded = graded if colour.shape[2] == 3 else cv2.cvtColor(graded, cv2.COLOR_RGB2GRAY)[..., None]
        colour[:] = np.rint(graded / np.float32(unit))
        return layers.reshape(pixels.shape)

    def _filtered(self, frame: av.VideoFrame, before: list[Step], after: list[Step]) -> av.VideoFrame:
        if not self._graph:
            with _look_ups(self._cube) as steps:
                self._graph = graph_of(frame, fraction_of(frame.time_base or 1), [*before, *steps, *after])
        self._graph.vpush(frame)
        return self._graph.vpull()


@contextmanager
def _look_ups(cube: Cube) -> Iterator[list[Step]]:
    """Write the LUT to temporary files for FFmpeg, which reads only tidy files whose inputs start at 0."""
    with tempfile.TemporaryDirectory() as folder:
        steps: list[Step] = []
        for rows, dimensions in ((cube.curves, 1), (cube.lattice, 3)):
            if rows is not None:
                path, size = Path(folder, f"{dimensions}.cube"), round(len(rows) ** (1 / dimensions))
                np.savetxt(path, rows, "%.7f", header=f"LUT_{dimensions}D_SIZE {size}", comments="")
                steps.append((f"lut{dimensions}d", {"file": str(path)}))
        yield steps
