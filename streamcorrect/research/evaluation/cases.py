"""A folder's pictures, each with its lens, people, faces and straight lines."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from streamcorrect.analysis.lines import LineFinder
from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError
from streamcorrect.geometry.mesh import nodes_of, sample, to_units
from streamcorrect.jobs.sources import still_footage
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.model import Lens
from streamcorrect.media.photos.stills import STILL_FORMATS, read_still
from streamcorrect.media.picture import from_array
from streamcorrect.plan.lines import Lines
from streamcorrect.research.evaluation.faces import LANDMARKS
from streamcorrect.settings import Settings
from streamcorrect.views.whole_frame import WholeFrame

_LINE_DETAIL = 1400 * 900  # more than any method sees
_SHORTEST_LINE, _MOST_LINES = 0.06, 20


@dataclass(frozen=True)
class Case:
    """Everything is upright, and in the picture's pixels."""

    name: str
    rgb: Array
    lens: Lens
    labels: Array  # 0 is background, and 1, 2, … are people
    faces: Array  # (n, 81, 2)
    lines: Array  # (n, points, 2)


def pictures_in(folder: Path) -> list[Path]:
    """JPEGs, and PNGs that are not a JPEG's mask."""
    if not folder.is_dir():
        raise MediaError(f"{folder} is not a folder")
    paths = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in STILL_FORMATS and not p.name.startswith(".")]
    jpegs = {path.stem for path in paths if path.suffix.lower() != ".png"}
    paths = [path for path in paths if path.suffix.lower() != ".png" or path.stem not in jpegs]
    if not paths:
        raise MediaError(f"there are no JPEG or PNG pictures in {folder}")
    return paths


def read_rgb(path: Path) -> Array:
    still = read_still(path)
    picture = from_array(still.orientation.upright(still.pixels))
    colours = [plane.samples for plane in picture.planes[: picture.to_rgb.shape[1] - 1]]
    return cv2.transform(cv2.merge(colours), picture.to_rgb).astype(np.uint8)


def read_labels(picture: Path, rgb: Array, device: str) -> Array:
    """From NAME.png beside NAME.jpg, or else from the teacher's detector."""
    mask = picture.with_suffix(".png")
    if picture.suffix.lower() == ".png" or not mask.exists():
        from streamcorrect.analysis.detr import shared_detector

        return shared_detector(device)(rgb)
    labels = np.atleast_3d(read_still(mask).pixels)[..., 0]
    if labels.shape != rgb.shape[:2]:
        raise MediaError(f"{mask} is not the size of {picture.name}")
    return labels


def read_cases(folder: Path, settings: Settings) -> Iterator[Case]:
    """NAME.json is a picture's lens profile, and NAME.faces.json its faces' landmarks."""
    for path in pictures_in(folder):
        rgb, profile, footage = read_rgb(path), path.with_suffix(".json"), still_footage(read_still(path))
        spec = str(profile) if profile.exists() else settings.lens
        lens = choose_lens(spec, footage, settings.profiles).lens.turned(footage.orientation)
        labels = read_labels(path, rgb, settings.device)
        yield Case(path.name, rgb, lens, labels, _faces(path), true_lines(rgb, lens, labels))


def true_lines(rgb: Array, lens: Lens, labels: Array) -> Array:
    """The longest straight edges off people."""
    whole, found = WholeFrame(lens), Lines.of([LineFinder(lens, _LINE_DETAIL)(from_array(rgb))], lens)
    lines = whole.pixels(found.curves(whole.units_of_rays)[0])
    near_people = cv2.dilate((labels > 0).astype(np.uint8), np.ones((15, 15), np.uint8))[..., None].astype(np.float32)
    lines = lines[~sample(near_people, to_units(lines, nodes_of(rgb))).any(axis=(1, 2))]
    lengths = np.linalg.norm(lines[:, -1] - lines[:, 0], axis=1)
    order = np.argsort(-lengths)[:_MOST_LINES]
    return lines[order[lengths[order] > _SHORTEST_LINE * np.hypot(*lens.size)]]


def _faces(picture: Path) -> Array:
    path = picture.with_suffix(".faces.json")
    if not path.exists():
        return np.zeros((0, len(LANDMARKS), 2))
    try:
        faces = np.array(json.loads(path.read_bytes()), float)
        if faces.size and faces.shape[-2:] != (len(LANDMARKS), 2):
            raise ValueError(faces.shape)
    except (ValueError, TypeError) as error:
        raise MediaError(f"{path} must list faces, each of {len(LANDMARKS)} x, y pairs") from error
    return faces.reshape(-1, len(LANDMARKS), 2)
