"""Finds people with an ultralytics model, by its masks, or by its boxes if it has no masks."""

import os
from pathlib import Path

import cv2
import numpy as np
from platformdirs import user_cache_path

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError, StreamcorrectError, needs_extra

# All are read on import. Left alone, ultralytics sends analytics, runs pip, and unpickles whatever it is given.
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ULTRALYTICS_SAFE_LOAD="true")
_config = user_cache_path("streamcorrect", appauthor=False, ensure_exists=True)
os.environ.setdefault("YOLO_CONFIG_DIR", str(_config))
with needs_extra("yolo", "--detector yolo"):
    _threads = cv2.getNumThreads()
    import torch
    from ultralytics import YOLO
    from ultralytics.nn import tasks

    from streamcorrect.networks.devices import torch_device
cv2.setNumThreads(_threads)  # importing ultralytics turns OpenCV's threads off

_LEAST_SCORE = 0.35


class Yolo:
    def __init__(self, weights: Path, device: str) -> None:
        if not weights.is_file():  # otherwise ultralytics would try to download a file of that name
            raise MediaError(f"cannot read {weights}: no such file")
        _insist_on_safe_loading()
        self._device = torch_device(device).type
        try:
            self._model = YOLO(weights.resolve())
            names = self._model.names
        except Exception as error:  # its loaders raise whatever the file provokes
            raise MediaError(f"{weights} is not a YOLO model that can be loaded safely") from error
        self._people = [index for index, name in names.items() if name.lower() == "person"]
        if not self._people:
            raise MediaError(f"{weights} has no class named person")

    def __call__(self, picture: Array) -> Array:
        options = {"classes": self._people, "conf": _LEAST_SCORE, "device": self._device, "retina_masks": True}
        result = next(iter(self._model.predict(np.ascontiguousarray(picture[..., ::-1]), verbose=False, **options)))
        if result.masks is not None:
            return result.masks.data.any(dim=0).cpu().numpy()
        mask = np.zeros(picture.shape[:2], bool)
        for left, top, right, bottom in result.boxes.xyxy.round().int().tolist():
            mask[top:bottom, left:right] = True
        return mask


def _insist_on_safe_loading() -> None:
    """Refuse versions that cannot load safely. With an older PyTorch, ultralytics silently unpickles anything."""
    if not hasattr(tasks, "SAFE_LOAD") or not hasattr(torch.serialization, "get_unsafe_globals_in_checkpoint"):
        advice = 'run pip install ".[yolo]" in the streamcorrect checkout'
        raise StreamcorrectError(f"this ultralytics or PyTorch is too old to load a model safely: {advice}")
    tasks.SAFE_LOAD = True  # the caller may have imported it before the environment was set
