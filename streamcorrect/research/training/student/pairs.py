"""Views with the teacher's flow for each, solved once and kept on disk."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from streamcorrect.analysis.lines import find_lines
from streamcorrect.arrays import Array, Size
from streamcorrect.networks.shape import flow_nodes
from streamcorrect.plan.quasiconformal import QuasiConformal
from streamcorrect.research.training.pictures import Pictures
from streamcorrect.research.training.recipe import StudentRecipe
from streamcorrect.research.training.shards import Columns, build_shards
from streamcorrect.research.training.student.synthesis import Rendering, render
from streamcorrect.views.view import View


@dataclass(frozen=True)
class Pair:
    view: Rendering
    flow: Array

    def mirrored(self) -> "Pair":
        view = Rendering(cv2.flip(self.view.rgb, 1), cv2.flip(self.view.mask, 1), self.view.reach)
        return Pair(view, self.flow[:, ::-1] * np.array([-1, 1], np.float32))


def render_large(pictures: Pictures, size: Size, random: Generator, recipe: StudentRecipe) -> Rendering:
    """A view at twice `size`: shrinking it then gives a thumbnail's sharpness, without aliasing."""
    return render(pictures, (2 * size[0], 2 * size[1]), random, recipe.empty_share)


def halved(view: Rendering) -> Rendering:
    rgb, mask = (cv2.resize(x, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for x in (view.rgb, view.mask))
    return Rendering(rgb, mask, view.reach)


def build_pairs(pictures: Pictures, count: int, recipe: StudentRecipe, folder: Path) -> dict[Size, list[Pair]]:
    """At least `count` pairs, by input size."""

    def solved(aspect: float, random: Generator) -> Columns:
        size = recipe.network.input_size(aspect)
        view = render_large(pictures, size, random, recipe)
        people, solver = view.mask.astype(np.float32) / 255, QuasiConformal(View(view.reach), flow_nodes(size))
        flow, small = solver.solve(people, find_lines(view.rgb, people), recipe.teacher_rounds), halved(view)
        return {"rgb": small.rgb, "mask": small.mask, "reach": np.array(view.reach), "flow": flow.astype(np.float32)}

    by_size: dict[Size, list[Pair]] = {}
    for shard in build_shards(folder, count, recipe, solved):
        for rgb, mask, reach, flow in zip(shard["rgb"], shard["mask"], shard["reach"], shard["flow"], strict=True):
            view = Rendering(rgb, mask, (reach[0], reach[1]))
            by_size.setdefault(view.size, []).append(Pair(view, flow))
    return by_size
