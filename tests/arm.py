"""The kernel compiled for Arm and run under qemu-user, on a file that both sides use as memory."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from llvmlite import binding

from streamcorrect import jit
from streamcorrect.warp.kernel.writer import ARGUMENT_COUNT, kernel_text
from streamcorrect.warp.packing import Packing

QEMU, ASSEMBLER, LINKER = "qemu-aarch64", "aarch64-linux-gnu-as", "aarch64-linux-gnu-ld"
IS_INSTALLED = all(map(shutil.which, (QEMU, ASSEMBLER, LINKER)))

_BASE, _SIZE, _STACK = 1 << 32, 1 << 24, 1 << 16  # the memory holds the stack, then the arguments, then the arrays
_START = f"""
.globl _start
_start:
    mov x0, {_BASE}; mov x1, {_SIZE}; mov x2, 3; mov x3, 0x11; mov x4, 0; mov x5, 0
    mov x8, 222; svc 0  // mmap standard input: writable, shared, and just there
    add x9, x0, {_STACK}
    ldp x0, x1, [x9], 16; ldp x2, x3, [x9], 16; ldp x4, x5, [x9], 16; ldp x6, x7, [x9], 16
    mov sp, x9  // the other arguments are passed on the stack
    bl kernel
    mov x0, 0; mov x8, 93; svc 0  // exit
"""


def target_machine(processor):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(processor.triple).create_target_machine(processor.name, processor.features)


class Emulated:
    """A kernel for the first 64-bit Arm processors, which all later ones can run."""

    def __init__(self, bits, instructions, folder: Path):
        machine = target_machine(jit.Processor("aarch64-unknown-linux-gnu"))
        text = kernel_text(Packing(bits), Packing(bits), instructions)
        (folder / "kernel.o").write_bytes(machine.emit_object(jit.optimised(text, machine)))
        subprocess.run([ASSEMBLER, "-o", "start.o"], input=_START, text=True, cwd=folder, check=True)
        subprocess.run([LINKER, "start.o", "kernel.o", "-o", "kernel"], cwd=folder, check=True)
        self._folder, self._placed = folder, []
        self._memory = np.memmap(folder / "memory", np.uint8, "w+", shape=_SIZE)
        self.counts_instructions, self.instructions_run = False, 0

    def install(self, patch):
        """In place of this machine's kernel."""
        patch.setattr("streamcorrect.warp.kernel.rows._kernel", lambda *kind: self._run)
        patch.setattr("streamcorrect.warp.kernel.rows._as_long", self._as_long)

    def _as_long(self, value):
        if not isinstance(value, np.ndarray):
            return value
        assert value.flags.c_contiguous
        start = _STACK + 8 * ARGUMENT_COUNT + sum(array.nbytes for array, _ in self._placed)
        copy = np.ndarray(value.shape, value.dtype, self._memory, start)
        copy[:] = value
        self._placed.append((value, copy))
        return _BASE + start

    def _run(self, *arguments):
        np.ndarray(ARGUMENT_COUNT, np.int64, self._memory, _STACK)[:] = arguments
        tracing = {"QEMU_LOG": "exec,nochain", "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
        environment = os.environ | (tracing if self.counts_instructions else {})
        with (
            (self._folder / "memory").open("r+b") as memory,
            subprocess.Popen(
                [QEMU, self._folder / "kernel"], stdin=memory, stderr=subprocess.PIPE, env=environment
            ) as run,
        ):
            self.instructions_run += sum(line.startswith(b"Trace") for line in run.stderr)
        assert run.returncode == 0
        for array, copy in self._placed:
            array[:] = copy
        self._placed.clear()
