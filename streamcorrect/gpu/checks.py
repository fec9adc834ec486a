"""A device against the CPU, on test pictures. Drivers, cards and libraries differ too much to be taken on trust."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import torch

from streamcorrect.analysis.people import PeopleFinder, student_finder
from streamcorrect.arrays import Mesh
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.gpu.student import DevicePeopleFinder, Tuning
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture, blank_picture, from_array, to_array
from streamcorrect.networks.student import Student
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.warp.resample import resample

log = logging.getLogger(__name__)

_MOST_DIFFERENCE = 0.1  # the CPU also rounds what passes between layers to 8 bits


def resampler_difference(resampler: Callable[[Picture, Picture, Mesh, int | None], None]) -> int:
    """The largest difference from the CPU, in code values, on noise through a mild warp."""
    source, size = from_array(np.random.default_rng(0).integers(256, size=(90, 160, 3), dtype=np.uint8)), (150, 84)
    grid = unit_grid((17, 10))
    mesh = to_pixels(grid * (0.95 - 0.05 * (grid**2).sum(axis=-1, keepdims=True)), source.size)
    results = [blank_picture(source, size) for _ in range(2)]
    for run, result in zip((resampler, resample), results, strict=True):
        run(source, result, mesh, 1)
    return int(np.abs(to_array(results[0]).astype(int) - to_array(results[1])).max())


def checked_people_finder(student: Student, footage: Footage, device: torch.device) -> PeopleFinder | None:
    tuning = working_tuning(student.path, device)
    return DevicePeopleFinder(student, footage, device, tuning) if tuning else None


@cache
def working_tuning(weights: Path, device: torch.device) -> Tuning | None:
    """The fastest tuning with which these weights find the same people as on the CPU."""
    half, graphs = device.type != "cpu", device.type == "cuda"
    for tuning in dict.fromkeys([Tuning(half, graphs), Tuning(half), Tuning()]):
        try:
            if people_difference(Student(weights), device, tuning) <= _MOST_DIFFERENCE:
                return tuning
        except Exception:  # an operation that the device lacks, or a graph that cannot be recorded
            log.debug("The student fails on %s in %s", device, tuning, exc_info=True)
    log.info("The student does not run correctly on %s, so it runs on the CPU", device)
    return None


def people_difference(student: Student, device: torch.device, tuning: Tuning) -> float:
    """How far the device's mask of a selfie differs from the CPU's, as a share of their area."""
    lens = Lens.fisheye((480, 270), 135)
    footage, courtyard = Footage(lens.size), Courtyard(lens)
    pictures = [from_array(courtyard.with_person(courtyard.view(0, 5), bearing)[0]) for bearing in (-40, 40)]
    finders = DevicePeopleFinder(student, footage, device, tuning), student_finder(student, footage)
    ours, theirs = (np.array([find(picture) for picture in pictures]) for find in finders)
    return float(np.abs(ours - theirs).sum() / (theirs.sum() + 1))
