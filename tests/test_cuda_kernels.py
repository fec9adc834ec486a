"""The GPU's kernels: compiled for this processor against the CPU's own, and assembled by NVIDIA's assembler."""

import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamcorrect import jit
from streamcorrect.cuda.area import area_mean
from streamcorrect.cuda.array import DeviceArray
from streamcorrect.cuda.grid import kernel_text
from streamcorrect.cuda.stream import stream
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.warp.groups import groups
from streamcorrect.warp.kernel.pixel import warped_sample
from tests.cuda_stand_in import on_the_cpu
from tests.test_resample import barrel, fenced, fenced_jobs, grey, noise, reference, sizes, stays_inside, warped

pytest_plugins = ["tests.cuda_stand_in"]

KERNELS = [*((warped_sample, kind, 10) for kind in ("u1", "u2", "f4")), *((area_mean, k, 2) for k in ("u1", "u2"))]


def run(sample, source, target, *further):
    """Run the GPU's kernel on this processor, on arrays in its own memory."""
    kernel, _ = on_the_cpu(kernel_text(sample, source.dtype, len(further)))
    planes = [value for array in (source, target) for value in (array, *array.strides, *array.shape[::-1])]
    values = [value.ctypes.data if isinstance(value, np.ndarray) else value for value in (*planes, *further)]
    kernel(*values, -(-target.shape[1] // 32), -(-target.shape[0] // 8), 32, 8)


def by_scalars(source, target, mesh):
    for group in groups(source, target, mesh):
        tables = (group.mesh, *group.mesh.shape[:2], group.node_x, group.node_y, group.steps)
        for read, written, black in group.planes:
            run(warped_sample, read, written, black, group.peak, group.source.spare, group.target.spare, *tables)


@pytest.mark.parametrize("peak", [255, 1023, 16383])
@pytest.mark.parametrize(("zoom", "turn"), [(0.5, 0), (0.8, 0.3), (1.2, 0.02)])
def test_the_warp_is_within_a_code_of_a_float_reference(peak, zoom, turn):
    job = noise((203, 117), peak), (211, 121), barrel((203, 117), zoom, turn)
    assert np.abs(warped(*job, by_scalars) - reference(*job)).max() <= 1


@pytest.mark.parametrize("peak", [255, 1023])
@pytest.mark.parametrize(("size", "zoom"), [((140, 80), 1), ((70, 40), 1.3), ((16, 9), 1.1), ((211, 121), 4)])
def test_footprints_and_the_border_are_the_cpus(peak, size, zoom):
    job = noise((203, 117), peak), size, barrel((203, 117), zoom)
    gaps = np.abs(warped(*job, by_scalars).astype(int) - warped(*job))
    assert gaps.max() <= 1 and gaps.mean() < 0.1


def test_shrinking_does_not_alias():
    stripes = grey(np.tile((128 + 100 * np.sin(np.arange(900) * 2.3)).astype(np.uint8), (90, 1)), 255)
    shrunk = warped(stripes, (200, 20), to_pixels(0.9 * unit_grid((9, 9)), stripes.size), by_scalars)
    assert shrunk.mean() == pytest.approx(128, abs=2) and shrunk.std() < stripes.planes[0].samples.std() / 4


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=100)
@given(fenced_jobs)
def test_nothing_outside_a_plane_is_touched(job):
    assert stays_inside(by_scalars, *job)


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@settings(max_examples=100)
@given(sizes, sizes, st.sampled_from([255, 65535]), st.booleans())
def test_area_means_are_opencvs(first, second, peak, at_end):
    size, small_size = tuple(map(max, first, second)), tuple(map(min, first, second))
    samples = noise(size, peak).planes[0].samples
    (source := fenced(size, samples.dtype, at_end))[:] = samples
    run(area_mean, source, small := fenced(small_size, samples.dtype, at_end), *small_size)
    assert cv2.absdiff(small, cv2.resize(samples, small_size, interpolation=cv2.INTER_AREA)).max() <= 1


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs NVIDIA's ptxas")
@pytest.mark.parametrize(("sample", "kind", "further"), KERNELS)
def test_the_ptx_assembles_for_an_h100_with_nothing_spilled(tmp_path, sample, kind, further):
    (path := tmp_path / "kernel.ptx").write_bytes(jit.ptx(kernel_text(sample, np.dtype(kind), further)))
    line = ["ptxas", "--verbose", "--warning-as-error", "-arch=sm_90", path, "-o", tmp_path / "kernel.cubin"]
    ran = subprocess.run(line, capture_output=True, text=True)
    assert ran.returncode == 0 and "0 bytes stack frame, 0 bytes spill stores" in ran.stderr, ran.stderr


@pytest.mark.parametrize(("sample", "kind", "further"), KERNELS)
def test_the_ptx_calls_nothing_and_reads_whole_samples(sample, kind, further):
    """The driver links no library, and an unaligned load would be split into bytes."""
    ptx = jit.ptx(kernel_text(sample, np.dtype(kind), further)).decode()
    assert ".entry kernel(" in ptx and ".extern" not in ptx
    assert ("ld.global.u8" in ptx or "ld.global.b8" in ptx) == (kind == "u1")


def test_a_window_onto_an_array_comes_back_as_it_went(cuda):
    samples = noise((301, 7), 65535).planes[0].samples
    assert np.array_equal(DeviceArray.of(stream(), samples)[2:6, 5:300:2].downloaded(), samples[2:6, 5:300:2])
