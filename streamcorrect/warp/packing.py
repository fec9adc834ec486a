"""How a plane's codes lie in memory."""

from typing import NamedTuple

from streamcorrect.arrays import Array


class Packing(NamedTuple):
    bits: int  # of a stored sample
    channels: int = 1  # 2 where two planes take turns, as the chroma of NV12 and P010 does
    spare: int = 0  # unused bits below the code, as in P010

    @classmethod
    def of(cls, samples: Array, peak: int) -> "Packing":
        size = samples.dtype.itemsize
        return cls(8 * size, samples.strides[1] // size, (peak & -peak).bit_length() - 1)

    @property
    def size(self) -> int:
        """The bytes of one sample."""
        return self.bits // 8

    @property
    def pitch(self) -> int:
        """The bytes from one of a plane's samples to its next."""
        return self.size * self.channels
