"""Each part of the GPU path against its CPU twin. With no GPU, Triton runs in its interpreter."""

import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import av
import numpy as np
import pytest

from streamcorrect.geometry import mesh
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import from_array, from_frame
from streamcorrect.networks.student import Student
from streamcorrect.warp.thumbnail import Thumbnailer
from tests.clips import pattern
from tests.test_resample import barrel, noise, warped

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from streamcorrect.gpu.replay import Replayed  # noqa: E402
from streamcorrect.gpu.resampler import DeviceResampler  # noqa: E402
from streamcorrect.gpu.student import DevicePeopleFinder, Tuning  # noqa: E402
from streamcorrect.gpu.thumbnail import DeviceThumbnailer  # noqa: E402
from streamcorrect.gpu.transfer import resident  # noqa: E402

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize("module", ["portable", "fused"])
@pytest.mark.parametrize(("peak", "size"), [(255, (70, 37)), (1023, (70, 37)), (65535, (70, 37)), (255, (30, 16))])
def test_the_kernels(module, peak, size):
    kernel = pytest.importorskip(f"streamcorrect.gpu.{module}").warp_plane
    source = noise((67, 39), peak)
    warp = barrel(source.size, 1.2) if size[0] > 60 else mesh.to_pixels(0.97 * mesh.unit_grid((9, 5)), source.size)
    ours = warped(source, size, warp, DeviceResampler(DEVICE, kernel))
    assert np.abs(ours.astype(int) - warped(source, size, warp)).max() <= (3 if peak > 1023 else 1)


def test_the_triton_kernel_compiles_for_an_h100(tmp_path):
    """The interpreter runs it as Python, and so accepts much that the compiler does not."""
    pytest.importorskip("triton")
    script = """
import triton
from triton.backends.compiler import GPUTarget
from streamcorrect.gpu.fused import CONSTANTS, _warp
for samples in ("*u8", "*i16"):
    kinds = [samples] * 2 + ["*fp32"] * 3 + ["i32"] * 6 + ["fp32"] * 2 + ["constexpr"] * len(CONSTANTS)
    constants = dict(zip(_warp.arg_names[-len(CONSTANTS) :], CONSTANTS))
    source = triton.compiler.ASTSource(_warp, dict(zip(_warp.arg_names, kinds, strict=True)), constants)
    print(len(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]) > 0)
"""
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["True", "True"], done.stderr


def test_thumbnails_of_a_stream_that_changes_its_format():
    rgb, thumbnailer = pattern(size=(645, 363)), Thumbnailer(barrel((645, 363), 0.9), (96, 64))
    frames = [av.VideoFrame.from_ndarray(rgb).reformat(format=name) for name in ("yuv420p", "yuv422p10le", "gray")]
    frames[1].color_trc = 16  # PQ
    pictures = [*map(from_frame, frames), from_array(rgb, bgr=True), from_array(rgb * np.uint16(257))]
    ours = DeviceThumbnailer(thumbnailer, DEVICE)
    for picture in pictures:
        assert np.abs(ours(resident(picture, DEVICE))[0].cpu().numpy() - thumbnailer(picture)).mean() < 1.2


def test_the_recorded_steps_neither_read_from_the_device_nor_send_to_it():
    """Either would break a CUDA graph. On the meta device, which holds no values, reading raises."""
    meta, strays = torch.device("meta"), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            strays.extend(operation for value in args if isinstance(value, torch.Tensor) and not value.is_meta)
            return operation(*args, **(kwargs or {}))

    finder = DevicePeopleFinder(Student(), Footage((480, 270)), meta, Tuning(half=True))
    for mode in (nullcontext(), Watch()):
        with mode:
            (masks,) = finder.masks(torch.empty(1, 224, 400, 3, device=meta))
    assert masks.shape == (1, 112, 200) and not strays


def test_a_replayed_step_takes_new_inputs_and_keeps_old_results(monkeypatch):
    """With a stand-in that, like a graph, reads and writes only the tensors that it was recorded with."""
    calls = []

    def step(values):
        calls.append((values, values * 2))
        return calls[-1][1:]

    @contextmanager
    def record(graph, **options):
        yield
        graph.replay.side_effect = lambda taken=calls[-1]: taken[1].copy_(taken[0] * 2)

    stand_ins = {"CUDAGraph": Mock, "Stream": Mock, "current_stream": Mock, "stream": nullcontext, "graph": record}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    replayed = Replayed(step)
    results = [replayed(torch.tensor(values))[0] for values in ([1], [2], [5])]
    assert [result.tolist() for result in results] == [[2], [4], [10]] and len(calls) == 3
