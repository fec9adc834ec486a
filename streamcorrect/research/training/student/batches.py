"""Training batches. Each depends only on the seed and the step, so a resumed run repeats an unbroken one."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from streamcorrect.arrays import Size
from streamcorrect.research.training.augment import degrade
from streamcorrect.research.training.pictures import Pictures
from streamcorrect.research.training.recipe import StudentRecipe
from streamcorrect.research.training.student.pairs import Pair, halved, render_large
from streamcorrect.research.training.student.synthesis import Rendering


class Batch(NamedTuple):
    pictures: Tensor  # (b, height, width, 3), 0..255
    reach: Tensor  # (b, 2)
    masks: Tensor  # (b, 1, height, width), 0..1
    flows: Tensor  # (pairs, 2, rows, cols): the teacher's, for the first pictures


def stack(pairs: list[Pair], views: list[Rendering], device: torch.device) -> Batch:
    views = [pair.view for pair in pairs] + views
    columns = ([v.rgb for v in views], [v.reach for v in views], [v.mask for v in views], [p.flow for p in pairs])
    rgb, reach, masks, flows = (torch.from_numpy(np.array(column)).to(device).float() for column in columns)
    return Batch(rgb, reach, masks[:, None] / 255, flows.permute(0, 3, 1, 2))


def draw(
    step: int, pictures: Pictures, bank: dict[Size, list[Pair]], recipe: StudentRecipe, device: torch.device
) -> Batch:
    random = np.random.default_rng([recipe.seed, step])
    counts = np.array([len(pairs) for pairs in bank.values()])
    size = list(bank)[random.choice(len(bank), p=counts / counts.sum())]

    def degraded(view: Rendering) -> Rendering:
        return Rendering(degrade(view.rgb, view.mask, random), view.mask, view.reach)

    pairs = [bank[size][index] for index in random.integers(len(bank[size]), size=recipe.pairs_per_step)]
    pairs = [pair.mirrored() if random.random() < 0.5 else pair for pair in pairs]
    views = [halved(render_large(pictures, size, random, recipe)) for _ in range(recipe.views_per_step)]
    return stack([Pair(degraded(pair.view), pair.flow) for pair in pairs], [degraded(view) for view in views], device)
