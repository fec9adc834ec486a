"""The student on a device against the CPU's. Drivers, cards and libraries differ too much to be taken on trust."""

import hashlib
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from streamcorrect.analysis.people import student_finder
from streamcorrect.gpu.student import DevicePeopleFinder, Tuning
from streamcorrect.gpu.tensor_picture import TensorPicture
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import from_array
from streamcorrect.networks.student import Student
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.verdicts import remembered

log = logging.getLogger(__name__)

_MOST_DIFFERENCE = 0.1  # the CPU also rounds what passes between layers to 8 bits


def working_tuning(weights: Path, device: torch.device, may_record: bool = True) -> Tuning | None:
    """The fastest tuning with which these weights find the same people as on the CPU. The verdict is remembered."""
    fastest = Tuning(half=device.type != "cpu", graphs=may_record and device.type == "cuda")

    def trial() -> dict[str, bool] | None:
        for tuning in dict.fromkeys([fastest, Tuning(fastest.half), Tuning()]):
            try:
                if people_difference(Student(weights), device, tuning) <= _MOST_DIFFERENCE:
                    return asdict(tuning)
            except Exception:  # an operation that the device lacks, or a graph that cannot be recorded
                log.debug("The student fails on %s in %s", device, tuning, exc_info=True)
        return None

    card = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    question = ["student", hashlib.sha256(weights.read_bytes()).hexdigest(), card, torch.version.cuda, fastest]
    verdict = remembered(question, trial, ["torch", "mamba-ssm"])
    return Tuning(**verdict) if verdict else None


def people_difference(student: Student, device: torch.device, tuning: Tuning) -> float:
    """How far the device's masks of two selfies differ from the CPU's, as a share of their area.

    It is the worse of one at a time and in a batch. One selfie is given as an array, and one as a tensor."""
    lens = Lens.fisheye((480, 270), 135)
    footage, courtyard = Footage(lens.size), Courtyard(lens)
    left, right = (courtyard.with_person(courtyard.view(0, 5), bearing)[0] for bearing in (-40, 40))
    on_cpu, on_device = student_finder(student, footage), DevicePeopleFinder(student, footage, device, tuning)
    expected = np.array([on_cpu(from_array(selfie)) for selfie in (left, right)])
    pictures = [from_array(left), TensorPicture(torch.tensor(right, device=device).movedim(-1, 0))]
    found = np.array([list(map(on_device, pictures)), on_device.in_each(pictures)])
    return float(np.abs(found - expected).sum(axis=(1, 2, 3)).max() / (expected.sum() + 1))
