"""A strict stand-in for NVIDIA's driver, loaded under the driver's own name so that FFmpeg calls it too.

Its addresses cannot be read by the CPU. A stream's work is put off until someone waits for it, so a missing wait or
memory that is reused too soon gives a wrong picture. Kernels run as the GPU's own IR, compiled for this processor.

PYTEST_DONT_REWRITE, since tests import it as well as naming it in `pytest_plugins`.
"""

import ctypes
import gc
import os
import re
import shutil
import struct
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import count
from pathlib import Path

import av
import numpy as np
import pytest

from streamcorrect import jit
from streamcorrect.cuda import driver, grid, shrinking, stream
from streamcorrect.media import cuda_frames
from streamcorrect.media.decode.decoder import Decoder
from streamcorrect.media.decode.filters import graph_of
from streamcorrect.media.decode.nvdec import is_nvdec
from streamcorrect.pipeline import devices
from streamcorrect.warp import nvidia

INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE, ILLEGAL_ADDRESS = 1, 2, 3, 100, 700
HAS_DRIVER = driver.cuda_version() is not None

_FIRST_ADDRESS, _SPACING = 0x5000 << 48, 1 << 32
_Hook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))
_MOST_ARGUMENTS = 11
_REGISTERS = [f"{name}.{axis}" for axis in "xy" for name in ("ctaid", "ntid", "tid")]
_LAUNCHER = """
define void @kernel({parameters}, i64 %blocks.x, i64 %blocks.y, i64 %ntid.x, i64 %ntid.y) {{
entry:
  %width = mul i64 %blocks.x, %ntid.x
  %height = mul i64 %blocks.y, %ntid.y
  %threads = mul i64 %width, %height
  br label %loop
loop:
  %index = phi i64 [0, %entry], [%next, %loop]
  %x = urem i64 %index, %width
  %y = udiv i64 %index, %width
  %ctaid.x = udiv i64 %x, %ntid.x
  %ctaid.y = udiv i64 %y, %ntid.y
  %tid.x = urem i64 %x, %ntid.x
  %tid.y = urem i64 %y, %ntid.y
  call void @thread({parameters}, {registers})
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %threads
  br i1 %more, label %loop, label %end
end:
  ret void
}}
"""


@cache
def on_the_cpu(text):
    """Compile a GPU's kernel into a function of its arguments, its blocks and its threads. Return their number too."""
    parameters = re.search(r'@"kernel"\((.*)\)', text)[1]
    registers = ", ".join(f"i64 %{name}" for name in _REGISTERS)
    text = text.replace(f'ptx_kernel void @"kernel"({parameters})', f"void @thread({parameters}, {registers})")
    text = re.sub(r'call i32 @"llvm.nvvm.read.ptx.sreg.(.*)"\(\)', r"trunc i64 %\1 to i32", text)
    text = re.sub(r"^(declare .*nvvm|target triple).*", "", text, flags=re.MULTILINE)
    number = parameters.count("i64")
    text += _LAUNCHER.format(parameters=parameters, registers=registers)
    return jit.compiled(text, number + 4, jit.host()), number


@dataclass
class _Allocation:
    memory: np.ndarray
    context: int


@dataclass
class _Context:
    flags: int = 0
    users: int = 0


