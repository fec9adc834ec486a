"""The analyser that the settings ask for. Heavy libraries are imported only when they are."""

from functools import lru_cache
from pathlib import Path

import cv2

from streamcorrect.arrays import Array
from streamcorrect.framing.sight import Sight
from streamcorrect.networks.student import SHIPPED_STUDENT, OnnxStudent
from streamcorrect.people.analyser import Analyser, Detector
from streamcorrect.people.presence import weigh_people
from streamcorrect.people.student import Student
from streamcorrect.people.teacher import Teacher
from streamcorrect.settings import Settings


def analyser_for(settings: Settings, sight: Sight) -> Analyser:
    """It runs on the CPU, but for a detector, which runs wherever the settings say."""
    kind = settings.detector or ("detr" if settings.people == "teacher" else "builtin")
    detector = None if kind == "builtin" else _detector(kind, settings.detector_weights, settings.device)
    if settings.people == "teacher" and detector:
        return Teacher(detector, sight)
    network = OnnxStudent(settings.weights or SHIPPED_STUDENT, sight.aspect)
    if settings.people == "student":
        return Student(network, sight, detector, settings.refine)

    def builtin(view: Array) -> Array:
        return weigh_people(network(cv2.resize(view, network.size, interpolation=cv2.INTER_AREA), sight.reach).mask)[0]

    return Teacher(builtin, sight)


@lru_cache(maxsize=2)
def _detector(kind: str, weights: Path | None, device: str) -> Detector:
    if kind == "yolo" and weights:
        from streamcorrect.people.yolo import Yolo

        return Yolo(weights, device)
    from streamcorrect.people.detr import shared_detector

    detector = shared_detector(device, weights)
    return lambda picture: detector(picture) > 0
