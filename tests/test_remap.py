"""The resampler where llvmlite is missing, or cannot compile."""

import subprocess
import sys

import av
import numpy as np
import pytest

from streamcorrect import Corrector
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.media.picture import blank_picture, from_array
from streamcorrect.warp import resample as resampling
from tests.clips import LENS_ONLY, SIZE, pattern


@pytest.fixture
def break_the_compiler(monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("LLVM IR parsing error")

    def install():
        monkeypatch.setattr("streamcorrect.warp.kernel.rows.warp_rows", refuse)
        resampling._kernel.cache_clear()
        assert "OpenCV" in resampling.kernel_name()

    pytest.importorskip("llvmlite")
    yield install
    resampling._kernel.cache_clear()


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p10le", "nv12", "p010le"])
@pytest.mark.parametrize("framing", ["crop", "full"])
def test_opencv_gives_nearly_our_picture(break_the_compiler, pix_fmt, framing):
    frame = av.VideoFrame.from_ndarray(pattern(), "rgb24").reformat(format=pix_fmt)
    corrector = Corrector(SIZE, frame=framing, **LENS_ONLY)
    ours = corrector(frame).to_ndarray(format="rgb24").astype(int)
    break_the_compiler()
    gaps = np.abs(corrector(frame).to_ndarray(format="rgb24") - ours)
    assert gaps.mean() < 0.7 and np.percentile(gaps, 98) <= 3


def test_it_neither_aliases_nor_depends_on_the_threads(break_the_compiler, monkeypatch):
    break_the_compiler()
    monkeypatch.setattr(resampling, "_PIXELS_A_THREAD", 1)
    stripes = from_array(np.tile((128 + 100 * np.sin(np.arange(900) * 2.3)).astype(np.uint8), (400, 1)))
    results = [blank_picture(stripes, (200, 150)) for _ in range(2)]
    for threads, target in zip((1, 3), results, strict=True):
        resampling.resample(stripes, target, to_pixels(0.9 * unit_grid((9, 9)), stripes.size), threads)
    one, three = (result.planes[0].samples for result in results)
    assert np.array_equal(one, three) and one.mean() == pytest.approx(128, abs=2) and one.std() < 70 / 4


def test_the_program_runs_with_no_llvmlite():
    script = "import sys; sys.modules['llvmlite'] = None; from streamcorrect.cli.main import main; "
    script += "sys.exit(main(['doctor', '--no-extras']))"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "OpenCV's remap" in ran.stdout