class StandIn:
    """Each `cu…` method takes the call's integer arguments. A broken rule goes into `violations`."""

    def __init__(self):
        self.violations, self.calls, self.texts = [], Counter(), {}
        self.failing = {}  # a call's name: its error
        self.room = 1 << 32  # bytes
        self.bytes_down = self.bytes_up = 0
        self.spoil = lambda target: None  # called with each plane that a kernel has written
        self.creates_primary = False  # whether a new context is really the first card's primary one
        self.allocations, self.primaries = {}, {1: _Context(), 2: _Context()}
        self._others, self._modules, self._pinned, self._handles = set(), {}, {}, count(16)
        self._queues, self._stacks = defaultdict(list), defaultdict(list)
        self._process, self._lock, self._lost = None, threading.RLock(), False

    def __call__(self, name, arguments):
        name = name.decode().removesuffix("_v2")
        with self._lock:
            self.calls[name] += 1
            try:
                if name not in ("cuInit", "cuDriverGetVersion", "cuGetErrorString", "cuGetErrorName"):
                    assert self._process == os.getpid(), "CUDA has not started in this process"
                if self._lost and name.startswith(("cuMem", "cuLaunch", "cuStream", "cuModule", "cuPointer")):
                    return ILLEGAL_ADDRESS
                method = getattr(self, name)
                return self.failing.get(name) or method(*arguments[: method.__code__.co_argcount - 1]) or 0
            except Exception as error:
                self.violations.append(f"{name}: {error!r}")
                return INVALID_VALUE

    def lose_the_context(self):
        """As after a kernel's fault, or when the card is reset."""
        self._lost = True
        self._queues.clear()

    def adopt(self, memory, context):
        """Return the address of bytes that another library is taken to have allocated."""
        base = _FIRST_ADDRESS + next(self._handles) * _SPACING
        self.allocations[base] = _Allocation(memory, context)
        return base

    def finish(self, context, stream):
        for work in self._queues.pop((context, stream), ()):
            work()

    def unbalanced_threads(self):
        return [thread for thread, stack in self._stacks.items() if stack]

    def cuInit(self, flags):
        self._process = self._process or os.getpid()
        return NOT_INITIALIZED if self._process != os.getpid() else 0

    def cuDriverGetVersion(self, version):
        _put(version, "i", 12080)

    def cuGetErrorString(self, status, text):
        _put(text, "Q", ctypes.addressof(_message(_int(status))))

    cuGetErrorName = cuGetErrorString

    def cuDeviceGet(self, device, ordinal):
        _put(device, "i", _int(ordinal))

    def cuDeviceGetName(self, name, room):
        _put(name, "9s", b"Stand-in")

    def cuDeviceGetAttribute(self, value):
        _put(value, "i", 512)  # FFmpeg asks only for the alignment of rows

    def cuDevicePrimaryCtxGetState(self, device, flags, is_active):
        _put(flags, "I", self._primary(device).flags)
        _put(is_active, "i", self._primary(device).users > 0)

    def cuDevicePrimaryCtxSetFlags(self, device, flags):
        assert not self._primary(device).users, "another library's context is changed"
        self._primary(device).flags = _int(flags)

    def cuDevicePrimaryCtxRetain(self, context, device):
        self._primary(device).users += 1
        _put(context, "Q", _int(device) + 1)

    def cuDevicePrimaryCtxRelease(self, device):
        self._primary(device).users -= 1
        assert self._primary(device).users > 0, "the primary context is destroyed"

    def cuCtxCreate(self, context):
        self._stack.append(1 if self.creates_primary else next(self._handles))
        self._others.add(self._stack[-1])
        _put(context, "Q", self._stack[-1])

    def cuCtxDestroy(self, context):
        assert context in self._others, "a context is destroyed by someone who did not make it"

    def cuCtxGetCurrent(self, context):
        _put(context, "Q", self._context)

    def cuCtxPushCurrent(self, context):
        assert context in self._others or self.primaries[context].users
        self._stack.append(context)

    def cuCtxPopCurrent(self, context):
        _put(context, "Q", self._stack.pop())

    def cuMemAlloc(self, address, size):
        assert size > 0
        if size + sum(held.memory.size for held in self.allocations.values()) > self.room:
            return OUT_OF_MEMORY
        _put(address, "Q", self.adopt(np.full(size, 0xA5, np.uint8), self._context))

    def cuMemFree(self, address):
        for key in list(self._queues):
            self.finish(*key)
        assert self.allocations.pop(address).context == self._context

    def cuMemHostAlloc(self, address, size):
        memory = np.empty(size + 63, np.uint8)
        self._pinned[start := memory.ctypes.data + 63 & -64] = memory
        _put(address, "Q", start)

    def cuMemFreeHost(self, address):
        self._pinned.pop(address)[:] = 0xA5

    def cuPointerGetAttribute(self, value, attribute, address):
        assert _int(attribute) == 1
        _put(value, "Q", self.allocations[address - address % _SPACING].context)

    def cuMemcpy2DAsync(self, description, stream):
        *places, width, height = struct.unpack("QQiPQPQ" * 2 + "QQ", ctypes.string_at(description, 128))
        source, target = (self._rows(*place, width, height) for place in (places[:7], places[7:]))
        if places[2] == 1:
            is_pinned = any(np.shares_memory(source, memory) for memory in self._pinned.values())
            source, self.bytes_up = source if is_pinned else source.copy(), self.bytes_up + source.size
        if places[9] == 1:
            self.bytes_down += target.size
        self._queues[self._context, stream].append(lambda: np.copyto(target, source))

    def cuStreamSynchronize(self, stream):
        self.finish(self._context, stream)

    def cuModuleLoadData(self, module, ptx):
        _put(module, "Q", handle := next(self._handles))
        self._modules[handle] = self._context, self.texts[ctypes.string_at(ptx)]

    def cuModuleGetFunction(self, function, module, name):
        assert f'ptx_kernel void @"{ctypes.string_at(name).decode()}"' in self._modules[module][1]
        _put(function, "Q", module)

    def cuLaunchKernel(self, function, x, y, z, threads_x, threads_y, threads_z, shared, stream, parameters, extra):
        context, text = self._modules[function]
        assert context == self._context and not extra and not _int(shared)
        sizes = [_int(size) for size in (x, y, threads_x, threads_y)]
        assert min(sizes) > 0 and sizes[1] < 1 << 16 and sizes[2] * sizes[3] <= 1024 and _int(z) == _int(threads_z) == 1
        kernel, number = on_the_cpu(text)
        given = [ctypes.c_int64.from_address(at).value for at in (ctypes.c_uint64 * number).from_address(parameters)]
        size = {"i8": 1, "i16": 2, "float": 4}[re.search(r"store (\w+) .*addrspace", text)[1]]
        _, target = self._plane(size, *given[:5]), self._plane(size, *given[5:10])
        held = [self._bytes(value, 1) if value >= _FIRST_ADDRESS else None for value in given]

        def run():
            kernel(*(value if at is None else at.ctypes.data for value, at in zip(given, held, strict=True)), *sizes)
            self.spoil(target)

        self._queues[context, stream].append(run)

    @property
    def _stack(self):
        return self._stacks[threading.get_ident()]

    @property
    def _context(self):
        assert self._stack, "no context is current on this thread"
        return self._stack[-1]

    def _primary(self, device):
        return self.primaries[_int(device) + 1]

    def _bytes(self, address, size):
        held, start = self.allocations[address - address % _SPACING], address % _SPACING
        assert held.context == self._context, "the memory is another context's"
        assert start + size <= held.memory.size, "this reaches past the allocation"
        return held.memory[start : start + size]

    def _rows(self, x, y, kind, host, device, array, stride, width, height):
        assert x == y == array == 0 and kind in (1, 2) and 0 < width <= stride and height > 0
        size = (height - 1) * stride + width
        assert kind == 2 or 0 < host < _FIRST_ADDRESS
        memory = self._bytes(device, size) if kind == 2 else (ctypes.c_uint8 * size).from_address(host)
        return np.ndarray((height, width), np.uint8, memory, strides=(stride, 1))

    def _plane(self, size, address, stride, pitch, width, height):
        assert address % size == stride % size == pitch % size == 0, "a GPU cannot read unaligned samples"
        memory = self._bytes(address, (height - 1) * stride + (width - 1) * pitch + size)
        return np.ndarray((height, width), f"u{size}", memory, strides=(stride, pitch))


