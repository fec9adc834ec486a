"""Finds people in a frame. Heavy libraries are imported only when the settings ask for them."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from streamcorrect.analysis.regions import tidy
from streamcorrect.arrays import Array, Mask
from streamcorrect.geometry.mesh import nodes_for
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Student
from streamcorrect.settings import Settings
from streamcorrect.warp.thumbnail import frame_thumbnailer

PeopleFinder = Callable[[Picture], Mask]  # the probability of a person, over the upright frame

_DETECTOR_PIXELS = 1024 * 576


def detector_of(settings: Settings) -> str:
    return settings.detector or ("detr" if settings.people == "teacher" else "builtin")


def student_finder(student: Student, footage: Footage) -> PeopleFinder:
    thumbnailer = frame_thumbnailer(student.input_size(footage.upright_aspect), footage.size, footage.orientation)
    return lambda picture: student.people(thumbnailer(picture))


def detector_finder(settings: Settings, footage: Footage) -> PeopleFinder:
    detect = _detector(detector_of(settings), settings.detector_weights, settings.device)
    size = nodes_for(footage.upright_aspect, _DETECTOR_PIXELS)
    thumbnailer = frame_thumbnailer(size, footage.size, footage.orientation)

    def find(picture: Picture) -> Mask:
        mask = tidy(cv2.resize((detect(thumbnailer(picture)) > 0).astype(np.float32), size) > 0.5)
        return cv2.resize(mask, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)

    return find


@lru_cache(maxsize=2)
def _detector(kind: str, weights: Path | None, device: str) -> Callable[[Array], Array]:
    if kind == "yolo" and weights:
        from streamcorrect.analysis.yolo import Yolo

        return Yolo(weights, device)
    from streamcorrect.analysis.detr import shared_detector

    return shared_detector(device, weights)
