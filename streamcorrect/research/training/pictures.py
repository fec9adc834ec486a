"""The photos and panoramas of a training folder, with their people."""

import hashlib
import logging
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.atomic import atomic_path
from streamcorrect.errors import MediaError

log = logging.getLogger(__name__)

_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
_PHOTO_SIDE, _PANORAMA_SIDE = 640, 2048
_SMALLEST_CUTOUT = 2500  # pixels


@dataclass(frozen=True)
class Photo:
    rgb: Array
    mask: Array  # uint8, 255 on people


@dataclass
class Pictures:
    people: list[Photo] = field(default_factory=list)
    cutouts: list[Photo] = field(default_factory=list)
    scenes: list[Array] = field(default_factory=list)
    panoramas: list[Array] = field(default_factory=list)

    def add(self, rgb: Array, labels: Array) -> None:
        if not labels.any():
            self.scenes.append(rgb)
            return
        self.people.append(Photo(rgb, (labels > 0).astype(np.uint8) * 255))
        for person in np.unique(labels)[1:]:
            mask = (labels == person).astype(np.uint8) * 255
            x, y, width, height = cv2.boundingRect(mask)
            area = np.count_nonzero(mask)
            if area >= max(_SMALLEST_CUTOUT, 0.25 * width * height):  # scattered masks are mostly wrong
                box = np.s_[y : y + height, x : x + width]
                self.cutouts.append(Photo(rgb[box].copy(), mask[box].copy()))


def load_pictures(folder: Path, label_cache: Path, held_out_share: float) -> tuple[Pictures, Pictures]:
    """The training and the held-out pictures under `folder`.

    A picture twice as wide as it is high is a panorama. A photo's people are in `masks/NAME.png`; photos under
    `scenes/` have none; the teacher's detector labels any other, once, into `label_cache`.
    """
    training, held_out = Pictures(), Pictures()
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.suffix.lower() not in _SUFFIXES or path.name.startswith(".") or "masks" in relative.parts:
            continue
        image = ImageOps.exif_transpose(_open(path)).convert("RGB")
        mask_file = folder / "masks" / f"{path.stem}.png"
        panorama = image.width == 2 * image.height and not mask_file.exists() and "scenes" not in relative.parts
        image.thumbnail((_PANORAMA_SIDE,) * 2 if panorama else (_PHOTO_SIDE,) * 2)
        rgb = np.array(image)
        # Panoramas with a common first word share a place, so they share a split.
        key = path.stem.split("_")[0] if panorama else path.stem
        split = held_out if hashlib.sha256(key.encode()).digest()[0] < 256 * held_out_share else training
        if panorama:
            split.panoramas.append(rgb)
        elif mask_file.exists():
            labels = np.array(_open(mask_file).resize(image.size, Image.Resampling.NEAREST))
            split.add(rgb, np.atleast_3d(labels)[..., 0])
        elif "scenes" in relative.parts:
            split.scenes.append(rgb)
        else:
            split.add(rgb, _label(rgb, label_cache))
    if not training.cutouts or not (training.scenes or training.panoramas):
        raise MediaError(f"{folder} needs photos with people, and panoramas or photos with nobody")
    if not held_out.cutouts or not (held_out.scenes or held_out.panoramas):
        log.warning("Too few pictures to hold any out, so checkpoints are scored on the training pictures")
        return training, training
    return training, held_out


def panorama_view(panorama: Array, rays: Array, random: np.random.Generator) -> Array:
    """What `rays` (height, width, 3) see from a random, roughly level pose."""
    angles = [random.normal(0, 5), random.normal(0, 13), random.uniform(0, 360)]
    return look_at(panorama, rays, Rotation.from_euler("zxy", angles, degrees=True).as_matrix())


def look_at(panorama: Array, rays: Array, rotation: Array) -> Array:
    x, y, z = cv2.split(cv2.transform(rays.astype(np.float32, copy=False), rotation))
    column = (np.arctan2(x, z) / (2 * np.pi) + 0.5) * panorama.shape[1]
    row = (np.arctan2(y, np.sqrt(x * x + z * z)) / np.pi + 0.5) * panorama.shape[0]
    return cv2.remap(panorama, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            image.load()
            return image
    except OSError as error:
        raise MediaError(f"cannot read {path}: {error}") from error


def _label(rgb: Array, label_cache: Path) -> Array:
    path = label_cache / f"{hashlib.sha256(rgb.tobytes()).hexdigest()[:24]}.png"
    if not path.exists():
        from streamcorrect.analysis.detr import shared_detector

        label_cache.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as partial:
            Image.fromarray(shared_detector("auto")(rgb)).save(partial, "PNG")
    return np.array(_open(path))
