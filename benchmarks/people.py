"""The student's masks, its false alarms, and its steadiness in time."""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from common import FOV, show, with_noise

from streamcorrect import Corrector, Lens
from streamcorrect.arrays import Array
from streamcorrect.evaluation.cases import pictures_in, read_labels, read_rgb
from streamcorrect.evaluation.tables import Row
from streamcorrect.views.perspective import crop
from streamcorrect.views.view import View
from streamcorrect.learning.pictures import load_pictures, panorama_view
from streamcorrect.learning.recipe import StudentRecipe
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import from_array
from streamcorrect.networks.student import SHIPPED_STUDENT, OnnxStudent
from streamcorrect.people.stage import PeopleStage
from streamcorrect.people.student import Student
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.warp.mesh import to_pixels, unit_grid
from streamcorrect.warp.smoothing import CausalSmoother, LookAheadSmoother

LENS = Lens.fisheye((960, 540), FOV)
RANDOM = np.random.default_rng(0)
STRIDE = round(30 / Student.looks)  # frames between looks


def mask_iou(folder: Path) -> Row:
    overlaps = []
    for path in pictures_in(folder):
        rgb = read_rgb(path)
        network, truth = OnnxStudent(SHIPPED_STUDENT, rgb.shape[1] / rgb.shape[0]), read_labels(path, rgb, "cpu") > 0
        mask = network(cv2.resize(rgb, network.size, interpolation=cv2.INTER_AREA), (0.7, 0.5)).mask
        found = cv2.resize(mask, truth.shape[::-1]) > 0.5
        overlaps.append(((found & truth).mean(), (found | truth).mean()))
    both, either = np.transpose(overlaps)
    return {
        "photos": str(len(both)),
        "mean IoU": float(np.mean(both / either)),
        "pooled IoU": both.sum() / either.sum(),
    }


def false_alarms(name: str, scenes: list[tuple[Array, Lens]]) -> Row:
    moved = []
    for rgb, lens in scenes:
        corrector = Corrector(lens.size, lens=lens, device="cpu")
        corrector(rgb)
        shift = np.linalg.norm(corrector.mesh - corrector.layout.view.mesh, axis=-1).max()
        moved.append(shift * np.hypot(1920, 1080) / np.hypot(*lens.size) > 1)
    return {"scenes with nobody": name, "count": str(len(moved)), "moved over 1 px, %": 100 * np.mean(moved)}


def looks(bearing: Callable[[int], float]) -> Array:
    """The student's flow at every look of five noisy seconds, in pixels of 1080p."""
    view, courtyard = crop(LENS, LENS.size), Courtyard(LENS)
    stage = PeopleStage(view, Orientation(), Student(OnnxStudent(SHIPPED_STUDENT, 16 / 9), Sight(view.reach)))
    pictures = (courtyard.with_person(courtyard.view(10, 5), bearing(i))[0] for i in range(0, 150, STRIDE))
    return np.array([stage.look(from_array(with_noise(picture, RANDOM, 4)))[0] for picture in pictures])


def ours(flows: Array, live: bool) -> Array:
    smoother, result = CausalSmoother() if live else LookAheadSmoother(STRIDE / 30), []
    for index, flow in enumerate([] if live else flows):
        smoother.add(index * STRIDE / 30, flow, 1)
    for frame in range(len(flows) * STRIDE):
        if live and frame % STRIDE == 0:
            smoother.add(frame / 30, flows[frame // STRIDE], 1)
        result.append(smoother.at(frame / 30))
    return np.array(result)


def average(flows: Array, first: int, last: int) -> Array:
    """Of the held looks, from `first` to `last` frames away."""
    held, frames = flows.repeat(STRIDE, axis=0), np.arange(len(flows) * STRIDE)
    return np.mean([held[(frames + away).clip(0, len(held) - 1)] for away in range(first, last + 1)], axis=0)


def lag(smoothed: Array, flows: Array) -> int:
    """The frames by which it best matches the looks."""
    at = np.arange(2, len(flows) - 6)
    return min(range(-5, 25), key=lambda late: np.square(smoothed[at * STRIDE + late] - flows[at]).sum())


def steadiness() -> list[Row]:
    still, walk, to_pixels_hd = looks(lambda frame: 42), looks(lambda frame: max(85 - 0.6 * frame, 20)), (960, 540)
    live_lag, ahead = lag(ours(walk, live=True), walk), round(30 * LookAheadSmoother(STRIDE / 30).look_ahead)
    methods = {
        "ours, files": lambda flows: ours(flows, live=False),
        "centred average, same look-ahead": lambda flows: average(flows, STRIDE - ahead, ahead),
        "ours, live": lambda flows: ours(flows, live=True),
        "trailing average, same lag": lambda flows: average(flows, STRIDE - 1 - 2 * live_lag, 0),
    }
    rows: list[Row] = []
    for name, smooth in methods.items():
        shimmer = np.linalg.norm(np.diff(smooth(still)[30:] * to_pixels_hd, axis=0), axis=-1)
        jolts = np.linalg.norm(np.diff((walked := smooth(walk)) * to_pixels_hd, 2, axis=0), axis=-1)
        figures = {
            "still: shimmer, px × 100": 100 * np.sqrt(np.mean(shimmer**2)),
            "walk: p99 jolt, px": np.percentile(jolts, 99),
        }
        rows.append({"smoothing": name, "lag, s": lag(walked, walk) / 30, **figures, "worst jolt": jolts.max()})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with train/ and eval/")
    data = parser.parse_args().data
    show("Masks", [mask_iou(data / "eval" / "people")])
    held_out = load_pictures(data / "train", data / "no-labels-needed", StudentRecipe().held_out_share)[1]
    panoramas = held_out.panoramas + [read_rgb(path) for path in pictures_in(data / "eval" / "panoramas")]
    rays = LENS.rays(to_pixels(unit_grid(LENS.size), LENS.size)).astype(np.float32)
    photos = [(rgb, Lens.rectilinear(rgb.shape[1::-1], 110)) for rgb in held_out.scenes]
    views = [(panorama_view(panorama, rays, RANDOM), LENS) for panorama in panoramas for _ in range(12)]
    show("False alarms", [false_alarms("held-out photos", photos), false_alarms("views of held-out panoramas", views)])
    show("Steadiness", steadiness())
