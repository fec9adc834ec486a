"""The whole GPU path against the CPU's. It runs on PyTorch's CPU device, and on each GPU that is present."""

import numpy as np
import pytest

from streamcorrect import Corrector, correct
from streamcorrect.lens.footage import Footage
from streamcorrect.networks.student import Student
from streamcorrect.pipeline import devices
from tests.clips import difference, frames_of, write_clip
from tests.scenes import COURTYARD, LENS, selfie

torch = pytest.importorskip("torch")

from streamcorrect.gpu import checks  # noqa: E402
from streamcorrect.gpu.student import DevicePeopleFinder  # noqa: E402

GPUS = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]


@pytest.fixture(scope="module", params=["cpu", *GPUS])
def device(request):
    return next(devices.working_devices(request.param))


def gap(ours, theirs):
    """RMS, in pixels of 1080p."""
    return 4 * np.sqrt((np.subtract(ours, theirs) ** 2).sum(axis=-1).mean())


def test_the_device_finds_the_people_that_the_cpu_does(device):
    assert isinstance(device.people_finder(Student(), Footage(LENS.size)), DevicePeopleFinder)


@pytest.mark.parametrize("changes", [{}, {"frame": "rectangle", "strength": 0.6}, {"refine": False, "compare": True}])
def test_one_frame(device, changes):
    ours, theirs = (Corrector(LENS.size, lens=LENS, device=where, **changes) for where in (device, "cpu"))
    assert difference(ours.still(selfie(40)[0]), theirs.still(selfie(40)[0])) < 2 and gap(ours.mesh, theirs.mesh) < 2


def test_nobody_in_view_moves_nothing(device):
    ours, plain = Corrector(LENS.size, lens=LENS, device=device), Corrector(LENS.size, lens=LENS, people="off")
    assert difference(ours(COURTYARD.view(0, 5)), plain(COURTYARD.view(0, 5))) < 0.1
    assert np.array_equal(ours.mesh, plain.mesh)


def test_a_file_is_observed_and_resampled_on_the_device(device, tmp_path, monkeypatch, request):
    source = write_clip(tmp_path / "in.mp4", [selfie(44 - index)[0] for index in range(6)], pix_fmt="yuv420p10le")
    settings, looks = {"lens": "hero10", "device": "cpu", "crf": 5, "looks": 30}, []
    correct(source, tmp_path / "cpu.mp4", save_warp=tmp_path / "cpu.npy", **settings)
    device.people_finder(Student(), Footage(LENS.size))  # its own check, before looks are counted
    monkeypatch.setattr(devices, "CPU", device)
    devices.device_for.cache_clear()
    request.addfinalizer(devices.device_for.cache_clear)
    find = DevicePeopleFinder.__call__
    monkeypatch.setattr(DevicePeopleFinder, "__call__", lambda *given: looks.append(1) or find(*given))
    correct(source, tmp_path / "ours.mp4", save_warp=tmp_path / "ours.npy", **settings)
    assert len(looks) == 6 and gap(np.load(tmp_path / "ours.npy"), np.load(tmp_path / "cpu.npy")) < 2
    for ours, theirs in zip(*(frames_of(tmp_path / name) for name in ("ours.mp4", "cpu.mp4")), strict=True):
        assert ours.pts == theirs.pts and difference(*(f.to_ndarray(format="rgb24") for f in (ours, theirs))) < 2.5


def test_a_kernel_that_is_wrong_is_not_used(monkeypatch):
    assert [device.kernel for device in devices.working_devices("cpu")] == ["grid_sample"]
    monkeypatch.setattr(
        "streamcorrect.gpu.portable.warp_plane", lambda source, mesh, x, y, *_: source[: len(y), : len(x)]
    )
    assert list(devices.working_devices("cpu")) == []


@pytest.mark.parametrize("fault", [lambda mask: mask * 0.7, lambda mask: mask * np.nan, lambda mask: 1 / 0])
def test_a_student_that_is_wrong_on_the_device_runs_on_the_cpu(device, monkeypatch, fault):
    monkeypatch.setattr(
        DevicePeopleFinder, "__call__", lambda *given, right=DevicePeopleFinder.__call__: fault(right(*given))
    )
    monkeypatch.setattr(checks, "working_tuning", checks.working_tuning.__wrapped__)
    ours, theirs = (Corrector(LENS.size, lens=LENS, device=where) for where in (device, "cpu"))
    assert difference(ours(selfie(40)[0]), theirs(selfie(40)[0])) < 0.1 and np.array_equal(ours.mesh, theirs.mesh)
