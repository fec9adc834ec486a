"""The whole GPU path against the CPU's. It runs on PyTorch's CPU device, and on each GPU that is present."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from streamcorrect import Corrector, correct
from streamcorrect.pipeline import devices
from tests.clips import LENS_ONLY, SIZE, difference, frames_of, pattern, write_clip
from tests.scenes import COURTYARD, LENS, selfie

torch = pytest.importorskip("torch")


GPUS = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]


@pytest.fixture(scope="module", params=["cpu", *GPUS])
def device(request):
    return next(devices.working_devices(request.param))


def gap(ours, theirs):
    """RMS, in pixels of 1080p."""
    return 4 * np.sqrt((np.subtract(ours, theirs) ** 2).sum(axis=-1).mean())


@pytest.mark.parametrize("changes", [{}, {"frame": "rectangle", "strength": 0.6}, {"refine": False, "compare": True}])
def test_one_frame(device, changes):
    ours, theirs = (Corrector(LENS.size, lens=LENS, device=where, **changes) for where in (device, "cpu"))
    assert difference(ours.still(selfie(40)[0]), theirs.still(selfie(40)[0])) < 2 and gap(ours.mesh, theirs.mesh) < 2


def test_nobody_in_view_moves_nothing(device):
    ours, plain = Corrector(LENS.size, lens=LENS, device=device), Corrector(LENS.size, lens=LENS, people="off")
    assert difference(ours(COURTYARD.view(0, 5)), plain(COURTYARD.view(0, 5))) < 0.1
    assert np.array_equal(ours.mesh, plain.mesh)


def test_a_file_is_resampled_on_the_device(device, tmp_path, monkeypatch, request):
    source = write_clip(tmp_path / "in.mp4", count=6, pix_fmt="yuv420p10le")
    settings, resampled = {**LENS_ONLY, "device": "cpu", "crf": 5}, Mock(wraps=device.resample)
    correct(source, tmp_path / "cpu.mp4", **settings)
    monkeypatch.setattr(devices, "CPU", replace(device, resample=resampled))
    devices.device_for.cache_clear()
    request.addfinalizer(devices.device_for.cache_clear)
    correct(source, tmp_path / "ours.mp4", **settings)
    assert resampled.call_count == 6
    for ours, theirs in zip(*(frames_of(tmp_path / name) for name in ("ours.mp4", "cpu.mp4")), strict=True):
        assert ours.pts == theirs.pts and difference(*(f.to_ndarray(format="rgb24") for f in (ours, theirs))) < 2.5


def test_a_kernel_that_is_wrong_is_not_used(monkeypatch):
    assert [device.kernel for device in devices.working_devices("cpu")] == ["grid_sample"]
    monkeypatch.setattr(
        "streamcorrect.gpu.portable.warp_plane", lambda source, mesh, x, y, *_: source[: len(y), : len(x)].int()
    )
    assert list(devices.working_devices("cpu")) == []


def test_the_cpu_takes_over_from_a_device_that_fails_later(monkeypatch):
    ours = Corrector(SIZE, device=next(devices.working_devices("cpu")), **LENS_ONLY)
    monkeypatch.setattr("streamcorrect.gpu.portable.warp_plane", Mock(side_effect=RuntimeError("out of memory")))
    assert np.array_equal(ours(pattern()), Corrector(SIZE, **LENS_ONLY)(pattern()))
