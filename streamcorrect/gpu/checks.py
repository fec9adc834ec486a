"""A device against the CPU, on test pictures. Drivers, cards and libraries differ too much to be taken on trust."""

import logging
from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from streamcorrect.arrays import Field, on_host
from streamcorrect.framing.perspective import crop
from streamcorrect.gpu.stage import DeviceStage, Tuning
from streamcorrect.lens.model import Lens
from streamcorrect.media.frames import hold
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import Picture, blank_picture, from_array, to_array
from streamcorrect.people.methods import analyser_for
from streamcorrect.people.stage import PeopleStage, Stage
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.settings import Settings
from streamcorrect.warp.mesh import to_pixels, unit_grid
from streamcorrect.warp.resample import resample

log = logging.getLogger(__name__)

_MOST_DIFFERENCE = 2.0  # pixels at 1080p, where the test's person moves by about a hundred


def resampler_difference(resampler: Callable[[Picture, Picture, Field, int | None], None]) -> int:
    """The largest, in code values, on noise through a gentle warp."""
    source, size = from_array(np.random.default_rng(0).integers(256, size=(90, 160, 3), dtype=np.uint8)), (150, 84)
    grid = unit_grid((17, 10))
    mesh = to_pixels(grid * (0.95 - 0.05 * (grid**2).sum(axis=-1, keepdims=True)), source.size)
    results = [blank_picture(source, size) for _ in range(2)]
    for run, result in zip((resampler, resample), results, strict=True):
        run(source, result, mesh, 1)
    return int(np.abs(to_array(results[0]).astype(int) - to_array(results[1])).max())


@cache
def working_tuning(device: torch.device) -> Tuning | None:
    """The fastest with which the people stage matches the CPU's."""
    for tuning in dict.fromkeys(
        [Tuning(device.type != "cpu", device.type == "cuda"), Tuning(device.type != "cpu"), Tuning()]
    ):
        try:
            if people_difference(device, tuning) <= _MOST_DIFFERENCE:
                return tuning
        except Exception:  # an operation that the device lacks, or a graph that cannot be recorded
            log.debug("The student fails on %s in %s", device, tuning, exc_info=True)
    log.info("The student does not run correctly on %s, so it runs on the CPU", device)
    return None


def people_difference(device: torch.device, tuning: Tuning) -> float:
    """The largest RMS distance between meshes, in pixels at 1080p, of two selfies seen one at a time and as a batch."""
    lens, upright, settings = Lens.fisheye((480, 270), 135), Orientation(), Settings.of()
    view, courtyard = crop(lens, lens.size), Courtyard(lens)
    frames = [hold(courtyard.with_person(courtyard.view(0, 5), side * 40)[0], side) for side in (-1, 1)]

    def meshes(stage: Stage) -> Field:
        batched = [look for batch in stage.looks((frame, True) for frame in frames) for _, look in batch if look]
        flows = [flow for flow, _ in batched + [stage.look(frame.picture) for frame in frames]]
        return np.array([on_host(mesh) for mesh in stage.bent([view.mesh] * len(flows), flows)])

    theirs = meshes(PeopleStage(view, upright, analyser_for(settings, view.sight(upright))))
    gaps = np.linalg.norm(meshes(DeviceStage(view, upright, settings, device, tuning)) - theirs, axis=-1)
    return float(np.sqrt((gaps**2).mean(axis=(1, 2))).max() * 1080 / lens.size[1])
