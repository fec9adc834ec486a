"""Observations in the compact form in which an analysis keeps them, in memory and on disk."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.vertical import Down
from streamcorrect.arrays import Mask, Units

_LEVELS = 100  # steps in which a probability is stored
_STEP = 2**-14  # units; a twentieth of a pixel at 1080p


@dataclass(frozen=True, eq=False)
class PackedMask:
    rows: int
    cols: int
    deflated: bytes

    @classmethod
    def of(cls, mask: Mask) -> "PackedMask":
        return cls(mask.shape[0], mask.shape[1], zlib.compress((mask * _LEVELS).round().astype(np.uint8).tobytes()))

    def unpacked(self) -> Mask:
        levels = zlib.decompressobj().decompress(self.deflated, self.rows * self.cols)
        return np.frombuffer(levels, np.uint8).reshape(self.rows, self.cols) / np.float32(_LEVELS)


@dataclass(frozen=True, eq=False)
class PackedObservation:
    time: float
    camera_speed: float
    people: PackedMask | None
    lines: Units | None
    down: Down | None
    burnt_in: Units | None

    @classmethod
    def of(cls, seen: Observation) -> "PackedObservation":
        people = None if seen.people is None else PackedMask.of(seen.people)
        return cls(seen.time, seen.camera_speed, people, _rounded(seen.lines), seen.down, _rounded(seen.burnt_in))

    def unpacked(self) -> Observation:
        lines, burnt_in = (None if places is None else places.astype(float) for places in (self.lines, self.burnt_in))
        people = self.people.unpacked() if self.people else None
        return Observation(self.time, self.camera_speed, people, lines, self.down, burnt_in)


class Unpacked(Sequence[Observation]):
    """A sequence that unpacks each observation as it is read, so that an hour of them never fills memory."""

    def __init__(self, packed: Sequence[PackedObservation]) -> None:
        self._packed = packed

    def __len__(self) -> int:
        return len(self._packed)

    @overload
    def __getitem__(self, index: int) -> Observation: ...

    @overload
    def __getitem__(self, index: slice) -> "Unpacked": ...

    def __getitem__(self, index: int | slice) -> "Observation | Unpacked":
        return Unpacked(self._packed[index]) if isinstance(index, slice) else self._packed[index].unpacked()


def _rounded(places: Units | None) -> Units | None:
    """Round positions to `_STEP`, which leaves zero bits that compress well."""
    return None if places is None else ((places / _STEP).round() * _STEP).astype(np.float32)
