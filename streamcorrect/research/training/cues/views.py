"""Camera footage to learn from: panoramas through any lens in any pose, turned photos, and round pictures."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.borders import Circle
from streamcorrect.lens.cues import cell_centres, patch_axes
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import Fisheye
from streamcorrect.networks.shape import PATCH
from streamcorrect.research.training.augment import degrade
from streamcorrect.research.training.cues.example import Example
from streamcorrect.research.training.cues.overlays import between_bars, overlaid
from streamcorrect.research.training.pictures import Photo, Pictures, look_at

_PHOTO_FOV = 56  # degrees across the diagonal of a typical photo


def panorama_example(pictures: Pictures, size: Size, random: Generator) -> Example:
    is_straight = random.random() < 0.58
    lens = Lens.rectilinear(size, random.uniform(50, 128)) if is_straight else _wide_lens(size, random)
    return finished(_panorama_view(pictures, lens, _pose(random), random), random)


def photo_example(pictures: Pictures, size: Size, random: Generator) -> Example:
    bend = random.uniform(0.15, 0.5) if random.random() < 0.3 else 0
    return finished(_photo_view(pictures, size, _roll(random), bend, random), random)


def round_example(pictures: Pictures, size: Size, random: Generator) -> Example:
    """A circular fisheye's picture, or a straight one that is cut to a circle."""
    radius = min(size) / 2 * (random.uniform(0.8, 1.04) if random.random() < 0.65 else random.uniform(1, 1.5))
    x, y = frame_centre(size) + random.normal(0, 0.015 * radius, 2)
    circle, is_fisheye = Circle((x, y), radius), random.random() < 0.5
    if pictures.panoramas and random.random() < (0.7 if is_fisheye else 0.3):
        lens = Lens.rectilinear(size, random.uniform(60, 115))
        lens = circle.fisheye(size, random.uniform(150, 220)) if is_fisheye else lens
        pose = _pose(random) if random.random() < 0.7 else _turned(random.choice([-90, -90, 90]), 0, random)
        example = _panorama_view(pictures, lens, pose, random)
    elif is_fisheye:
        example = Example(_bulged(any_photo(pictures, random), size, circle, random))
    else:
        example = _photo_view(pictures, size, _roll(random) * (random.random() < 0.3), 0, random)
    return finished(_cut_round(replace(example, fov=None, is_fisheye=is_fisheye), circle, random), random, bars=False)


def wide_footage(pictures: Pictures, size: Size, random: Generator) -> Array:
    return _panorama_view(pictures, _wide_lens(size, random), _turned(random.normal(0, 10), 0, random), random).rgb


def any_photo(pictures: Pictures, random: Generator) -> Array:
    index = random.integers(len(pictures.people) + len(pictures.scenes))
    return pictures.people[index].rgb if index < len(pictures.people) else pictures.scenes[index - len(pictures.people)]


def finished(example: Example, random: Generator, bars: bool = True) -> Example:
    """With a camera's faults, and perhaps black bars and captions."""
    rgb, size = example.rgb, (example.rgb.shape[1], example.rgb.shape[0])
    if random.random() < 0.1:
        rgb = cv2.convertScaleAbs(rgb, alpha=random.uniform(0.12, 0.6))
    if random.random() < 0.06:
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if random.random() < 0.7:
        rgb = degrade(rgb, np.zeros(size[::-1], np.uint8), random)
    example = replace(example, rgb=rgb)
    if bars and random.random() < 0.1:
        example = _masked(replace(example, fov=None), between_bars(size, random).astype(np.float32))
    return replace(example, rgb=overlaid(example.rgb, random)) if random.random() < 0.2 else example


def _wide_lens(size: Size, random: Generator) -> Lens:
    return Lens.from_fov(Fisheye((random.uniform(-0.03, 0.12),)), size, random.uniform(95, 175))


def _roll(random: Generator) -> float:
    """In degrees: nearly level, mounted sideways or upside down, or anything."""
    rolls = (random.normal(0, 11), 90 * random.integers(1, 4) + random.normal(0, 9), random.uniform(0, 360))
    return float(random.choice(rolls, p=(0.68, 0.14, 0.18)))


def _pose(random: Generator) -> Array:
    pitches = (random.normal(-4, 15), random.uniform(-90, -25), random.uniform(25, 90))
    return _turned(random.choice(pitches, p=(0.72, 0.23, 0.05)), _roll(random), random)


def _turned(pitch: float, roll: float, random: Generator) -> Array:
    """From the camera's axes to the world's, facing any way."""
    return np.asarray(Rotation.from_euler("zxy", [roll, pitch, random.uniform(0, 360)], degrees=True).as_matrix())


