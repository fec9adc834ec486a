"""The few instructions that the fast path needs, as each kind of processor has them."""

from abc import ABC, abstractmethod
from functools import reduce
from operator import add

from streamcorrect.warp.kernel.jit import INT, Processor, Value, joined, vector


class Instructions(ABC):
    """All kinds give the same bits."""

    name: str
    windows: int  # in a vector

    @abstractmethod
    def shuffled(self, windows: Value, indices: Value) -> Value:
        """Bytes, each from its own window. An index of 0x80 gives 0."""

    @abstractmethod
    def times(self, a: Value, b: Value) -> Value:
        """Of shorts: a·b / 2¹⁵, rounded. One of each pair is above -2¹⁵."""

    @abstractmethod
    def pair_sums(self, factors: list[tuple[Value, Value]]) -> Value:
        """Of shorts: the sum of their products as ints, with each even lane added to the next."""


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
    """A register holds one window, so each instruction is given twice."""

    name, windows = "NEON", 2

    def shuffled(self, windows: Value, indices: Value) -> Value:
        return _by_halves("aarch64.neon.tbl1.v16i8", windows, indices)

    def times(self, a: Value, b: Value) -> Value:
        return _by_halves("aarch64.neon.sqrdmulh.v8i16", a, b)

    def pair_sums(self, factors: list[tuple[Value, Value]]) -> Value:
        sums = reduce(add, (a.to(INT) * b.to(INT) for a, b in factors))
        return sums.pick(range(0, sums.lanes, 2)) + sums.pick(range(1, sums.lanes, 2))


def instructions_of(processor: Processor) -> Instructions | None:
    """None where the kernel must do with portable vectors."""
    if processor.triple.startswith(("aarch64", "arm64")):  # NEON is not optional, and some systems list no features
        return Neon()
    features = set(processor.features.split(","))
    if {"+avx512bw", "+avx512vbmi"} <= features:  # processors without VBMI slow their clock for wide vectors
        return Avx512()
    return Avx2() if "+avx2" in features else None


def _by_halves(intrinsic: str, a: Value, b: Value) -> Value:
    halves = range(a.lanes // 2), range(a.lanes // 2, a.lanes)
    return joined([a.pick(half).call(intrinsic, b.pick(half)) for half in halves])
