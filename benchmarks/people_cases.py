"""A folder for `streamcorrect eval`: the real portraits, and their people placed in panoramas through a GoPro lens."""

import argparse
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect import Lens
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.profiles import profile_json
from streamcorrect.research.training.pictures import look_at
from streamcorrect.sample.clip import CAMERA

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the evaluation data, with its cases.json")
parser.add_argument("folder", type=Path)
options = parser.parse_args()
data, folder = options.data, options.folder
cases = json.loads((data / "cases.json").read_text())
folder.mkdir(parents=True, exist_ok=True)

for case in cases["portraits"]:
    picture = Path(shutil.copy(data / case["file"], folder))
    shutil.copy(data / case["mask"], picture.with_suffix(".png"))
    straight = Lens.rectilinear(cv2.imread(str(picture)).shape[1::-1], case["fov"])
    picture.with_suffix(".json").write_text(profile_json(straight, picture.stem))

lens = choose_lens(CAMERA, Footage((1280, 720))).lens
rays = lens.rays(to_pixels(unit_grid(lens.size), lens.size)).astype(np.float32)
for index, name in enumerate(cases["panoramas"]):
    photo, labels, person = cases["cutouts"][index % len(cases["cutouts"])]
    mask = (cv2.imread(str(data / labels), cv2.IMREAD_GRAYSCALE) == person).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    turn, facing = Rotation.from_euler("xy", [(5, 70 * index), (-8, 42 * (-1) ** index)], degrees=True).as_matrix()
    local, scale = cv2.transform(rays, facing.T), max(height / 0.95, width / 0.55)
    where = local[..., :2] / np.maximum(local[..., 2:], 0.05) * scale + (left + width / 2, top + height / 2)
    figure, mask = (
        cv2.remap(x, where.astype(np.float32), None, cv2.INTER_LINEAR) for x in (cv2.imread(str(data / photo)), mask)
    )
    view = np.where(mask[..., None], figure, look_at(cv2.imread(str(data / name)), rays, turn))
    stem = folder / Path(name).stem
    cv2.imwrite(f"{stem}.jpg", view)
    cv2.imwrite(f"{stem}.png", mask)
    Path(f"{stem}.json").write_text(profile_json(lens, CAMERA))
