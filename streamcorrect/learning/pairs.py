"""Views with the teacher's flow for each, solved once and kept on disk."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from tqdm.contrib.concurrent import thread_map

from streamcorrect.arrays import Array, Size
from streamcorrect.atomic import atomic_path
from streamcorrect.learning.pictures import Pictures
from streamcorrect.learning.recipe import Recipe
from streamcorrect.learning.synthesis import View, render
from streamcorrect.networks.shape import flow_nodes
from streamcorrect.people import quasiconformal
from streamcorrect.people.lines import find_lines

_SHARD = 50


@dataclass(frozen=True)
class Pair:
    view: View
    flow: Array

    def mirrored(self) -> "Pair":
        view = View(cv2.flip(self.view.rgb, 1), cv2.flip(self.view.mask, 1), self.view.reach)
        return Pair(view, self.flow[:, ::-1] * np.array([-1, 1], np.float32))


def render_large(pictures: Pictures, size: Size, random: Generator, recipe: Recipe) -> View:
    """A view at twice `size`: shrinking it then gives a thumbnail's sharpness, without aliasing."""
    return render(pictures, (2 * size[0], 2 * size[1]), random, recipe.data.empty_share)


def halved(view: View) -> View:
    rgb, mask = (cv2.resize(x, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for x in (view.rgb, view.mask))
    return View(rgb, mask, view.reach)


def build_pairs(pictures: Pictures, count: int, recipe: Recipe, folder: Path) -> dict[Size, list[Pair]]:
    """At least `count` pairs, by input size. Shards already in `folder` are reused."""
    folder.mkdir(parents=True, exist_ok=True)
    stream = hashlib.sha256(folder.name.encode()).digest()[0]
    shard_size = min(_SHARD, count)

    def shard(index: int) -> list[Pair]:
        path = folder / f"{index:05}.npz"
        if not path.exists():
            size = recipe.network.input_size(recipe.data.aspects[index % len(recipe.data.aspects)])
            random = np.random.default_rng([recipe.seed, stream, index])
            _save([_solve(pictures, size, random, recipe) for _ in range(shard_size)], path)
        return _load(path)

    by_size: dict[Size, list[Pair]] = {}
    shards = range(-(-count // shard_size))
    for pairs in thread_map(shard, shards, max_workers=cv2.getNumberOfCPUs(), desc=folder.name, disable=None):
        by_size.setdefault(pairs[0].view.size, []).extend(pairs)
    return by_size


def _solve(pictures: Pictures, size: Size, random: Generator, recipe: Recipe) -> Pair:
    view = render_large(pictures, size, random, recipe)
    people = view.mask.astype(np.float32) / 255
    lines = find_lines(view.rgb, people)
    flow = quasiconformal.solve(view.reach, people, lines, flow_nodes(size), rounds=recipe.data.teacher_rounds)
    return Pair(halved(view), flow.astype(np.float32))


def _save(pairs: list[Pair], path: Path) -> None:
    rgb, mask, reach, flow = zip(*((p.view.rgb, p.view.mask, p.view.reach, p.flow) for p in pairs), strict=True)
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, rgb=rgb, mask=mask, reach=reach, flow=flow)


def _load(path: Path) -> list[Pair]:
    with np.load(path) as shard:
        columns = zip(shard["rgb"], shard["mask"], shard["reach"], shard["flow"], strict=True)
        return [Pair(View(rgb, mask, (reach[0], reach[1])), flow) for rgb, mask, reach, flow in columns]