def _int(argument):
    """The upper half of a register that holds an int is arbitrary."""
    return ctypes.c_int32(argument).value


def _put(address, layout, value):
    ctypes.memmove(address, packed := struct.pack(layout, value), len(packed))


@cache
def _message(status):
    return ctypes.create_string_buffer(f"stand-in error {status}".encode())


@pytest.fixture(scope="session")
def cuda_hook(tmp_path_factory):
    """Load a library whose functions all call one hook. With no hook set, it is a driver that finds no card."""
    if HAS_DRIVER or sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the stand-in needs Linux, a C compiler, and no real driver")
    (avutil,) = Path(av.__file__).parents[1].glob("av.libs/libavutil*")
    names = {name.decode() for name in re.findall(rb"(?<=\0)cu[A-Z]\w+(?=\0)", avutil.read_bytes())}
    arguments = [f"a{index}" for index in range(_MOST_ARGUMENTS)]
    parameters = ", ".join(f"long {argument}" for argument in arguments)
    source = "int (*hook)(const char *, long *);\n"
    for name in names | set(driver._PARAMETERS):
        call = f'hook("{name}", (long[]){{{", ".join(arguments)}}})'
        source += f"int {name}({parameters}) {{ return hook ? {call} : {NO_DEVICE}; }}\n"
    path = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    line = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path, "-x", "c", "-"]
    subprocess.run(line, input=source, text=True, check=True)
    return ctypes.c_void_p.in_dll(ctypes.CDLL(str(path)), "hook")


