"""Short runs of a small student, each with one thing changed, on the same pairs."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import milliseconds, show

from streamcorrect import Settings
from streamcorrect.evaluation import people
from streamcorrect.evaluation.cases import read_cases
from streamcorrect.learning.export import export
from streamcorrect.learning.recipe import StudentRecipe
from streamcorrect.learning.student.train import train_student
from streamcorrect.networks.student import OnnxStudent

VARIANTS = {
    "Mamba": ({}, {}),
    "CNN": ({"backbone": "cnn"}, {}),
    "Transformer": ({"backbone": "transformer"}, {}),
    "Mamba, no soft-argmin": ({"bins": 1}, {}),
    "Mamba, no image or SSIM loss": ({}, {"image_sobel": 0, "image_l2": 0, "ssim": 0}),
    "Mamba, no flow loss": ({}, {"flow_sobel": 0, "flow_l2": 0, "bins": 0}),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pictures", type=Path, help="the training folder")
parser.add_argument("run", type=Path, help="a finished run of configs/student.toml, whose pairs are reused")
parser.add_argument("cases", type=Path, help="a folder for streamcorrect eval")
parser.add_argument("--steps", type=int, default=300)
options = parser.parse_args()

cases, rows = list(read_cases(options.cases, Settings(), None)), []
for index, (name, (network, loss)) in enumerate(VARIANTS.items()):
    network = {"stem": "mobilenetv3_small_100.lamb_in1k", **network}
    recipe = StudentRecipe(
        steps=options.steps, views_per_step=0, checkpoint_every=options.steps, network=network, loss=loss
    )
    (run := options.run / f"ablation-{index}").mkdir(exist_ok=True)
    for pairs in ("pairs", "held-out"):
        if not (run / pairs).exists():
            (run / pairs).symlink_to((options.run / pairs).resolve())
    if not (weights := run / "student.onnx").exists():
        export(train_student(options.pictures, run, recipe, torch.device("cpu")), weights)
    held_out, student = json.loads((run / "scores.jsonl").read_text().splitlines()[-1]), OnnxStudent(weights, 16 / 9)
    (scores,), _ = people.compare(cases, Settings(weights=weights), ["student, no solve"])
    latency = milliseconds(partial(student, np.zeros((*student.size[::-1], 3)), (1.4, 0.8)))
    rows.append(
        scores | {"method": name, "mask IoU": held_out["mask_iou"], "flow error": held_out["flow_error"], "ms": latency}
    )
show(f"After {options.steps} steps, with no solve", rows)
