"""Compiles Python expressions on scalars and vectors to machine code, through LLVM. Users need no compiler, and nothing
is cached on disk: a kernel is ready in a tenth of a second, which is less than Numba takes to import."""

import ctypes
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partialmethod
from typing import Any, NamedTuple, TypeAlias

from llvmlite import binding, ir

BYTE, SHORT, INT, LONG, FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()

NVIDIA = "nvptx64-nvidia-cuda"

Operand: TypeAlias = "Value | float"

_GLOBAL_MEMORY = 1  # the address space of a GPU's main memory
_compiling = threading.Lock()
_engines: list[Any] = []  # a function's code lasts only as long as its engine


class Processor(NamedTuple):
    """A processor, described by LLVM's names."""

    triple: str
    name: str = ""
    features: str = ""


class Value:
    """A scalar or a vector in the function being written. A scalar is broadcast when it is combined with a vector.
    Integers compare as signed and shift as unsigned, and a `LONG` may be an address."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value) -> None:
        self.builder, self.raw = builder, raw
        self.lanes: int = getattr(raw.type, "count", 0)
        self.kind = raw.type.element if self.lanes else raw.type

    def _new(self, raw: ir.Value) -> "Value":
        return Value(self.builder, raw)

    def like(self, other: Operand) -> "Value":
        """Broadcast `other` to this value's lanes. A plain Python number also takes this value's type."""
        if not isinstance(other, Value):
            return self._new(ir.Constant(self.raw.type, [other] * self.lanes if self.lanes else other))
        if other.lanes or not self.lanes:
            return other
        return other.repeated(self.lanes)

    def repeated(self, lanes: int) -> "Value":
        return self.reread(self.kind, 1).pick([0] * lanes)

    def _pair(self, other: Operand) -> tuple[ir.Value, ir.Value]:
        other = self.like(other)
        return other.like(self).raw, other.raw

    def _arithmetic(self, on_integers: str, on_floats: str, other: Operand, swap: bool = False) -> "Value":
        name, flags = (on_floats, ("contract",)) if self.kind == FLOAT else (on_integers, ())
        return self._new(getattr(self.builder, name)(*self._pair(other)[:: -1 if swap else 1], flags=flags))

    def _compare(self, relation: str, other: Operand) -> "Value":
        compare = self.builder.fcmp_ordered if self.kind == FLOAT else self.builder.icmp_signed
        return self._new(compare(relation, *self._pair(other)))

    __add__ = __radd__ = partialmethod["Value"](_arithmetic, "add", "fadd")
    __mul__ = __rmul__ = partialmethod["Value"](_arithmetic, "mul", "fmul")
    __sub__ = partialmethod["Value"](_arithmetic, "sub", "fsub")
    __rsub__ = partialmethod["Value"](_arithmetic, "sub", "fsub", swap=True)
    __truediv__ = partialmethod["Value"](_arithmetic, "sdiv", "fdiv")
    __and__ = partialmethod["Value"](_arithmetic, "and_", "")
    __or__ = partialmethod["Value"](_arithmetic, "or_", "")
    __xor__ = partialmethod["Value"](_arithmetic, "xor", "")
    __lshift__ = partialmethod["Value"](_arithmetic, "shl", "")
    __rshift__ = partialmethod["Value"](_arithmetic, "lshr", "")
    __lt__ = partialmethod["Value"](_compare, "<")
    __le__ = partialmethod["Value"](_compare, "<=")
    __gt__ = partialmethod["Value"](_compare, ">")
    equals = partialmethod["Value"](_compare, "==")

    def __invert__(self) -> "Value":
        return self._new(self.builder.not_(self.raw))

    def __abs__(self) -> "Value":
        return self.at_least(0 - self)

    def __getitem__(self, lane: int) -> "Value":
        return self._new(self.builder.extract_element(self.raw, INT(lane)))

    def within(self, count: Operand) -> "Value":
        """Whether this value is at least 0 and less than `count`."""
        return self._new(self.builder.icmp_unsigned("<", *self._pair(count)))

    def unless(self, condition: "Value", other: Operand) -> "Value":
        """Select `other` where `condition` holds, and this value elsewhere."""
        return self._new(self.builder.select(condition.raw, *self._pair(other)[::-1]))

    def at_least(self, low: Operand) -> "Value":
        """Return the greater of this value and `low`. NaN becomes `low`."""
        return self.like(low).unless(self > low, self)

    def at_most(self, high: Operand) -> "Value":
        return self.like(high).unless(self < high, self)

    def all(self) -> "Value":
        return self.reread(ir.IntType(self.lanes), 0).equals(-1) if self.lanes else self

    def any(self) -> "Value":
        return ~(~self).all()

    def greatest(self) -> "Value":
        """Return the greatest of these ints."""
        return self.call(f"vector.reduce.smax.v{self.lanes}i32", result=INT) if self.lanes else self

    def to(self, kind: ir.Type, signed: bool = True) -> "Value":
        """Convert to another type. Floats are truncated toward zero. NaN or a huge float gives an arbitrary integer,
        but every later comparison sees the same one."""
        builder, target = self.builder, vector(kind, self.lanes)
        if kind == FLOAT:
            return self._new(builder.sitofp(self.raw, target))
        if self.kind == FLOAT:
            builder._insert(frozen := _Freeze(builder.block, target, "freeze", [builder.fptosi(self.raw, target)]))
            return self._new(frozen)
        resize = builder.trunc if kind.width < self.kind.width else builder.sext if signed else builder.zext
        return self._new(resize(self.raw, target))

    def root(self) -> "Value":
        return self.call(f"sqrt.v{self.lanes}f32" if self.lanes else "sqrt.f32")

    def reread(self, kind: ir.Type, lanes: int) -> "Value":
        """Reinterpret the same bits as another type."""
        return self._new(self.builder.bitcast(self.raw, vector(kind, lanes)))

    def pick(self, lanes: Iterable[int], second: "Value | None" = None) -> "Value":
        """Shuffle lanes by index. Indices past the end of this vector refer to the `second`."""
        chosen = list(lanes)
        return self._new(self.builder.shuffle_vector(self.raw, (second or self).raw, vector(INT, len(chosen))(chosen)))

    def call(self, intrinsic: str, *others: "Value", result: ir.Type | None = None) -> "Value":
        values, module, name = [value.raw for value in (self, *others)], self.builder.module, f"llvm.{intrinsic}"
        kind = ir.FunctionType(result or self.raw.type, [value.type for value in values])
        return self._new(self.builder.call(module.globals.get(name) or ir.Function(module, kind, name), values))

    def load(self, kind: ir.Type, lanes: int = 0) -> "Value":
        return self._new(self.builder.load(self._pointer(), align=self._alignment(kind), typ=vector(kind, lanes)))

    def gather(self, kind: ir.Type, offsets: "Value") -> "Value":
        """Load each lane from its offset after this address. Plain loads beat gather instructions on many CPUs."""
        if not offsets.lanes:
            return (self + offsets.to(LONG)).load(kind)
        gathered = ir.Constant(vector(kind, offsets.lanes), None)
        for lane in range(offsets.lanes):
            gathered = self.builder.insert_element(gathered, (self + offsets[lane].to(LONG)).load(kind).raw, INT(lane))
        return self._new(gathered)

    def store(self, value: "Value") -> None:
        self.builder.store(value.raw, self._pointer(), align=self._alignment(value.kind))

    def prefetch(self) -> None:
        """Bring this address into the cache. An invalid address is harmless, since nothing is read."""
        reading_data = (self._new(INT(setting)) for setting in (0, 3, 1))
        self._new(self._pointer()).call("prefetch.p0", *reading_data, result=ir.VoidType())

    def _pointer(self) -> ir.Value:
        return self.builder.inttoptr(self.raw, ir.PointerType(addrspace=_GLOBAL_MEMORY if self._is_on_gpu else 0))

    def _alignment(self, kind: ir.Type) -> int:
        """A GPU has no unaligned loads, and would read a byte at a time."""
        return (4 if kind == FLOAT else kind.width // 8) if self._is_on_gpu else 1

    @property
    def _is_on_gpu(self) -> bool:
        return bool(self.builder.module.triple == NVIDIA)


class _Freeze(ir.instructions.Instruction):  # type: ignore[misc]
    """LLVM's `freeze`, which llvmlite's builder lacks."""


class Variable:
    """A value that a loop or a branch may replace."""

    def __init__(self, first: Value) -> None:
        self._first = first
        with first.builder.goto_block(entry := first.builder.function.entry_basic_block):
            first.builder.position_at_start(entry)
            self._slot = first.builder.alloca(first.raw.type)
        self.set(first)

    def get(self) -> Value:
        return Value(self._first.builder, self._first.builder.load(self._slot))

    def set(self, value: Operand) -> None:
        self._first.builder.store(self._first.like(value).raw, self._slot)


def vector(kind: ir.Type, lanes: int) -> ir.Type:
    return ir.VectorType(kind, lanes) if lanes else kind


def joined(vectors: list[Value]) -> Value:
    """Concatenate vectors. Their number must be a power of two."""
    while len(vectors) > 1:
        vectors = [a.pick(range(2 * a.lanes), b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def when(condition: Value, likely: bool | None = None) -> AbstractContextManager[object]:
    return condition.builder.if_then(condition.raw, likely)


@contextmanager
def counting(start: Operand, stop: Value, step: int = 1) -> Iterator[Value]:
    """Emit a loop whose body is the block, over `range(start, stop, step)`."""
    builder, counter = stop.builder, Variable(stop.like(start))
    test = builder.append_basic_block()
    builder.branch(test)
    builder.position_at_end(test)
    with when((index := counter.get()) < stop):
        yield index
        counter.set(index + step)
        builder.branch(test)


def host() -> Processor:
    return Processor(
        binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    )


def written(write: Callable[..., None], count: int, for_gpu: bool = False) -> str:
    """Return the LLVM IR of a function named "kernel". `write` emits its body, given its `count` `LONG` arguments."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [LONG] * count), "kernel")
    if for_gpu:
        module.triple, function.calling_convention = NVIDIA, "ptx_kernel"
    builder = ir.IRBuilder(function.append_basic_block())
    builder.branch(body := function.append_basic_block())
    builder.position_at_end(body)
    write(*(Value(builder, argument) for argument in function.args))
    builder.ret_void()
    return str(module)


def optimised(text: str, machine: binding.TargetMachine) -> binding.ModuleRef:
    code, passes = binding.parse_assembly(text), binding.create_new_module_pass_manager()
    code.verify()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(code, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return code


def ptx(text: str) -> bytes:
    """Compile the IR of a GPU's kernel to PTX for Maxwell, which the driver compiles in turn for any later card."""
    with _compiling:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        machine = binding.Target.from_triple(NVIDIA).create_target_machine("sm_50")
        return machine.emit_assembly(optimised(text, machine)).encode()


def compiled(text: str, count: int, processor: Processor) -> Callable[..., None]:
    """Compile the IR from `written` into a function that this process can call. A call releases the GIL."""
    with _compiling:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        target = binding.Target.from_triple(processor.triple)
        machine = target.create_target_machine(processor.name, processor.features, jit=True)
        _engines.append(engine := binding.create_mcjit_compiler(optimised(text, machine), machine))
        engine.finalize_object()
        return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * count)(engine.get_function_address("kernel"))
