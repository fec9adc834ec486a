"""The resampler's inner step, eight output pixels at once, written as LLVM vectors for Numba.

Each pixel needs four adjacent samples from each of four rows. Gather instructions are slow, so there are two ways:

- With AVX2, four neighbouring pixels nearly always lie within one 16-byte window of five rows. Each row is one load,
  a byte shuffle and integer multiply-adds.
- Otherwise each pixel's samples come in one short load a row. This is portable: LLVM makes SSE or NEON of it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8

_INT, _LONG, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_INTS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(_FLOAT, LANES)
_BYTES, _SHORTS = ir.VectorType(ir.IntType(8), 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)
_WEIGHT_ONE = 1 << 14
_DEEPEST_WINDOWED = 4095  # deeper samples need finer weights than 16 bits hold


class _Vectors:
    """Arithmetic on vectors, where a scalar stands for itself in every lane."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def spread(self, scalar: Any) -> ir.Value:
        if isinstance(scalar, int | float):
            return ir.Constant(_INTS if isinstance(scalar, int) else _FLOATS, [scalar] * LANES)
        if isinstance(scalar.type, ir.VectorType):
            return scalar
        first = self.builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, _INT(0))
        return self.pick(first, [0] * LANES)

    def pick(self, vector: ir.Value, lanes: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(vector, vector, ir.Constant(_INTS, lanes))

    def times(self, a: Any, b: Any) -> ir.Value:
        return self.builder.fmul(self.spread(a), self.spread(b), flags=("contract",))

    def times_plus(self, a: Any, b: Any, c: Any) -> ir.Value:
        return self.builder.fadd(self.times(a, b), self.spread(c), flags=("contract",))

    def dot(self, values: list[ir.Value], weights: list[ir.Value]) -> ir.Value:
        total = self.times(values[0], weights[0])
        for value, weight in zip(values[1:], weights[1:], strict=True):
            total = self.times_plus(value, weight, total)
        return total

    def catmull_rom(self, t: ir.Value, one: float) -> list[ir.Value]:
        squared = self.times(t, t)
        return [
            self.times(self.times_plus(self.times_plus(t, -0.5 * one, one), t, -0.5 * one), t),
            self.times_plus(self.times_plus(t, 1.5 * one, -2.5 * one), squared, one),
            self.times(self.times_plus(self.times_plus(t, -1.5 * one, 2 * one), t, 0.5 * one), t),
            self.times(self.times_plus(t, 0.5 * one, -0.5 * one), squared),
        ]

    def all_below(self, *pairs: tuple[ir.Value, Any]) -> ir.Value:
        """Whether every lane of each integer vector is at least 0 and less than its bound."""
        tests = [self.builder.icmp_unsigned("<", value, self.spread(bound)) for value, bound in pairs]
        for test in tests[1:]:
            tests[0] = self.builder.and_(tests[0], test)
        return self.builder.icmp_signed("==", self.builder.bitcast(tests[0], ir.IntType(LANES)), ir.IntType(LANES)(-1))

    def x86(self, name: str, result: ir.Type, operand: ir.Type, *values: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [operand] * len(values))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.x86.avx2.{name}")
        return self.builder.call(function, [self.builder.bitcast(value, operand) for value in values])


class _Step(_Vectors):
    """Emits the bicubic samples of one plane at one vector of positions."""

    def __init__(self, builder: ir.IRBuilder, plane: Any, bits: int, x: ir.Value, y: ir.Value) -> None:
        super().__init__(builder)
        self.bits, self.origin = bits, builder.ptrtoint(plane.data, _LONG)
        self.height, self.width = (builder.trunc(side, _INT) for side in cgutils.unpack_tuple(builder, plane.shape))
        self.stride = cgutils.unpack_tuple(builder, plane.strides)[0]
        # Converting NaN or a huge number gives an arbitrary integer; frozen, the bounds test sees that same integer.
        column, row = (self._frozen(builder.fptosi(value, _INTS)) for value in (x, y))
        self.across = builder.fsub(x, builder.sitofp(column, _FLOATS))
        self.down = builder.fsub(y, builder.sitofp(row, _FLOATS))
        self.left, self.top = builder.sub(column, self.spread(1)), builder.sub(row, self.spread(1))

    def _frozen(self, value: ir.Value) -> ir.Value:
        frozen = _Freeze(self.builder.block, value.type, "freeze", [value])
        self.builder._insert(frozen)
        return frozen

    def _starts(self, side: ir.Value, span: int) -> ir.Value:
        """How many places a run of `span` samples can start at."""
        count = self.builder.sub(side, _INT(span - 1))
        return self.builder.select(self.builder.icmp_signed(">", count, _INT(0)), count, _INT(0))

    def _addresses(self, left: ir.Value, top: ir.Value, lanes: range) -> list[ir.Value]:
        builder = self.builder
        offsets = builder.add(
            builder.mul(top, self.spread(builder.trunc(self.stride, _INT))),
            builder.mul(left, self.spread(self.bits // 8)),
        )
        return [builder.add(self.origin, builder.sext(builder.extract_element(offsets, _INT(i)), _LONG)) for i in lanes]

    def _load(self, address: ir.Value, row: int, kind: ir.Type, skip: int = 0) -> ir.Value:
        builder = self.builder
        address = builder.add(address, builder.add(builder.mul(self.stride, _LONG(row)), _LONG(skip)))
        return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)

    def inside(self) -> ir.Value:
        return self.all_below((self.left, self._starts(self.width, 4)), (self.top, self._starts(self.height, 4)))

    def by_pixel(self) -> ir.Value:
        builder, addresses = self.builder, self._addresses(self.left, self.top, range(LANES))
        across, filtered = self.catmull_rom(self.across, 1.0), []
        for row in range(4):
            taps = []
            for skip in range(0, self.bits // 2, 4):
                words = ir.Constant(_INTS, None)
                for lane, address in enumerate(addresses):
                    words = builder.insert_element(words, self._load(address, row, _INT, skip), _INT(lane))
                for shift in range(0, 32, self.bits):
                    sample = builder.and_(builder.lshr(words, self.spread(shift)), self.spread((1 << self.bits) - 1))
                    taps.append(builder.sitofp(sample, _FLOATS))
            filtered.append(self.dot(taps, across))
        return self.dot(filtered, self.catmull_rom(self.down, 1.0))

    def window(self) -> tuple[ir.Value, ir.Value]:
        """The corner of the window of each half of the lanes."""
        firsts, lasts = [0] * 4 + [4] * 4, [3] * 4 + [7] * 4
        first, last = self.pick(self.top, firsts), self.pick(self.top, lasts)
        return self.pick(self.left, firsts), self.builder.select(
            self.builder.icmp_signed("<", first, last), first, last
        )

    def fits(self, left: ir.Value, top: ir.Value) -> ir.Value:
        samples = 128 // self.bits
        return self.all_below(
            (left, self._starts(self.width, samples)),
            (top, self._starts(self.height, 5)),
            (self.builder.sub(self.left, left), samples - 3),
            (self.builder.sub(self.top, top), 2),
        )

    def by_window(self, left: ir.Value, top: ir.Value) -> ir.Value:
        builder = self.builder
        # Shuffle masks that widen a pixel's first two samples, then its last two, to pairs of 16-bit numbers.
        step, first = (0x00010001, 0x80018000 - (1 << 32)) if self.bits == 8 else (0x02020202, 0x03020100)
        moved = builder.mul(builder.sub(self.left, left), self.spread(step))
        masks = [builder.add(moved, self.spread(first + skipped * step)) for skipped in (0, 2)]
        w0, _, w2, w3 = (builder.fptosi(w, _INTS) for w in self.catmull_rom(self.across, float(_WEIGHT_ONE)))
        w1 = builder.sub(self.spread(_WEIGHT_ONE), builder.add(builder.add(w0, w2), w3))
        pairs = [
            builder.or_(builder.and_(low, self.spread(0xFFFF)), builder.shl(high, self.spread(16)))
            for low, high in ((w0, w1), (w2, w3))
        ]
        addresses, filtered = self._addresses(left, top, range(0, LANES, 4)), []
        for row in range(5):
            halves = (self._load(address, row, ir.VectorType(_INT, 4)) for address in addresses)
            window = builder.shuffle_vector(*halves, ir.Constant(_INTS, list(range(LANES))))
            sums = (
                self.x86("pmadd.wd", _INTS, _SHORTS, self.x86("pshuf.b", _BYTES, _BYTES, window, mask), pair)
                for mask, pair in zip(masks, pairs, strict=True)
            )
            filtered.append(builder.sitofp(builder.add(*sums), _FLOATS))
        upper = builder.icmp_signed("==", self.top, top)
        rows = [builder.select(upper, filtered[row], filtered[row + 1]) for row in range(4)]
        return self.dot(rows, self.catmull_rom(self.down, 1 / _WEIGHT_ONE))


class _Freeze(ir.instructions.Instruction):  # type: ignore[misc]
    """LLVM's `freeze`, which llvmlite's builder lacks."""


@intrinsic
def add_cubic_lanes(_: Any, source: Any, peak: Any, xs: Any, ys: Any, totals: Any, start: Any) -> Any:
    """Add to `totals[start : start + LANES]` the bicubic samples of `source` at the same entries of `xs` and `ys`.

    Returns False, having read and added nothing, unless every sample needed lies inside the source.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        plane, *lines = (context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 3, 4))
        x, y, total = (builder.bitcast(builder.gep(line.data, [values[5]]), _FLOATS.as_pointer()) for line in lines)
        step = _Step(builder, plane, source.dtype.bitwidth, builder.load(x, align=4), builder.load(y, align=4))
        done = cgutils.alloca_once_value(builder, cgutils.false_bit)

        def add(samples: ir.Value) -> None:
            builder.store(builder.fadd(builder.load(total, align=4), samples), total, align=4)
            builder.store(cgutils.true_bit, done)

        if "+avx2" in context.codegen().magic_tuple()[2]:
            corner = step.window()
            shallow = builder.icmp_signed("<=", values[1], _LONG(_DEEPEST_WINDOWED))
            with builder.if_then(builder.and_(shallow, step.fits(*corner)), likely=True):
                add(step.by_window(*corner))
        with builder.if_then(builder.not_(builder.load(done))), builder.if_then(step.inside(), likely=True):
            add(step.by_pixel())
        return builder.load(done)

    return types.boolean(source, types.int64, xs, ys, totals, types.intp), generate


@intrinsic
def copy_to_row(_: Any, target: Any, row: Any, codes: Any) -> Any:
    """`target[row] = codes` as one block. Numba cannot know that a padded plane's rows are contiguous."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> None:
        plane, line = (context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2))
        start = cgutils.pointer_add(
            builder, plane.data, builder.mul(values[1], cgutils.unpack_tuple(builder, plane.strides)[0])
        )
        cgutils.raw_memcpy(builder, start, line.data, line.nitems, line.itemsize)

    return types.void(target, types.intp, codes), generate
