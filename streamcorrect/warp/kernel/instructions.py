"""The few SIMD instructions that the fast path needs, for each kind of processor."""

from abc import ABC, abstractmethod
from functools import reduce
from operator import add

from streamcorrect.jit import INT, Processor, Value, joined, vector


class Instructions(ABC):
    """An instruction set. Every implementation gives the same result, bit for bit."""

    name: str
    windows: int  # how many 16-byte windows a vector holds

    @abstractmethod
    def shuffled(self, windows: Value, indices: Value) -> Value:
        """Pick bytes by index, each from its own 16-byte window. An index of 0x80 gives 0."""

    @abstractmethod
    def times(self, a: Value, b: Value) -> Value:
        """Multiply shorts in fixed point: a·b / 2¹⁵, rounded. One of each pair must be above -2¹⁵."""

    @abstractmethod
    def pair_sums(self, factors: list[tuple[Value, Value]]) -> Value:
        """Multiply each pair of vectors of shorts into ints, add each even lane to the next, and sum the results."""


class Avx2(Instructions):
    name, windows = "AVX2", 2
    _intrinsic, _multiply_add = "x86.avx2.{}", "pmadd.wd"

    def shuffled(self, windows: Value, indices: Value) -> Value:
        return windows.call(self._intrinsic.format("pshuf.b"), indices)

    def times(self, a: Value, b: Value) -> Value:
        return a.call(self._intrinsic.format("pmul.hr.sw"), b)

    def pair_sums(self, factors: list[tuple[Value, Value]]) -> Value:
        intrinsic = self._intrinsic.format(self._multiply_add)
        return reduce(add, (a.call(intrinsic, b, result=vector(INT, a.lanes // 2)) for a, b in factors))


class Avx512(Avx2):
    name, windows = "AVX-512", 4
    _intrinsic, _multiply_add = "x86.avx512.{}.512", "pmaddw.d"


class Neon(Instructions):
    """A NEON register holds one window, so each instruction is issued twice."""

    name, windows = "NEON", 2

    def shuffled(self, windows: Value, indices: Value) -> Value:
        return _by_halves("aarch64.neon.tbl1.v16i8", windows, indices)

    def times(self, a: Value, b: Value) -> Value:
        return _by_halves("aarch64.neon.sqrdmulh.v8i16", a, b)

    def pair_sums(self, factors: list[tuple[Value, Value]]) -> Value:
        sums = reduce(add, (a.to(INT) * b.to(INT) for a, b in factors))
        return sums.pick(range(0, sums.lanes, 2)) + sums.pick(range(1, sums.lanes, 2))


def instructions_of(processor: Processor) -> Instructions | None:
    """Return the processor's instruction set, or None if the kernel must use portable vectors."""
    if processor.triple.startswith(("aarch64", "arm64")):  # NEON is not optional, and some systems list no features
        return Neon()
    features = set(processor.features.split(","))
    if {"+avx512bw", "+avx512vbmi"} <= features:  # processors without VBMI slow their clock for wide vectors
        return Avx512()
    return Avx2() if "+avx2" in features else None


def _by_halves(intrinsic: str, a: Value, b: Value) -> Value:
    halves = range(a.lanes // 2), range(a.lanes // 2, a.lanes)
    return joined([a.pick(half).call(intrinsic, b.pick(half)) for half in halves])
