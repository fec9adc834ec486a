"""The teacher's detector of people. DETR finds their boxes, and SAM 2 segments each one."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import StreamcorrectError, needs_extra

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read on import
with needs_extra("teacher", "The teacher"):
    import torch
    import transformers

    from streamcorrect.networks.devices import torch_device

DETECTOR, SEGMENTER = "facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny"
_LEAST_SCORE = 0.8
_SMALLEST_BOX = 0.002  # share of the picture
_DETECTOR_SIZE = {"shortest_edge": 600, "longest_edge": 1000}


class DetrSam:
    """DETR and SAM 2, which are fetched from Hugging Face on first use. A `folder` holds the user's own DETR
    instead."""

    def __init__(self, device: str, folder: Path | None = None) -> None:
        if folder and not folder.is_dir():
            raise StreamcorrectError(f"{folder} is not a folder holding a DETR model")
        self._device, detector = torch_device(device), str(folder or DETECTOR)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._detr_input = transformers.AutoImageProcessor.from_pretrained(detector, size=_DETECTOR_SIZE)
            self._detr = self._load(transformers.DetrForObjectDetection, detector)
            self._sam_input = transformers.Sam2Processor.from_pretrained(SEGMENTER)
            self._sam = self._load(transformers.Sam2Model, SEGMENTER)
        except (OSError, ValueError) as error:
            raise StreamcorrectError(
                f"the teacher needs {detector} and {SEGMENTER} (from huggingface.co), and could not load them"
            ) from error

    def _load(self, kind: Any, name: str) -> Any:
        return kind.from_pretrained(name, use_safetensors=True).to(self._device).eval()

    def __call__(self, picture: Array) -> Array:
        """Label each pixel of an RGB picture: 0 is background, and 1, 2, … are people."""
        return self.segment(picture, self.boxes(picture))

    @torch.inference_mode()
    def boxes(self, picture: Array) -> Array:
        """Return the left, top, right and bottom (n, 4) of each person."""
        outputs = self._detr(**self._detr_input(images=picture, return_tensors="pt").to(self._device))
        found = self._detr_input.post_process_object_detection(outputs, _LEAST_SCORE, [picture.shape[:2]])[0]
        boxes: Array = found["boxes"][found["labels"] == self._detr.config.label2id["person"]].cpu().numpy()
        return boxes[(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) >= _SMALLEST_BOX * picture.shape[0] * picture.shape[1]]

    @torch.inference_mode()
    def segment(self, picture: Array, boxes: Array) -> Array:
        labels = np.zeros(picture.shape[:2], np.uint8)
        if len(boxes):
            inputs = self._sam_input(images=picture, input_boxes=[boxes.tolist()], return_tensors="pt")
            logits = self._sam(**inputs.to(self._device), multimask_output=False).pred_masks[0, :, 0]
            for label, person in enumerate(logits.float().cpu().numpy(), 1):
                labels[cv2.resize(person, labels.shape[::-1]) > 0] = label
        return labels


@lru_cache(maxsize=1)
def shared_detector(device: str, folder: Path | None = None) -> DetrSam:
    return DetrSam(device, folder)
