"""The resampler on processors other than this one. `pytest -s` shows the instruction counts."""

from functools import cache

import numpy as np
import pytest

from streamcorrect import jit
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.jit import INT, SHORT, Processor, joined
from streamcorrect.warp.kernel.instructions import Neon, instructions_of
from streamcorrect.warp.kernel.writer import kernel_text
from streamcorrect.warp.packing import Packing
from tests import arm
from tests.test_resample import barrel, noise, reference, warped

needs_qemu = pytest.mark.skipif(not arm.IS_INSTALLED, reason="needs qemu-user and binutils-aarch64-linux-gnu")


class Spelled(Neon):
    """What NEON's instructions should mean, in LLVM's portable arithmetic."""

    def shuffled(self, windows, indices):
        def byte(lane):
            window = windows.pick(range(lane - lane % 16, lane - lane % 16 + 16))
            chosen = jit.Value(window.builder, window.builder.extract_element(window.raw, (indices[lane] & 15).raw))
            return chosen.unless(indices[lane] < 0, 0).repeated(1)

        return joined([byte(lane) for lane in range(windows.lanes)])

    def times(self, a, b):
        return (a.to(INT) * b.to(INT) + (1 << 14) >> 15).to(SHORT)


NEON, SPELLED, PORTABLE = Neon(), Spelled(), None


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    return cache(lambda peak, cpu: arm.Emulated(8 if peak < 256 else 16, cpu, tmp_path_factory.mktemp("arm")))


def warped_by(kernel, source, size, mesh):
    with pytest.MonkeyPatch.context() as patch:
        kernel.install(patch)
        return warped(source, size, mesh).astype(int)


@needs_qemu
@pytest.mark.parametrize("peak", [255, 1023])
@pytest.mark.parametrize(("zoom", "turn"), [(0.5, 0), (0.8, 0.3), (1.0, 0.1), (1.2, 0.02), (0.5, 0.6), (2.5, 0.1)])
def test_neon_gives_the_bits_of_portable_code(emulated, peak, zoom, turn):
    job = noise((203, 117), peak), (211, 121), barrel((203, 117), zoom, turn)
    neon, spelled, by_pixel = (warped_by(emulated(peak, cpu), *job) for cpu in (NEON, SPELLED, PORTABLE))
    assert np.array_equal(neon, spelled)
    assert np.abs(neon - by_pixel).max() <= 1  # which weighs in floats
    assert np.abs(neon - warped(*job)).max() <= 1  # this processor may round other products
    assert zoom > 2 or np.abs(neon - reference(*job)).max() <= 1


@needs_qemu
@pytest.mark.parametrize("peak", [255, 1023])
def test_neon_takes_fewer_instructions(emulated, monkeypatch, peak):
    size, counts = (480, 30), []  # cells as large as at 1080p
    mesh = to_pixels(unit_grid((33, 3)), size) @ [[0.85, 0.05], [-0.05, 0.85]] + 10
    for kernel in (emulated(peak, NEON), emulated(peak, PORTABLE)):
        monkeypatch.setattr(kernel, "counts_instructions", True)
        warped_by(kernel, noise((480, 80), peak), size, mesh)
        counts.append(kernel.instructions_run / np.prod(size))
    print("Instructions a sample of {} bits: NEON {:.1f}, portable {:.1f}".format(peak.bit_length(), *counts))
    assert 0 < counts[0] < counts[1]


@pytest.mark.parametrize("packing", [Packing(8), Packing(16), Packing(8, 2), Packing(16, 2, 6)], ids=str)
@pytest.mark.parametrize(
    ("processor", "instruction"),
    [
        (Processor("arm64-apple-darwin", "apple-m1"), "tbl"),
        (Processor("aarch64-pc-windows-msvc"), "tbl"),
        (Processor("x86_64-pc-windows-msvc", "haswell", "+avx2"), "ymm"),
        (Processor("x86_64-unknown-linux-gnu", "icelake-client", "+avx2,+avx512bw,+avx512vbmi"), "zmm"),
    ],
)
def test_the_fast_path_compiles_for(processor, instruction, packing):
    machine = arm.target_machine(processor)
    text = kernel_text(packing, packing, instructions_of(processor))
    assert instruction in machine.emit_assembly(jit.optimised(text, machine))
