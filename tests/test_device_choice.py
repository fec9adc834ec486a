"""`auto` leaves the GPU alone, and a forked child carries on without it. A stand-in plays the GPU."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from streamcorrect import Corrector
from streamcorrect.analysis import people
from streamcorrect.cuda.driver import cuda_version
from streamcorrect.errors import SettingsError
from streamcorrect.pipeline import devices
from tests.clips import difference
from tests.scenes import LENS, selfie

forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")

BESIDE_A_GPU = """
import shutil, sys
import numpy as np
shutil.which = lambda name: name  # NVIDIA's driver seems to be installed
from streamcorrect import Corrector
Corrector((160, 90), lens="fisheye:120")(np.full((90, 160, 3), 99, np.uint8))
print("torch" in sys.modules)
"""

WAYS = {
    "call": lambda corrector, frame: corrector(frame),
    "still": lambda corrector, frame: corrector.still(frame),
    "stream": lambda corrector, frame: next(corrector.stream([frame])),
    "reset": lambda corrector, frame: corrector.reset() or corrector(frame),
    "copy": lambda corrector, frame: pickle.loads(pickle.dumps(corrector))(frame),
    "new": lambda corrector, frame: Corrector(LENS.size, corrector.settings, lens=LENS)(frame),
}


@pytest.fixture
def gpu(monkeypatch, hide_pytorch):
    """`cuda` does the CPU's work, and like CUDA it fails in any process but the one that started it."""
    owner, state = os.getpid(), SimpleNamespace(uses=0)

    def on_gpu(work):
        def guarded(*arguments):
            if os.getpid() != owner:
                raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
            state.uses += 1
            return work(*arguments)

        return guarded

    def detector(kind, weights, device):
        def detect(picture):
            return np.zeros(picture.shape[:2], np.uint8)

        return detect if device == "cpu" else on_gpu(detect)

    device = devices.Device("cuda", "stand-in", on_gpu(devices.CPU.resample))
    backend = SimpleNamespace(_is_in_bad_fork=lambda: os.getpid() != owner)
    monkeypatch.setitem(sys.modules, "torch.cuda", backend)
    hide_pytorch()  # which keeps the student on the CPU
    monkeypatch.setattr(devices, "working_devices", lambda name: iter([device]))
    monkeypatch.setattr(people, "_detector", detector)
    devices.device_for.cache_clear()
    yield state
    devices.device_for.cache_clear()


def in_forked_child(work):
    """Return the result of `work`. If it raises, the child prints the traceback and this raises EOFError."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def test_auto_never_imports_pytorch():
    assert subprocess.check_output([sys.executable, "-c", BESIDE_A_GPU], text=True).split() == ["False"]


def test_only_cuda_by_name_takes_a_gpu_that_works(gpu):
    assert devices.device_for("auto") is devices.CPU and devices.device_for("cuda").kernel == "stand-in"


def test_cuda_by_name_falls_back_to_the_cpu_if_no_kernel_works(monkeypatch):
    monkeypatch.setattr(devices, "working_devices", lambda name: iter([]))
    assert devices.device_for.__wrapped__("cuda") is devices.CPU


@pytest.mark.skipif(bool(cuda_version()), reason="needs a machine with no NVIDIA driver")
def test_cuda_by_name_asks_for_the_driver_and_not_for_pytorch(monkeypatch, hide_pytorch):
    hide_pytorch()
    with pytest.raises(SettingsError, match=r"no NVIDIA GPU.*--device cpu"):
        devices.device_for.__wrapped__("cuda")


@forks
@pytest.mark.parametrize(
    ("way", "changes"),
    [*((way, {"device": "cuda"}) for way in WAYS), *((way, {"detector": "detr"}) for way in ("call", "still", "new"))],
    ids=str,
)
def test_a_forked_child_carries_on_with_the_cpu(gpu, way, changes):
    corrector, frame = Corrector(LENS.size, lens=LENS, **changes), selfie(40)[0]
    corrector.still(frame)
    corrector(frame)
    from_child, uses = in_forked_child(lambda: WAYS[way](corrector, frame)), gpu.uses
    from_copy = WAYS[way](pickle.loads(pickle.dumps(corrector)), frame)
    assert difference(from_child, from_copy) < 0.01
    assert gpu.uses > uses  # the parent keeps its GPU


def test_the_real_pytorch_can_be_asked_about_forks():
    torch = pytest.importorskip("torch")
    assert devices.is_gpu_lost_to_fork() is torch.cuda._is_in_bad_fork() is torch.mps._is_in_bad_fork() is False


def test_a_pytorch_that_is_half_imported_has_started_nothing(monkeypatch):
    for name in ("torch", "torch.cuda"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace())
    assert not devices.is_gpu_lost_to_fork()
