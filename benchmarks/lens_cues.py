"""How well the student's heads read down, circles and graphics in pictures that they never saw, and at what cost."""

import argparse
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from common import show
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.lens.borders import Circle
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.cues import cell_centres, learned_down, stem_thumbnail
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.media.picture import from_array
from streamcorrect.networks.student import Student
from streamcorrect.research.evaluation.tables import Row
from streamcorrect.research.training.pictures import look_at

RANDOM = np.random.default_rng(0)
GOPRO = choose_lens("hero10", Footage((800, 448))).lens


def view(panorama: Array, lens: Lens, roll: float, pitch: float) -> tuple[Array, Array]:
    """The picture, and true down in the camera's axes."""
    pose = Rotation.from_euler("zxy", [roll, pitch, RANDOM.uniform(0, 360)], degrees=True).as_matrix()
    return look_at(panorama, lens.rays(cell_centres(lens.size, lens.size)), pose), pose[1]


def down_row(name: str, panoramas: list[Array], most_roll: float, pitches: tuple[float, float]) -> Row:
    errors, rolls, spreads = [], [], []
    for panorama in panoramas * 15:
        picture, true = view(panorama, GOPRO, RANDOM.uniform(-most_roll, most_roll), RANDOM.uniform(*pitches))
        found, spread = learned_down(Student().cues(stem_thumbnail(from_array(picture), Footage(GOPRO.size))), GOPRO)
        errors.append(np.arccos(np.clip(found @ true, -1, 1)))
        rolls.append(abs(np.angle(complex(*found[:2]) / complex(*true[:2]))))
        spreads.append(spread)
    return {
        "camera": name,
        "frames": str(len(errors)),
        "roll error, °: median / p90": "{:.1f} / {:.1f}".format(*np.degrees(np.percentile(rolls, (50, 90)))),
        "whole error, °: median / p90": "{:.1f} / {:.1f}".format(*np.degrees(np.percentile(errors, (50, 90)))),
        "stated spread, °: median": f"{np.degrees(np.median(spreads)):.1f}",
        "within one / two spreads, %": " / ".join(
            f"{100 * np.mean(errors < k * np.array(spreads)):.0f}" for k in (1, 2)
        ),
    }


def in_a_circle(picture: Array) -> Array:
    height, width = picture.shape[:2]
    mask = cv2.circle(np.zeros_like(picture), (width // 2, height // 2), min(width, height) // 2, (1, 1, 1), -1)
    return picture * mask


def verdict_row(name: str, pictures: list[Array]) -> Row:
    def chosen(picture: Array) -> LensChoice:
        return choose_lens(
            "auto", Footage((picture.shape[1], picture.shape[0]), sample=lambda: [[from_array(picture)]])
        )

    choices = list(map(chosen, pictures))
    return {
        "pictures": name,
        "cases": str(len(choices)),
        "straightened": str(sum(not isinstance(choice.lens.projection, Rectilinear) for choice in choices)),
        "people corrected": str(sum(choice.restores_people for choice in choices)),
        "taken for graphics": str(sum(choice.is_graphics for choice in choices)),
    }


def cost_row(photos: list[Array]) -> Row:
    def milliseconds(work: Callable[[Array], object], thumbnail: Array) -> float:
        began = time.process_time()
        work(thumbnail)
        return 1000 * (time.process_time() - began)

    student, thumbnails = Student(), (cv2.resize(photo, (400, 224)) for photo in photos[:30])
    times = [[milliseconds(work, thumbnail) for work in (student.people, student.cues)] for thumbnail in thumbnails]
    return dict(zip(("finding people", "then the cues"), map("{:.1f}".format, np.median(times, axis=0)), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="an evaluation folder, with panoramas/, people/ and portraits/")
    folder = parser.parse_args().pictures
    panoramas, photos, portraits = (
        [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in sorted((folder / name).glob("*.jpg"))]
        for name in ("panoramas", "people", "portraits")
    )
    poses = {
        "within 35° of ahead, rolled under 20°": (20, (-35, 35)),
        "the same, any roll": (180, (-35, 35)),
        "looking down by 35° to 70°": (20, (-70, -35)),
    }
    show("Down, from one frame", [down_row(name, panoramas, *pose) for name, pose in poses.items()])
    fisheyes = [Circle((360, 270), 270).fisheye((720, 540), degrees) for degrees in (160, 180, 200)]
    studies = {
        "ordinary photos": photos,
        "the same, cut to a circle": list(map(in_a_circle, photos)),
        "rendered circular fisheyes": [
            in_a_circle(view(panorama, lens, 0, pitch)[0])
            for panorama, lens, pitch in product(panoramas, fisheyes, (0, -40))
        ],
        "ultra-wide portraits": portraits,
    }
    for fov in (65, 100, 115):
        lens = Lens.rectilinear((640, 480), fov)
        studies[f"rendered straight views of {fov}°"] = [view(one, lens, 2, -8)[0] for one in panoramas * 5]
    show("Verdicts on one picture with no tags", [verdict_row(name, pictures) for name, pictures in studies.items()])
    show("CPU time, ms", [cost_row(photos)])
