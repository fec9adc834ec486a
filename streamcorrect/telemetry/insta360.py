"""An Insta360 file's camera and lens, from the trailer that follows its MP4 boxes.

The trailer is a row of records, each followed by its format, kind and length, and then a footer.
"""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from streamcorrect.arrays import Size
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import RadialTangential
from streamcorrect.lens.tags import CameraTags
from streamcorrect.media.metadata.quicktime import INSTA360_END
from streamcorrect.telemetry.message import Message

_FOOTER = struct.Struct("<32xI4x32s")  # the trailer's length, and the magic
_RECORD_END = struct.Struct("<xBI")  # kind, length
_INDEX_ROW = struct.Struct("<BxII")  # kind, length, offset in the trailer
_INDEX, _DESCRIPTION = 0, 1
_LARGEST_DESCRIPTION, _MOST_RECORDS = 1 << 20, 64
_CAMERA, _FRAME_SIZE, _WINDOW, _STABILISED, _CALIBRATION = 2, 19, 27, 42, 54  # fields of the description


def insta360_tags(path: Path, size: Size) -> CameraTags | None:
    with path.open("rb") as file:
        description = description_of(file)
    if not (camera := description.text(_CAMERA)):
        return None
    if description.integer(_STABILISED):  # the calibration describes the picture before FlowState warps it
        return CameraTags(camera, stabilisation="eis-y")
    lens = _lens(description)
    return CameraTags(camera, stabilisation="no-eis", lens=lens.fitted(size) if lens and lens.is_sound() else None)


def description_of(file: BinaryIO) -> Message:
    return Message(trailer_record(file, _DESCRIPTION, _LARGEST_DESCRIPTION))


def trailer_record(file: BinaryIO, wanted: int, most_bytes: int) -> bytes:
    """The record of the `wanted` kind, or nothing if the file has none."""
    size = file.seek(0, 2)

    def read(start: int, length: int) -> bytes:
        file.seek(start)
        return file.read(min(length, most_bytes, size))

    end = size - _FOOTER.size
    length, magic = _FOOTER.unpack(read(end, _FOOTER.size)) if end > 0 else (0, b"")
    start = end + _FOOTER.size - length
    for _ in range(_MOST_RECORDS if magic == INSTA360_END and start >= 0 else 0):
        if (end := end - _RECORD_END.size) < start:
            break
        kind, length = _RECORD_END.unpack(read(end, _RECORD_END.size))
        if (end := end - length) < start:
            break
        if kind == wanted:
            return read(end, length)
        if kind == _INDEX:  # newer cameras leave gaps between the records
            index = read(end, length)
            rows = _INDEX_ROW.iter_unpack(index[: len(index) // _INDEX_ROW.size * _INDEX_ROW.size])
            return next((read(start + offset, length) for kind, length, offset in rows if kind == wanted), b"")
    return b""


def _lens(description: Message) -> Lens | None:
    """Mei's unified model, in pixels of the whole sensor, of which the frame shows a window."""
    try:
        values = [float(value) for value in description.text(_CALIBRATION).split("_")]
        lenses, xi, fx, fy, cx, cy = values[:6]
        k1, k2, k3, p1, p2, sensor_width, sensor_height = values[12:19]
    except ValueError:
        return None
    size = (description[_FRAME_SIZE].integer(1), description[_FRAME_SIZE].integer(2))
    window = (description[_WINDOW].integer(3), description[_WINDOW].integer(4))
    if lenses != 1 or not all(size + window) or not np.isfinite(values).all():
        return None
    off_centre = (cx - sensor_width / 2, cy - sensor_height / 2)
    x, y = np.add(frame_centre(window), off_centre).tolist()
    return Lens(window, (fx, fy), (x, y), RadialTangential((k1, k2, k3), (p1, p2), xi)).scaled(size)
