"""Solved training pairs, kept on disk in shards so that a run can stop while it makes them."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from tqdm.contrib.concurrent import thread_map

from streamcorrect.arrays import Array
from streamcorrect.atomic import atomic_path
from streamcorrect.research.training.recipe import Schedule

Columns = dict[str, Array]

_SHARD = 50


def build_shards(
    folder: Path, count: int, recipe: Schedule, make: Callable[[float, Generator], Columns]
) -> list[Columns]:
    """At least `count` of `make(aspect, random)`, stacked by name. Each shard has one aspect, and is made once."""
    folder.mkdir(parents=True, exist_ok=True)
    stream, size = hashlib.sha256(folder.name.encode()).digest()[0], min(_SHARD, count)

    def shard(index: int) -> Columns:
        path = folder / f"{index:05}.npz"
        if not path.exists():
            random = np.random.default_rng([recipe.seed, stream, index])
            rows = [make(recipe.aspects[index % len(recipe.aspects)], random) for _ in range(size)]
            with atomic_path(path) as partial, partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **{name: [row[name] for row in rows] for name in rows[0]})
        with np.load(path) as stored:
            return dict(stored)

    shards = range(-(-count // size))
    return list(thread_map(shard, shards, max_workers=cv2.getNumThreads(), desc=folder.name, disable=None))


def draw_rows(shards: list[Columns], count: int, random: Generator) -> Columns:
    """Rows of one shape, from all over the shards."""
    shapes = [[column.shape for column in shard.values()] for shard in shards]
    wanted = shapes[random.integers(len(shards))]
    alike = [shard for shard, shape in zip(shards, shapes, strict=True) if shape == wanted]
    places = list(zip(random.integers(len(alike), size=count), random.integers(wanted[0][0], size=count), strict=True))
    return {name: np.stack([alike[shard][name][row] for shard, row in places]) for name in alike[0]}