@pytest.fixture
def cuda_driver(cuda_hook, monkeypatch):
    """The stand-in, newly started. The test fails if it has broken any of the driver's rules."""
    gc.collect()  # or an earlier test's frames would be freed through this driver
    stand_in, ptx = StandIn(), jit.ptx

    def recorded_ptx(text):
        stand_in.texts[code := _cached(ptx, text)] = text
        return code

    monkeypatch.setattr(jit, "ptx", recorded_ptx)
    monkeypatch.setattr(driver, "_started", {})
    monkeypatch.setattr(driver, "_starters", set())
    for trust in (nvidia._trust, shrinking._trust):
        monkeypatch.setattr(trust, "_tried", set())
        monkeypatch.setattr(trust, "_is_lost", False)
    devices.device_for.cache_clear()
    cuda_hook.value = ctypes.cast(hook := _Hook(stand_in), ctypes.c_void_p).value
    yield stand_in
    for cached in (stream._stream, grid._function, cuda_frames._ffmpeg_context, devices.device_for):
        cached.cache_clear()
    cuda_hook.value = None
    del hook
    assert not stand_in.violations, stand_in.violations
    assert not stand_in.unbalanced_threads(), "a context was left current"


@pytest.fixture
def cuda(request):
    """The machine's GPU, or else the stand-in."""
    if not HAS_DRIVER:
        request.getfixturevalue("cuda_driver")


@pytest.fixture
def played_nvdec(cuda_driver, monkeypatch):
    """FFmpeg finds no NVDEC and decodes in software. Its frames are then packed and placed as NVDEC's would be."""
    decode, begin, cuda_driver.creates_primary = Decoder._decode, Decoder.__init__, True

    def as_nvdec_gives(frame, keeps_frames):
        levels = {"src_color_range": frame.color_range, "dst_color_range": frame.color_range}
        packed = frame.reformat(format="p010le" if "10" in frame.format.name else "nv12", **levels)
        with cuda_frames.blaming_the_decoder():
            return by_ffmpeg(packed) if keeps_frames else packed

    def begun(self, demuxer, hardware, *rest):
        self.device = hardware
        begin(self, demuxer, hardware, *rest)

    def decoded(self, packet):
        frames = decode(self, packet)
        return [as_nvdec_gives(frame, self.device.is_hw_owned) for frame in frames] if is_nvdec(self.device) else frames

    monkeypatch.setattr(Decoder, "__init__", begun)
    monkeypatch.setattr(Decoder, "_decode", decoded)
    return cuda_driver


def by_ffmpeg(frame):
    """The frame, with its side data, in memory that FFmpeg allocated in a context that it made."""
    (graph := graph_of(frame, frame.time_base or Fraction(1, 30), [("hwupload_cuda", None)])).vpush(frame)
    return graph.vpull()


@cache
def _cached(function, text):
    return function(text)
