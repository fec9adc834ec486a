"""The student on a device. PyTorch's CPU device stands in where there is no GPU."""

import gc
import pickle
import sys
import threading
import weakref
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import av
import numpy as np
import pytest

from streamcorrect import Corrector, Settings
from streamcorrect.analysis.lookout import BATCH, with_passers_by
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.people import student_finder
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.media.decode.intervals import TimedPicture
from streamcorrect.media.picture import from_array, from_frame
from streamcorrect.networks.student import SHIPPED_STUDENT, Student
from streamcorrect.pipeline import student_device
from streamcorrect.pipeline.devices import CPU
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.session import Session
from streamcorrect.pipeline.student_device import StudentFinder
from streamcorrect.plan.planner import Planner
from streamcorrect.warp.thumbnail import Thumbnailer
from tests.clips import pattern
from tests.scenes import COURTYARD, LENS, selfie
from tests.test_resample import barrel

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from streamcorrect.gpu import student_trial  # noqa: E402
from streamcorrect.gpu.replay import Replayed  # noqa: E402
from streamcorrect.gpu.student import DevicePeopleFinder, Tuning  # noqa: E402
from streamcorrect.gpu.tensor_picture import TensorPicture  # noqa: E402
from streamcorrect.gpu.thumbnail import DeviceThumbnailer  # noqa: E402

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
FOOTAGE = Footage(LENS.size)
CHOICE = choose_lens("hero10", FOOTAGE)
PEOPLE = Needs(people=True)
EMPTY = COURTYARD.view(0, 5)


def tensor_of(array):
    return torch.tensor(array, device=DEVICE).movedim(-1, 0)


@pytest.fixture(autouse=True)
def nothing_loaded(monkeypatch):
    monkeypatch.setattr(student_device, "_for_long_recordings", {})
    student_device._loaded_once.cache_clear()
    yield
    student_device._loaded_once.cache_clear()


@pytest.fixture
def gpu(monkeypatch):
    """A GPU that gives the CPU's masks, and notes what it is asked."""
    state = SimpleNamespace(loads=[], looks=0, batches=[], fault=None, may_load=threading.Event())
    state.may_load.set()
    state.finders = weakref.WeakSet()

    class Finder:
        def __init__(self, footage):
            self._find = student_finder(Student(), footage)
            state.finders.add(self)

        def __call__(self, picture):
            state.looks += 1
            return state.fault() if state.fault else self._find(picture)

        def in_each(self, pictures):
            state.batches += [len(pictures)] * bool(pictures)
            return state.fault() if state.fault else list(map(self._find, pictures))

    def load(student, name, may_record):
        assert state.may_load.wait(60)
        state.loads.append((threading.current_thread() is threading.main_thread(), may_record))
        return Finder

    monkeypatch.setattr(student_device, "_load", load)
    monkeypatch.setattr("shutil.which", lambda name: name)
    return state


@pytest.fixture
def downloads(monkeypatch):
    """The shape of each tensor that comes to NumPy."""
    shapes, numpy = [], torch.Tensor.numpy
    monkeypatch.setattr(
        torch.Tensor, "numpy", lambda tensor, **how: shapes.append(tensor.shape) or numpy(tensor, **how)
    )
    return shapes


def test_the_device_finds_the_people_that_the_cpu_does(monkeypatch):
    monkeypatch.setattr("streamcorrect.networks.devices.torch_device", lambda name: DEVICE)
    finder, picture = StudentFinder(Student(), FOOTAGE, "cuda"), selfie(30)[0]
    expected = student_finder(Student(), FOOTAGE)(from_array(picture))
    monkeypatch.setattr(Student, "people", None)
    with torch.autocast(DEVICE.type):
        found = finder(TensorPicture(tensor_of(picture) / 255))
    assert found.dtype == np.float32 and np.abs(found - expected).sum() < 0.05 * expected.sum()


@pytest.mark.parametrize("fault", [lambda mask: mask * 0.7, lambda mask: mask * np.nan, lambda mask: 1 / 0])
@pytest.mark.parametrize("is_in_batches", [False, True])
def test_a_student_that_is_wrong_on_the_device_fails_its_trial(monkeypatch, fault, is_in_batches):
    def right(picture):
        return student_finder(Student(), FOOTAGE)(picture)

    def wrong(picture):
        return fault(right(picture))

    alone, batched = (right, wrong) if is_in_batches else (wrong, right)
    finder = Mock(side_effect=alone, in_each=lambda pictures: list(map(batched, pictures)))
    monkeypatch.setattr(student_trial, "DevicePeopleFinder", lambda *given: finder)
    assert student_trial.working_tuning(SHIPPED_STUDENT, DEVICE) is None


