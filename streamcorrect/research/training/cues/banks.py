"""The stem's features of rendered frames, with their labels. The stem is frozen, so they are computed once."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from streamcorrect.arrays import Size
from streamcorrect.networks.dino import FEATURE_STEP
from streamcorrect.networks.student import Student
from streamcorrect.research.training.cues.example import Example
from streamcorrect.research.training.cues.graphics import graphics_example
from streamcorrect.research.training.cues.lookalikes import lookalike_example
from streamcorrect.research.training.cues.views import panorama_example, photo_example, round_example
from streamcorrect.research.training.pictures import Pictures
from streamcorrect.research.training.recipe import CuesRecipe
from streamcorrect.research.training.shards import Columns, build_shards

Maker = Callable[[Pictures, Size, Generator], Example]
Banks = dict[str, list[Columns]]  # by the kind of frame

_MAKERS: dict[str, Maker] = {
    "panoramas": panorama_example,
    "photos": photo_example,
    "circles": round_example,
    "graphics": graphics_example,
    "lookalikes": lookalike_example,
}


def build_banks(pictures: Pictures, count: int, folder: Path, recipe: CuesRecipe) -> Banks:
    """About `count` frames, in the recipe's shares."""
    student = Student()

    def row(make: Maker, aspect: float, random: Generator) -> Columns:
        example = make(pictures, student.input_size(aspect), random)
        features = student.features(example.rgb)
        down = np.zeros((*features.shape[:2], 3)) if example.down is None else example.down
        return {
            "features": (features / FEATURE_STEP).round().astype(np.int8),
            "down": down.astype(np.float32),
            "fov": np.array(example.fov or np.nan, np.float32),
            "calibrated": np.array(example.is_calibrated),
            "graphics": np.array(example.is_graphics, np.float32),
            "fisheye": np.array(np.nan if example.is_fisheye is None else example.is_fisheye, np.float32),
        }

    return {
        kind: build_shards(
            folder / f"{kind}-{folder.name}", max(1, round(share * count)), recipe, partial(row, _MAKERS[kind])
        )
        for kind, share in recipe.shares
    }
