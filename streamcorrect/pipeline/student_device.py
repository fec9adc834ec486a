"""Chooses where the student looks for people. It needs PyTorch for a GPU, and stays on the CPU if anything fails.

A GPU that was asked for by name is used from the first frame. With `auto`, one is made ready in the background, and
only for CUDA tensors or for a recording long enough to repay loading PyTorch."""

import logging
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from streamcorrect.analysis.lookout import Lookout
from streamcorrect.analysis.observer import Observer
from streamcorrect.analysis.people import student_finder
from streamcorrect.arrays import Mask
from streamcorrect.gpu.tensor_picture import TensorPicture
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import Picture, from_array
from streamcorrect.networks.student import Student
from streamcorrect.pipeline.devices import is_gpu_lost_to_fork
from streamcorrect.threads import cores

if TYPE_CHECKING:
    from streamcorrect.gpu.student import DevicePeopleFinder

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Loaded = Callable[[Footage], "DevicePeopleFinder"] | None  # None where the student must stay on the CPU

_LOOK_SECONDS = 0.05  # on one fast core
_REPAYING_SECONDS = 30  # of the student on all cores; several times what PyTorch takes to load
# Tensors move to their GPU at a fixed look, and not as soon as it is ready, so that the same frames give the same
# result. The looks before it give the load a second or more.
_LOADS_AT_LOOK, _MOVES_AT_LOOK = 2, 16

_loading = threading.Lock()
_for_long_recordings: dict[Path, Future[Loaded]] = {}


def expect_looks(student: Student, looks: float) -> None:
    """Tell `auto` that this process is about to look for people so many times, or `inf` if unknown."""
    repays = isfinite(looks) and looks * _LOOK_SECONDS / cores() >= _REPAYING_SECONDS
    if repays and shutil.which("nvidia-smi"):
        _for_long_recordings[student.path] = _loaded_in_background(student.path, "cuda")


class StudentFinder:
    """A `PeopleFinder`. `device` is the setting of that name."""

    def __init__(self, student: Student, footage: Footage, device: str) -> None:
        self._weights, self._footage = student.path, footage
        self._on_cpu = student_finder(student, footage)
        self._on_gpu: DevicePeopleFinder | None = None
        self._is_undecided = device == "auto"
        self._tensor_looks = 0
        self._for_tensors: Future[Loaded] | None = None
        if device not in ("auto", "cpu"):
            self._move_to(_loaded(student.path, device, is_named=True))

    def __call__(self, picture: Picture) -> Mask:
        if self._is_undecided and (loading := self._due(picture)):
            self._move_to(loading.result())
        mask = self._tried(lambda finder: finder(picture))
        return self._on_cpu(picture) if mask is None else mask

    def lookout(self, observer: Observer) -> Lookout | None:
        """Return a lookout if the student is on a GPU.

        This records a CUDA graph, during which no other thread may wait for the whole device."""
        self._in_each([])
        return Lookout(self._in_each, observer) if self._on_gpu else None

    def _in_each(self, pictures: Sequence[Picture]) -> list[Mask]:
        return self._tried(lambda finder: finder.in_each(pictures)) or []

    def _due(self, picture: Picture) -> Future[Loaded] | None:
        """Return the load that `auto` takes up at this look, if any."""
        if not isinstance(picture, TensorPicture):
            loading = _for_long_recordings.get(self._weights)
            return loading if loading and loading.done() else None
        if picture.tensor.is_cuda:
            self._tensor_looks += 1
            if self._tensor_looks == _LOADS_AT_LOOK:
                self._for_tensors = _loaded_in_background(self._weights, str(picture.tensor.device))
        return self._for_tensors if self._tensor_looks >= _MOVES_AT_LOOK else None

    def _move_to(self, loaded: Loaded) -> None:
        self._is_undecided = False
        if loaded and not is_gpu_lost_to_fork():
            self._on_gpu = _or_warning(lambda: loaded(self._footage))

    def _tried(self, work: Callable[["DevicePeopleFinder"], Result]) -> Result | None:
        """Return what the GPU finds, or None. After one failure, such as full memory, it is not asked again."""
        if not self._on_gpu:
            return None
        if (result := _or_warning(partial(work, self._on_gpu))) is None:
            self._on_gpu = None
        return result


def _or_warning(work: Callable[[], Result]) -> Result | None:
    try:
        return work()
    except Exception as error:  # drivers and libraries each fail in their own way
        log.warning("The student carries on with the CPU, since the GPU failed: %s", " ".join(str(error).split()))
        return None


def _loaded_in_background(weights: Path, device: str) -> Future[Loaded]:
    loader = ThreadPoolExecutor(1, "load student")
    loading = loader.submit(_loaded, weights, device, is_named=False)
    loader.shutdown(wait=False)
    return loading


def _loaded(weights: Path, device: str, is_named: bool) -> Loaded:
    with _loading:
        return _loaded_once(weights, weights.stat().st_mtime_ns, device, is_named)


@cache
def _loaded_once(weights: Path, modified: int, device: str, is_named: bool) -> Loaded:
    try:
        if not (find_spec("torch") and find_spec("onnx")):
            log.log(logging.INFO if is_named else logging.DEBUG, "The student stays on the CPU without the gpu extra")
            return None
        # A graph is not recorded in the background: meanwhile, the caller's own CUDA calls could fail.
        return _load(Student(weights), device, may_record=is_named)
    except Exception as error:  # also a PyTorch whose libraries do not load
        log.log(logging.WARNING if is_named else logging.DEBUG, "The student stays on the CPU: %s", error)
        return None


def _load(student: Student, name: str, may_record: bool) -> Loaded:
    from streamcorrect.gpu.student import DevicePeopleFinder
    from streamcorrect.gpu.student_trial import working_tuning
    from streamcorrect.networks.devices import torch_device

    device = torch_device(name)
    if not (tuning := working_tuning(student.path, device, may_record)):
        raise RuntimeError(f"it does not run correctly on {device}")
    finder_for = partial(DevicePeopleFinder, student, device=device, tuning=tuning)
    blank = from_array(np.zeros((90, 160), np.uint8))
    finder_for(Footage(blank.size))(blank)  # the first run starts CUDA's libraries, which is most of the wait
    return finder_for
