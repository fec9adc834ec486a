"""Frames as a camera gives them, with known people: large and small, cut by the frame, through a wide lens."""

import cv2
import numpy as np
from numpy.random import Generator

from streamcorrect.arrays import Size
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.research.training.augment import degrade
from streamcorrect.research.training.pictures import Photo, Pictures, panorama_view
from streamcorrect.research.training.student.synthesis import render

_WIDE_SHARE, _DEGRADED_SHARE, _DIM_SHARE = 0.45, 0.7, 0.1


def filmed(pictures: Pictures, size: Size, random: Generator) -> Photo:
    large = (2 * size[0], 2 * size[1])  # shrinking it gives a thumbnail's sharpness, without aliasing
    makers = (_people_photo, _tiled_photos, _pasted_people, _scene_photo, _panorama)
    shares = np.array([0.5, 0.16, 0.13, 0.15 * bool(pictures.scenes), 0.06 * bool(pictures.panoramas)])
    make = makers[random.choice(len(makers), p=shares / shares.sum())]
    photo = make(pictures, large, random)
    if make is not _panorama and random.random() < _WIDE_SHARE:
        photo = _barrelled(photo, random)
    rgb, mask = (cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for layer in (photo.rgb, photo.mask))
    if random.random() < _DIM_SHARE:
        rgb = cv2.convertScaleAbs(rgb, alpha=random.uniform(0.25, 0.6))
    return Photo(degrade(rgb, mask, random) if random.random() < _DEGRADED_SHARE else rgb, mask)


def _people_photo(pictures: Pictures, size: Size, random: Generator) -> Photo:
    """Of a few photos, the one nearest the frame's shape, so that little of it is cut off."""
    photos = [pictures.people[index] for index in random.integers(len(pictures.people), size=2)]
    photo = min(photos, key=lambda one: abs(np.log(one.mask.shape[1] / one.mask.shape[0] * size[1] / size[0])))
    return _framed(photo, size, random)


def _scene_photo(pictures: Pictures, size: Size, random: Generator) -> Photo:
    scene = pictures.scenes[random.integers(len(pictures.scenes))]
    return _framed(Photo(scene, np.zeros(scene.shape[:2], np.uint8)), size, random)


def _tiled_photos(pictures: Pictures, size: Size, random: Generator) -> Photo:
    """Small people in their own surroundings, among clutter."""
    x, y = (int(side * random.uniform(0.35, 0.65)) for side in size)
    tiled = Photo(np.empty((size[1], size[0], 3), np.uint8), np.empty(size[::-1], np.uint8))
    for rows in (slice(0, y), slice(y, size[1])):
        for cols in (slice(0, x), slice(x, size[0])):
            make = _scene_photo if pictures.scenes and random.random() < 0.4 else _people_photo
            tile = make(pictures, (cols.stop - cols.start, rows.stop - rows.start), random)
            tiled.rgb[rows, cols], tiled.mask[rows, cols] = tile.rgb, tile.mask
    return tiled


def _pasted_people(pictures: Pictures, size: Size, random: Generator) -> Photo:
    view = render(pictures, size, random, empty_share=0)
    return Photo(view.rgb, view.mask)


def _panorama(pictures: Pictures, size: Size, random: Generator) -> Photo:
    rays = Lens.fisheye(size, random.uniform(70, 160)).rays(to_pixels(unit_grid(size), size))
    panorama = pictures.panoramas[random.integers(len(pictures.panoramas))]
    return Photo(panorama_view(panorama, rays, random), np.zeros(size[::-1], np.uint8))


def _framed(photo: Photo, size: Size, random: Generator) -> Photo:
    """Zoomed, tilted and perhaps mirrored. Beyond its edges the photo is reflected."""
    extent = np.array(photo.mask.shape[::-1])
    zoom = (size / extent).max() * np.exp(random.triangular(-0.35, 0, 0.5))
    scale = zoom * np.array([random.choice([-1, 1]) * np.exp(random.normal(0, 0.06)), 1])
    centre = extent / 2 + np.abs(extent - size / np.abs(scale)) / 2 * random.uniform(-1, 1, 2)
    tilt = random.normal(0, 5 if random.random() < 0.85 else 20)
    linear = scale[:, None] * cv2.getRotationMatrix2D((0, 0), tilt, 1)[:, :2]
    affine = np.column_stack([linear, np.divide(size, 2) - linear @ centre])
    rgb = cv2.GaussianBlur(photo.rgb, (0, 0), 0.4 / zoom) if zoom < 0.6 else photo.rgb
    return Photo(*(cv2.warpAffine(layer, affine, size, borderMode=cv2.BORDER_REFLECT) for layer in (rgb, photo.mask)))


def _barrelled(photo: Photo, random: Generator) -> Photo:
    height, width = photo.mask.shape
    units, bend = unit_grid((width // 16, height // 16)), random.uniform(0.1, 0.45)
    squared_radius = (np.square(units * (width, height)).sum(axis=-1) / (width**2 + height**2))[..., None]
    coarse = to_pixels(units * (1 - 0.6 * bend) / (1 - bend * squared_radius), (width, height))
    where = cv2.resize(coarse.astype(np.float32), (width, height))
    layers = (photo.rgb, photo.mask)
    return Photo(*(cv2.remap(x, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for x in layers))  # type: ignore[call-overload]
