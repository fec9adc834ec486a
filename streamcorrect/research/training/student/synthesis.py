"""Perspective views with known people: what the student sees once a lens has been undone."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Reach, Size
from streamcorrect.geometry.mesh import unit_grid
from streamcorrect.research.training.augment import recolour
from streamcorrect.research.training.pictures import Photo, Pictures, panorama_view


@dataclass
class Rendering:
    rgb: Array
    mask: Array  # uint8, 255 on people
    reach: Reach

    @property
    def size(self) -> Size:
        return self.rgb.shape[1], self.rgb.shape[0]

    def paste(self, photo: Photo, alpha: Array, rotation: Array, tangent_per_pixel: float) -> None:
        """Lay a photo, through `alpha`, on a plane that faces the camera from the direction `rotation` gives."""
        height, width = alpha.shape
        focal = np.divide(self.size, 2) / self.reach
        camera = np.array([[focal[0], 0, self.size[0] / 2], [0, focal[1], self.size[1] / 2], [0, 0, 1]])
        plane = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1 / tangent_per_pixel]])
        homography = camera @ rotation @ plane
        corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ homography.T
        if (corners[:, 2] * tangent_per_pixel < 0.05).any():  # partly behind the camera
            return
        landed = (corners[:, :2] / corners[:, 2:]).clip(0, self.size).astype(int)
        (left, top), (right, bottom) = landed.min(axis=0), landed.max(axis=0)
        if right - left < 2 or bottom - top < 2:
            return
        homography = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ homography
        box, extent = np.s_[top:bottom, left:right], (int(right - left), int(bottom - top))
        cover = cv2.warpPerspective(alpha, homography, extent).astype(np.float32) / 255
        for layer, source in ((self.rgb, photo.rgb), (self.mask, photo.mask)):
            warped = cv2.warpPerspective(source, homography, extent, borderMode=cv2.BORDER_REPLICATE)
            layer[box] = cv2.blendLinear(warped, layer[box], cover, 1 - cover)


def render(pictures: Pictures, size: Size, random: Generator, empty_share: float) -> Rendering:
    """A random view: nobody, a real photo filling the frame, photos set off-axis, or people pasted into a scene."""
    aspect = size[0] / size[1] * np.exp(random.uniform(-0.14, 0.14))
    diagonal = np.tan(np.radians(random.triangular(65, 113, 136)) / 2)
    reach = (float(diagonal * aspect / np.hypot(aspect, 1)), float(diagonal / np.hypot(aspect, 1)))
    empty, kind = random.random() < empty_share, random.random()
    if not empty and kind < 0.3:
        view = _fill(_pick(pictures.people, random), size, reach, random)
    else:
        view = _background(pictures, size, reach, random)
    for _ in range(random.choice(3, p=[0.55, 0.3, 0.15]) if pictures.scenes else 0):
        _paste_decoy(view, pictures, random)
    if empty:
        return view
    if 0.3 <= kind < 0.6:
        for side in random.permutation([-1, 1])[: random.integers(1, 3)]:
            _paste_photo(view, _mirrored(_pick(pictures.people, random), random), side, random)
    pasted = random.choice([1, 2, 3, 5], p=[0.5, 0.25, 0.15, 0.1]) if kind >= 0.6 else int(random.random() < 0.25)
    for _ in range(pasted):
        person = _mirrored(_pick(pictures.cutouts, random), random)
        _paste_figure(view, Photo(recolour(person.rgb, random), np.full_like(person.mask, 255)), person.mask, random)
    return view


def _pick(photos: list[Photo], random: Generator) -> Photo:
    return photos[random.integers(len(photos))]


def _mirrored(photo: Photo, random: Generator) -> Photo:
    return Photo(cv2.flip(photo.rgb, 1), cv2.flip(photo.mask, 1)) if random.random() < 0.5 else photo


def _facing(reach: Reach, across: float, down: float, roll: float) -> Array:
    """The rotation toward a place in the view, given as shares of its half-angles."""
    yaw = across * np.arctan(reach[0])
    pitch = -down * np.arctan(reach[1] * np.cos(yaw))
    return Rotation.from_euler("zxy", [np.radians(roll), pitch, yaw]).as_matrix()


def _background(pictures: Pictures, size: Size, reach: Reach, random: Generator) -> Rendering:
    if pictures.scenes and (not pictures.panoramas or random.random() < 0.65):
        scene = pictures.scenes[random.integers(len(pictures.scenes))]
        return _fill(Photo(scene, np.zeros(scene.shape[:2], np.uint8)), size, reach, random)
    panorama = pictures.panoramas[random.integers(len(pictures.panoramas))]
    rgb = panorama_view(panorama, np.dstack([unit_grid(size) * reach, np.ones(size[::-1])]), random)
    return Rendering(rgb, np.zeros(size[::-1], np.uint8), reach)


def _fill(photo: Photo, size: Size, reach: Reach, random: Generator) -> Rendering:
    """A crop of the photo, mirrored beyond its edges."""
    photo = _mirrored(photo, random)
    height, width = photo.mask.shape
    zoom = max(size[0] / width, size[1] / height) * np.exp(random.uniform(-0.5, 0.5))
    scale = zoom * np.array([np.exp(random.uniform(-0.1, 0.3)), 1])
    slack = np.abs([width, height] - size / scale) / 2 + [0.15 * width, 0]
    centre = np.array([width, height]) / 2 + slack * random.uniform(-1, 1, 2)
    linear = scale[:, None] * Rotation.from_euler("z", random.normal(0, 0.09)).as_matrix()[:2, :2]
    affine = np.column_stack([linear, np.divide(size, 2) - linear @ centre])
    rgb, mask = (cv2.warpAffine(x, affine, size, borderMode=cv2.BORDER_REFLECT) for x in (photo.rgb, photo.mask))
    return Rendering(rgb, mask, reach)


def _paste_photo(view: Rendering, photo: Photo, side: int, random: Generator) -> None:
    """People with their own surroundings, so that a pasted outline is not the only thing to learn."""
    rotation = _facing(view.reach, side * random.uniform(0.3, 0.95), random.normal(0.1, 0.25), random.normal(0, 7))
    whole = np.full_like(photo.mask, 255)
    view.paste(
        Photo(recolour(photo.rgb, random), photo.mask), whole, rotation, random.uniform(0.7, 1.5) / max(whole.shape)
    )


def _paste_figure(view: Rendering, figure: Photo, outline: Array, random: Generator) -> None:
    across = random.choice([-1, 1]) * random.triangular(0, 0.8, 1.12)
    rotation = _facing(view.reach, across, random.normal(0.3, 0.35), random.normal(0, 8))
    extent = random.triangular(0.2, 0.8, 1.4) * min(1.0, np.hypot(*view.reach) / 1.3)
    view.paste(figure, outline, rotation, extent / max(outline.shape[0], 1.4 * outline.shape[1]))


def _paste_decoy(view: Rendering, pictures: Pictures, random: Generator) -> None:
    """A piece of scenery cut out like a person."""
    outline = np.ascontiguousarray(np.rot90(_pick(pictures.cutouts, random).mask, int(random.integers(1, 4))))
    scenery = cv2.resize(pictures.scenes[random.integers(len(pictures.scenes))], outline.shape[::-1])
    _paste_figure(view, Photo(scenery, np.zeros_like(outline)), outline, random)