def test_a_verdict_is_remembered_for_the_weights_that_were_tried(tmp_path, monkeypatch):
    (own := tmp_path / "own.onnx").write_bytes(b"other weights")
    tried, cpu = [], torch.device("cpu")
    monkeypatch.setattr(student_trial, "Student", lambda path: path)
    monkeypatch.setattr(student_trial, "people_difference", lambda path, *where: tried.append(path) or path == own)
    verdicts = [student_trial.working_tuning(path, cpu) for path in (SHIPPED_STUDENT, own) * 2]
    assert verdicts == [Tuning(), None] * 2 and tried == [SHIPPED_STUDENT, own]


@pytest.mark.parametrize("absent", ["torch", "device"])
def test_with_no_pytorch_or_no_device_the_student_stays_on_the_cpu(monkeypatch, hide_pytorch, absent):
    if absent == "torch":
        hide_pytorch()
    else:
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    instruments = Instruments(FOOTAGE, CHOICE, Settings(device="cuda"))
    assert instruments.lookout(PEOPLE) is None
    assert instruments.observer(PEOPLE)(from_array(selfie(40)[0]), 0).people.mean() > 0.02


def passing(first, last, count):
    """Frames in which someone is seen only from `first` to `last`."""
    return [selfie(40)[0] if first <= index <= last else EMPTY for index in range(count)]


def named(**changes):
    return Corrector(LENS.size, lens=LENS, device=replace(CPU, name="cuda"), **changes)


def test_a_named_gpu_sees_every_frame_in_batches(gpu):
    frames, ours, theirs = passing(3, 6, 31), named(), Corrector(LENS.size, lens=LENS)
    for corrector in (ours, theirs):
        list(corrector.stream(frames))
    assert gpu.batches == [BATCH, 1, BATCH, 1, BATCH] and gpu.loads == [(True, True)]
    assert np.abs(ours.mesh - theirs.mesh).max() > 2  # the CPU's observations miss the passer-by


@pytest.mark.parametrize("last", [-1, 3], ids=["nobody", "one frame"])
def test_frames_with_no_lasting_news_change_nothing(gpu, last):
    ours, theirs = named(), Corrector(LENS.size, lens=LENS)
    for frame in passing(3, last, 20):
        assert np.array_equal(ours(frame), theirs(frame))
    assert gpu.batches


def test_looks_sets_the_rate_on_a_gpu_too(gpu):
    list(named(looks=2).stream(passing(3, 6, 20)))
    assert gpu.looks and not gpu.batches


def test_live_video_finds_a_passer_by_and_the_lines_beside_them(gpu):
    session = Session(Planner(FOOTAGE, CHOICE, Settings(device="cuda")), hurried=True)
    for index, frame in enumerate(passing(3, 6, 10)):
        session.mesh(from_array(frame), index / 30)
        session._watcher._worker.submit(int).result()  # as if the frames came slowly
    session.close()
    assert session.seen.people and len(session.seen.line_sets) == 1


def test_a_recording_gains_its_passers_by_and_keeps_its_observations(gpu):
    instruments = Instruments(FOOTAGE, CHOICE, Settings(device="cuda"))
    frames = [TimedPicture(index / 30, from_array(frame)) for index, frame in enumerate(passing(12, 26, 61))]
    seen = instruments.observer(PEOPLE)(frames[0].picture, 0)
    observed = [PackedObservation.of(replace(seen, time=time, camera_speed=90 - time)) for time in (0, 1, 2)]
    first, passer, *later = with_passers_by(observed, frames, instruments.lookout(PEOPLE))
    assert [first, *later] == observed and sum(gpu.batches) == len(frames)
    assert (passer.time, passer.camera_speed) == (13 / 30, 88)
    assert passer.unpacked().people.any() and len(passer.lines)


def test_a_gpu_that_fails_midway_leaves_the_work_to_the_cpu(gpu, caplog):
    ours, theirs = named(), Corrector(LENS.size, lens=LENS)
    for frame in passing(10, 30, 31):
        assert np.array_equal(ours(frame), theirs(frame))
        gpu.fault = Mock(side_effect=RuntimeError("CUDA out of memory"))
    assert ours.people.any() and caplog.text.count("CUDA out of memory") == 1


def test_auto_moves_a_long_recording_to_the_gpu_without_waiting(gpu):
    instruments, picture = Instruments(FOOTAGE, CHOICE, Settings()), from_array(EMPTY)
    observe = instruments.observer(PEOPLE)
    for seconds in (300, np.inf):
        instruments.expect(PEOPLE, seconds)
    assert not student_device._for_long_recordings
    gpu.may_load.clear()
    instruments.expect(PEOPLE, seconds=36000)
    observe(picture, 0, begins_shot=True)
    assert gpu.looks == 0
    gpu.may_load.set()
    student_device._for_long_recordings[SHIPPED_STUDENT].result()
    observe(picture, 1, begins_shot=True)
    assert gpu.looks == 1 and gpu.loads == [(False, False)] and instruments.lookout(PEOPLE) is None