def _panorama_view(pictures: Pictures, lens: Lens, pose: Array, random: Generator) -> Example:
    width, height = lens.size
    panorama = pictures.panoramas[random.integers(len(pictures.panoramas))]
    rays = cv2.resize(lens.rays(cell_centres(lens.size, (width // 2, height // 2))).astype(np.float32), lens.size)
    rgb = look_at(panorama, rays, np.diag([random.choice([-1, 1]), 1, 1]) @ pose)
    if random.random() < 0.5:
        rgb = _softened(rgb, random)
    world_rays = cv2.transform(rays, pose)
    for _ in range(random.choice(5, p=(0.5, 0.2, 0.15, 0.1, 0.05))):
        towards = world_rays[int(height * random.uniform(0.4, 0.85)), random.integers(width)]
        rgb = _with_person(rgb, world_rays, towards, pictures.cutouts[random.integers(len(pictures.cutouts))], random)
    down = pose[1] @ patch_axes(lens, (width // PATCH, height // PATCH))
    return Example(rgb, down, lens.field_of_view()[2], is_calibrated=True)


def _softened(rgb: Array, random: Generator) -> Array:
    """Narrow views of a panorama are blurred. Others must be too, or blur would give the field of view away."""
    shrink = 1 / random.uniform(1.2, 3)
    return cv2.resize(cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), rgb.shape[1::-1])


def _with_person(rgb: Array, world_rays: Array, towards: Array, person: Photo, random: Generator) -> Array:
    """Someone upright who faces the camera, and whom the lens therefore stretches as it would a real person."""
    yaw, pitch = np.arctan2(towards[0], towards[2]), -np.arcsin(np.clip(towards[1], -1, 1))
    if abs(pitch) > np.radians(50):
        return rgb
    x, y, z = cv2.split(cv2.transform(world_rays, Rotation.from_euler("xy", [pitch, yaw]).as_matrix().T))
    height, width = person.mask.shape
    scale = np.float32(max(height, width) / random.uniform(0.3, 1.1)) / np.maximum(z, 0.05)
    where = (x * scale + width / 2, y * scale + height / 2)
    alpha = cv2.remap(person.mask, *where, cv2.INTER_LINEAR).astype(np.float32) * (z > 0.05) / 255
    return cv2.blendLinear(cv2.remap(person.rgb, *where, cv2.INTER_LINEAR), rgb, alpha, 1 - alpha)


def _photo_view(pictures: Pictures, size: Size, roll: float, bend: float, random: Generator) -> Example:
    """The largest part of a photo that fills the frame when rolled, with a barrel of the division model's `bend`."""
    photo = any_photo(pictures, random)[:, :: random.choice([-1, 1])]
    extent, cells = np.array(photo.shape[1::-1]), (size[0] // PATCH, size[1] // PATCH)
    turn = Rotation.from_euler("z", roll, degrees=True).as_matrix()[:2, :2]

    def offsets(pixels: Array) -> Array:
        points = (pixels - frame_centre(size)) / (np.hypot(*size) / 2)
        return points / (1 - bend * np.square(points).sum(axis=-1, keepdims=True)) @ turn.T

    coarse = offsets(cell_centres(size, (size[0] // 2, size[1] // 2)))
    reach = np.abs(coarse).max(axis=(0, 1))
    scale = (extent / 2 / reach).min() * random.uniform(0.8, 1.03)
    centre = extent / 2 + np.maximum(extent / 2 - scale * reach, 0) * random.uniform(-1, 1, 2)
    rgb = _sampled(photo, centre + scale * coarse, size)
    # A patch's down is the direction in the frame along which the photo's own y grows and its x does not.
    patches = cell_centres(size, cells)
    by_x, by_y = (offsets(patches + step)[..., 0] - offsets(patches)[..., 0] for step in np.eye(2))
    down = np.stack([-by_y, by_x, np.zeros_like(by_x)], axis=-1) / np.hypot(by_x, by_y)[..., None]
    fov = 2 * np.degrees(np.arctan(np.tan(np.radians(_PHOTO_FOV / 2)) * scale / (np.hypot(*extent) / 2)))
    return Example(_softened(rgb, random) if random.random() < 0.25 else rgb, down, None if bend else float(fov))


def _bulged(photo: Array, size: Size, circle: Circle, random: Generator) -> Array:
    """A photo on a wall that fills a fisheye's view, so that a fisheye is told by its bend and not by its scenery."""
    points = (cell_centres(size, (size[0] // 2, size[1] // 2)) - circle.centre) / circle.radius
    radii, widest = np.linalg.norm(points, axis=-1, keepdims=True).clip(1e-6, 1), random.uniform(1.2, 1.4)
    on_wall = points / radii * np.tan(radii * widest) / np.tan(widest)
    extent = np.array(photo.shape[1::-1])
    return _sampled(photo, extent / 2 + on_wall * extent.max() * random.uniform(0.6, 0.9), size)


def _sampled(photo: Array, where: Array, size: Size) -> Array:
    """Rendered at twice the size and then shrunk, so that it does not alias."""
    fine = cv2.resize(where.astype(np.float32), (2 * size[0], 2 * size[1]))
    large = cv2.remap(np.ascontiguousarray(photo), fine, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)  # type: ignore[call-overload]
    return cv2.resize(large, size, interpolation=cv2.INTER_AREA)


def _cut_round(example: Example, circle: Circle, random: Generator) -> Example:
    rows, cols = np.indices(example.rgb.shape[:2], np.float32)
    radii = np.hypot(cols - circle.centre[0], rows - circle.centre[1]) / circle.radius
    softness = random.choice([1 / circle.radius, random.uniform(0.01, 0.1)])
    vignette = 1 - random.choice([0, random.uniform(0, 0.6)]) * np.minimum(radii, 1) ** 4
    return _masked(example, ((1 - radii) / softness).clip(0, 1) * vignette)


def _masked(example: Example, brightness: Array) -> Example:
    rgb = (example.rgb * brightness[..., None].astype(np.float32)).astype(np.uint8)
    if example.down is None:
        return replace(example, rgb=rgb)
    is_seen = brightness[PATCH // 2 :: PATCH, PATCH // 2 :: PATCH, None] > 0
    return replace(example, rgb=rgb, down=example.down * is_seen)
