"""The whole GPU path against the CPU's. It runs on PyTorch's CPU device, and on each GPU that is present."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamcorrect import Corrector, correct, devices
from streamcorrect.lens.footage import Footage
from streamcorrect.media.orientation import Orientation
from tests.clips import difference, frames_of, write_clip
from tests.scenes import COURTYARD, LENS, selfie, stretch_of

torch = pytest.importorskip("torch")

from streamcorrect.gpu import checks, stage  # noqa: E402

GPUS = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]


@pytest.fixture(scope="module", params=["cpu", *GPUS])
def device(request):
    return next(devices.working_devices(request.param))


def gap(ours, theirs):
    """RMS, in pixels of 1080p."""
    return 4 * np.sqrt((np.subtract(ours, theirs) ** 2).sum(axis=-1).mean())


def test_half_precision_agrees():
    assert checks.people_difference(torch.device("cpu"), stage.Tuning(half=True)) < 0.5


@pytest.mark.parametrize(
    ("exif", "changes"),
    [(1, {}), (6, {"strength": 0.6}), (1, {"frame": "rectangle"}), (3, {"refine": False, "compare": True})],
)
def test_one_frame(device, exif, changes):
    turn = Orientation.from_exif(exif)
    picture, footage = turn.stored(selfie(40)[0]), Footage(turn.pair(LENS.size), orientation=turn)
    lens = LENS.turned(turn)
    ours, theirs = (Corrector(footage, lens=lens, device=where, **changes) for where in (device, "cpu"))
    assert difference(ours(picture), theirs(picture)) < 1 and gap(ours.mesh, theirs.mesh) < 1
    people = ours.settle([])[1].people
    assert isinstance(people, stage.DeviceStage) and people.latest.mask.max() == 1


def test_nobody_in_view_moves_nothing(device):
    corrector = Corrector(LENS.size, lens=LENS, device=device)
    corrector(COURTYARD.view(0, 5))
    assert np.array_equal(corrector.mesh, corrector.layout.view.mesh.astype(np.float32))


def test_after_a_cut_nothing_of_the_last_shot_is_used(device):
    used, new = (Corrector(LENS.size, lens=LENS, device=device) for _ in range(2))
    used(selfie(-40, yaw=30)[0], 0.15)
    used.reset()
    for corrector in (used, new):
        corrector(selfie(40)[0], 0.18)
    assert gap(used.mesh, new.mesh) < 0.05


def test_live_with_the_looks_on_another_thread(device):
    with ThreadPoolExecutor(1) as executor:
        corrector = Corrector(LENS.size, lens=LENS, device=device, executor=executor, fps=8)
        for bearing in [-40] + [40] * 11:
            corrector(selfie(bearing)[0])
            executor.submit(int).result()
    assert stretch_of(corrector.mesh, selfie(40)[1]) < 1.12


@pytest.mark.parametrize("looks", [None, 2])
def test_a_file_in_several_batches(device, tmp_path, monkeypatch, looks):
    pictures = [selfie(44 - index // 2)[0] for index in range(19)]
    source = write_clip(tmp_path / "in.mp4", pictures, rate=12, pix_fmt="yuv420p10le")
    settings = {"lens": "hero10", "looks": looks, "device": "cpu", "crf": 5}
    correct(source, tmp_path / "cpu.mp4", save_warp=tmp_path / "cpu.npy", **settings)
    monkeypatch.setattr("streamcorrect.corrector.device_for", lambda name: device)
    monkeypatch.setattr(stage, "_BATCH_FRAMES", 4)
    correct(source, tmp_path / "ours.mp4", save_warp=tmp_path / "ours.npy", **settings)
    assert gap(np.load(tmp_path / "ours.npy"), np.load(tmp_path / "cpu.npy")) < 1.5
    for ours, theirs in zip(*(frames_of(tmp_path / name) for name in ("ours.mp4", "cpu.mp4")), strict=True):
        assert ours.pts == theirs.pts and difference(*(f.to_ndarray(format="rgb24") for f in (ours, theirs))) < 2


def test_a_kernel_that_is_wrong_is_not_used(monkeypatch):
    assert [device.kernel for device in devices.working_devices("cpu")] == ["grid_sample"]
    monkeypatch.setattr(
        "streamcorrect.gpu.portable.warp_plane", lambda source, mesh, x, y, *_: source[: len(y), : len(x)]
    )
    assert list(devices.working_devices("cpu")) == []
    if not torch.cuda.is_available():
        monkeypatch.setattr("shutil.which", lambda name: name)
        assert devices.device_for.__wrapped__("auto") is devices.CPU


@pytest.mark.parametrize("fault", [lambda flows: flows * 0.9, lambda flows: flows * np.nan, lambda flows: 1 / 0])
def test_a_student_that_is_wrong_on_the_device_runs_on_the_cpu(device, monkeypatch, fault):
    monkeypatch.setattr(stage, "invert", lambda flows, right=stage.invert: fault(right(flows)))
    monkeypatch.setattr(checks, "working_tuning", checks.working_tuning.__wrapped__)
    ours, theirs = (Corrector(LENS.size, lens=LENS, device=where) for where in (device, "cpu"))
    assert difference(ours(selfie(40)[0]), theirs(selfie(40)[0])) < 0.1 and np.array_equal(ours.mesh, theirs.mesh)
