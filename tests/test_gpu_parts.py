"""Each part of the GPU path against its CPU twin, on PyTorch's CPU device. Triton runs in its interpreter."""

import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamcorrect import Settings
from streamcorrect.framing.perspective import crop
from streamcorrect.framing.sight import Sight
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import from_array, from_frame
from streamcorrect.people import lowrank, presence
from streamcorrect.people.quasiconformal import QuasiConformal
from streamcorrect.warp import mesh
from streamcorrect.warp.smoothing import CausalSmoother, LookAheadSmoother
from streamcorrect.warp.thumbnail import Thumbnailer
from tests.clips import pattern
from tests.scenes import LENS
from tests.test_resample import barrel, noise, warped

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from streamcorrect.gpu import lowrank as device_lowrank  # noqa: E402
from streamcorrect.gpu import mesh as device_mesh  # noqa: E402
from streamcorrect.gpu import presence as device_presence  # noqa: E402
from streamcorrect.gpu.replay import Replayed  # noqa: E402
from streamcorrect.gpu.resampler import DeviceResampler  # noqa: E402
from streamcorrect.gpu.solve import DeviceSolver  # noqa: E402
from streamcorrect.gpu.stage import DeviceStage, Tuning  # noqa: E402
from streamcorrect.gpu.thumbnail import DeviceThumbnailer  # noqa: E402
from streamcorrect.gpu.transfer import resident  # noqa: E402

DEVICE = torch.device("cpu")
A_TENTH_OF_A_PIXEL = 1e-4  # in view units, at 1080p
seeds = st.integers(0, 10**6)


def batch(*arrays):
    return torch.tensor(np.array(arrays), dtype=torch.float32)


def smooth_flow(seed, size=0.05, nodes=(28, 16)):
    return mesh.regrid(mesh.slide_along_edges(np.random.default_rng(seed).normal(0, size, (4, 5, 2))), nodes)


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
    ours = DeviceThumbnailer(thumbnailer, DEVICE)([resident(picture, DEVICE) for picture in pictures])
    for view, picture in zip(ours.numpy(), pictures, strict=True):
        assert np.abs(view - thumbnailer(picture)).mean() < 1.2


@given(seeds, st.floats(0.5, 4))
def test_who_counts(seed, blur):
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(40, 64)), (0, 0), blur)
    probability = (1 / (1 + np.exp(2 - 4 * field / field.std()))).astype(np.float32)
    masks, present = device_presence.weigh_people(batch(probability, 0 * probability))
    mask, weight = presence.weigh_people(probability)
    assert np.abs(masks[0].numpy() - mask).max() < 2e-3 and present.tolist() == [pytest.approx(weight, abs=2e-3), 0]


def test_a_winding_region_is_one():
    snake = np.zeros((39, 64))
    snake[::2], snake[1::4, 0], snake[3::4, -1] = 1, 1, 1
    for inside in (snake, snake[::-1], snake.T):
        assert len(device_presence.regions(batch(inside) > 0)[0, inside.ravel() > 0].unique()) == 1


def test_the_low_rank_fit():
    random, flow = np.random.default_rng(0), smooth_flow(0, nodes=(33, 21))
    confidence = np.where(random.random(flow.shape) < 0.1, 0.05, random.uniform(0.7, 0.9, flow.shape))
    flow += (confidence < 0.1) * 0.05
    ours = device_lowrank.reconstruct(batch(flow, 0 * flow), batch(confidence, confidence)).numpy()
    assert ours[0] == pytest.approx(lowrank.reconstruct(flow, confidence), abs=A_TENTH_OF_A_PIXEL)
    assert not ours[1].any()


@pytest.mark.parametrize(("lines", "rounds"), [(0, 1), (12, 1), (12, 2), (120, 1)])
def test_the_solve(lines, rounds):
    solver, mask = QuasiConformal(Sight((1.5, 0.85)), (28, 16)), np.zeros((40, 64), np.float32)
    mask[9:, 45:59], start = 0.9, smooth_flow(1, 0.02)
    segments = np.random.default_rng(0).uniform((-1, -1), (0.3, 1), (lines, 2, 2))
    device_solver = DeviceSolver(solver, (64, 40), DEVICE)
    ours = device_solver.solve(batch(mask), batch(device_solver.sampled(segments)), rounds, batch(start))[0].numpy()
    theirs = solver.solve(mask, segments, rounds, start)
    assert np.abs(theirs).max() > 0.05
    assert np.abs(ours - theirs).max() < (40 if lines > 100 else 3) * A_TENTH_OF_A_PIXEL  # that many are thinned


@settings(max_examples=30)
@given(seeds, st.sampled_from([0.02, 0.1, 0.4, 5]), st.integers(1, 8))
def test_turning_unfolding_and_inverting(seed, size, exif):
    flow, turn = smooth_flow(seed, size), Orientation.from_exif(exif)
    ours = device_mesh.unfolded(device_mesh.stored_flows(batch(flow), turn))
    assert ours[0].numpy() == pytest.approx(mesh.unfolded(turn.stored_flow(flow)), abs=size / 1000)
    if size < 0.4:
        assert device_mesh.invert(ours)[0].numpy() == pytest.approx(mesh.invert(ours[0].double().numpy()), abs=1e-3)


def test_no_flow_is_too_wild_to_unfold():
    flow = smooth_flow(0, 1e4)
    flow[3, 4], flow[8, 8] = np.nan, np.inf
    assert mesh.corner_areas(mesh.unit_grid((28, 16)) + device_mesh.unfolded(batch(flow))[0].numpy()).min() > 0


@pytest.mark.parametrize("make", [CausalSmoother, lambda: LookAheadSmoother(1 / 30)])
def test_smoothing_keeps_tensors_and_agrees(make):
    ours, theirs = make(), make()
    for frame in range(60):
        flow = smooth_flow(0) * min(frame / 30, 1) + smooth_flow(frame, 0.001)
        ours.add(frame / 30, batch(flow)[0], 1)
        theirs.add(frame / 30, flow, 1)
    for time in (1.97, 2.0, 2.2):
        assert ours.at(time).numpy() == pytest.approx(theirs.at(time), abs=A_TENTH_OF_A_PIXEL)


def test_the_recorded_steps_neither_read_from_the_device_nor_send_to_it():
    """Either would break a CUDA graph. On the meta device, which holds no values, reading raises."""
    meta, strays = torch.device("meta"), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            strays.extend(operation for value in args if isinstance(value, torch.Tensor) and not value.is_meta)
            return operation(*args, **(kwargs or {}))

    stage = DeviceStage(crop(LENS, LENS.size), Orientation.from_exif(6), Settings.of(), meta, Tuning(half=True))
    for mode in (nullcontext(), Watch()):
        with mode:
            masks, present, flows, _ = stage._see(torch.empty(1, 512, 320, 3, device=meta))
            backward = stage._solve(masks, present, flows, torch.empty(1, 1024, 25, device=meta))[1]
    assert backward.shape == (1, 32, 57, 2) and not strays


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
    results = [replayed(torch.tensor(values))[0] for values in ([1], [2], [3, 4], [5])]
    assert [result.tolist() for result in results] == [[2], [4], [6, 8], [10]] and len(calls) == 4
