"""ultralytics' real loading and prediction, with a model built from its YAML and trained here for a moment."""

import os
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from streamcorrect import Corrector, MediaError
from tests.scenes import COURTYARD, LENS, selfie, stretch_of

torch = pytest.importorskip("torch")
if not find_spec("ultralytics"):
    pytest.skip("ultralytics is not installed", allow_module_level=True)

THREADS = cv2.getNumThreads()
from streamcorrect.analysis.yolo import Yolo  # noqa: E402

SIZE = (96, 64)


def trained(path, task):
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel, SegmentationModel, yaml_model_load

    torch.manual_seed(0)
    layout = yaml_model_load("yolov8n-seg.yaml" if task == "segment" else "yolov8n.yaml") | {
        "scales": {"n": [0.1, 0.125, 512]}
    }
    model = (SegmentationModel if task == "segment" else DetectionModel)(layout, nc=1, verbose=False)
    model.args, model.names = get_cfg(), {0: "person"}
    picture, empty, mask = selfie(40)[0], COURTYARD.view(0, 5), selfie(40)[1].astype(np.uint8)
    random, tall = np.random.default_rng(0), 54

    def shrunk(view, padding=114):
        """Letterboxed as it will be, by way of any other size so that the model does not learn one's aliasing."""
        small = cv2.resize(cv2.resize(view, random.integers((200, 120), (1000, 600))), (SIZE[0], tall))
        return cv2.copyMakeBorder(small, *[(SIZE[1] - tall) // 2] * 2, 0, 0, cv2.BORDER_CONSTANT, value=[padding] * 3)

    mask = shrunk(mask, padding=0)
    left, top, width, height = cv2.boundingRect(mask)
    batch = {
        "batch_idx": torch.zeros(1),
        "cls": torch.zeros(1, 1),
        "bboxes": torch.tensor([[left + width / 2, top + height / 2, width, height]]) / torch.tensor(SIZE * 2),
        "masks": torch.tensor(np.array([mask, 0 * mask])[:, ::4, ::4]).float(),
    }
    batch["sem_masks"] = batch["masks"]
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.5
    optimiser = torch.optim.Adam(model.parameters(), 5e-3)
    for step in range(140):
        optimiser.param_groups[0]["lr"] = 5e-3 * min(1, (140 - step) / 50)
        batch["img"] = torch.tensor(np.array([shrunk(picture), shrunk(empty)])).permute(0, 3, 1, 2) / 255
        optimiser.zero_grad()
        model.loss(batch)[0].sum().backward()
        optimiser.step()
    model.criterion, model.args = None, None
    torch.save({"model": model.eval(), "train_args": {"imgsz": 96, "task": task}}, path)
    return path


@pytest.mark.parametrize(("task", "people"), [("segment", "student"), ("detect", "teacher")])
def test_masks_or_boxes_guide_the_correction(tmp_path, task, people):
    weights, (picture, mask) = trained(tmp_path / "model.pt", task), selfie(40)
    corrector = Corrector((480, 270), lens=LENS, people=people, detector="yolo", detector_weights=weights, device="cpu")
    corrector.still(picture)
    assert stretch_of(corrector.mesh, mask) < 1.15


def test_analytics_and_self_installing_are_off_and_opencv_keeps_its_threads():
    from ultralytics import utils

    assert (utils.ONLINE, utils.AUTOINSTALL, cv2.getNumThreads()) == (False, False, THREADS)


def test_a_checkpoint_cannot_run_code(tmp_path, monkeypatch):
    monkeypatch.setattr("ultralytics.nn.tasks.SAFE_LOAD", False)  # as when the caller has imported it first

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(MediaError, match="loaded safely"):
        Yolo(tmp_path / "trap.pt", "cpu")
    assert not (tmp_path / "ran").exists()