def test_a_pytorch_that_is_still_being_imported_disturbs_nothing(gpu, monkeypatch):
    corrector = Corrector(LENS.size, lens=LENS)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(__spec__=torch.__spec__))
    assert corrector(EMPTY).shape == EMPTY.shape
    student_device.expect_looks(Student(), 36000)
    assert student_device._for_long_recordings[SHIPPED_STUDENT].result()


@pytest.mark.parametrize("is_cuda", [False, True])
def test_auto_follows_cuda_tensors_at_a_fixed_look(gpu, monkeypatch, is_cuda):
    monkeypatch.setattr(torch.Tensor, "is_cuda", is_cuda, raising=False)
    finder, picture, looks = StudentFinder(Student(), FOOTAGE, "auto"), TensorPicture(tensor_of(EMPTY)), []
    for _ in range(17):
        finder(picture)
        looks.append(gpu.looks)
    assert looks == [0] * 15 + [is_cuda, 2 * is_cuda] and gpu.loads == [(False, False)] * is_cuda


def test_a_forked_child_leaves_its_parents_gpu_alone(gpu, monkeypatch):
    corrector = named()
    corrector(EMPTY)
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)
    monkeypatch.setattr("streamcorrect.api.corrector.os", SimpleNamespace(getpid=lambda: -1))
    corrector(EMPTY)
    gc.collect()
    assert len(gpu.finders) == 1  # freeing it would call CUDA
    pickle.loads(pickle.dumps(corrector))(EMPTY)
    StudentFinder(Student(), FOOTAGE, "cuda")(from_array(EMPTY))
    assert gpu.looks == 1


def test_only_observed_tensors_come_down_whole(downloads):
    frame = torch.nn.functional.interpolate(tensor_of(selfie(40)[0])[None] / 255, (720, 1280))[0]
    corrector = Corrector((1280, 720), lens=LENS, size="64x36", stabilise="smooth")
    for _ in range(20):
        corrector(frame)
    assert downloads.count((3, 360, 640)) == 20 and downloads.count(frame.shape) == len(downloads) - 20 == 1
    assert corrector.people.any()


def test_no_tensor_comes_down_for_a_fixed_warp(downloads):
    Corrector(LENS.size, lens=LENS, people="off")(tensor_of(EMPTY) / 255)
    assert not downloads


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16])
def test_a_tensor_is_seen_as_its_array_would_be(dtype, channels):
    array = np.dstack([pattern(size=(645, 363)), np.full((363, 645), 9, np.uint8)])[..., :channels]
    array = array * np.uint16(257) if dtype == np.uint16 else array
    expected = from_array(array, bgr=True)
    picture = TensorPicture(tensor_of((array / 255).astype(dtype) if dtype == np.float16 else array), bgr=True)
    thumbnailer = Thumbnailer(barrel(picture.size, 0.9), (96, 64))
    on_device = DeviceThumbnailer(thumbnailer, picture.size, DEVICE)(picture).cpu().numpy()
    assert np.abs(on_device - thumbnailer(expected)).mean() < 1.2
    assert np.array_equal(thumbnailer(picture), thumbnailer(expected))
    assert np.abs(picture.reduced(3).grey((215, 121)).astype(int) - expected.grey((215, 121))).max() <= 1


def test_any_other_frame_sends_only_its_thumbnail():
    picture = from_frame(av.VideoFrame.from_ndarray(pattern(size=(644, 362))).reformat(format="yuv422p10le"))
    thumbnailer = Thumbnailer(barrel(picture.size, 0.9), (96, 64))
    assert np.array_equal(DeviceThumbnailer(thumbnailer, picture.size, DEVICE)(picture).cpu(), thumbnailer(picture))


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


def test_a_failed_capture_puts_the_stream_back(monkeypatch):
    state = SimpleNamespace(current="default")

    @contextmanager
    def on_stream(stream):
        before, state.current = state.current, stream
        try:
            yield
        finally:
            state.current = before

    @contextmanager
    def capture(graph, stream, **options):
        """As PyTorch's, whose exit raises before it has left its stream."""
        state.current = stream
        yield
        raise RuntimeError("operation failed due to a previous error during capture")

    stand_ins = {"CUDAGraph": Mock, "Stream": Mock, "current_stream": Mock, "stream": on_stream, "graph": capture}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    with pytest.raises(RuntimeError, match="during capture"):
        Replayed(lambda values: (values,))(torch.ones(1))
    assert state.current == "default"
