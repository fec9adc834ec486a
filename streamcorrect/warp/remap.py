"""The resampler written with OpenCV, for machines that cannot compile our kernel. Its bicubic is a little sharper."""

from collections.abc import Callable
from itertools import product

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS
from streamcorrect.warp.groups import Group

_BAND = 64  # rows at a time, so that the maps stay in the cache
_FAR = 1e6  # pixels; outside any plane


def spread(values: Array, node_x: Array, node_y: Array) -> Array:
    """Interpolate values at a mesh's nodes (rows, cols) bilinearly, at these fractional columns and rows, as
    float32."""
    values, node_x, node_y = (np.asarray(array, np.float32) for array in (values, node_x, node_y))
    left, top = _cells(node_x, values.shape[1]), _cells(node_y, values.shape[0])
    reached = values[top[0] : top[-1] + 2]
    lines = reached[:, left] + np.diff(reached, axis=1)[:, left] * (node_x - left.astype(np.float32))
    lines = np.ascontiguousarray(lines)
    dense = np.diff(lines, axis=0)[top - top[0]]
    dense *= (node_y - top.astype(np.float32))[:, None]
    dense += lines[top - top[0]]
    return dense


def warp_rows(group: Group) -> Callable[[int, int], None]:
    """Return a function that fills a range of the targets' rows. Any thread may call it."""
    mesh, node_x, node_y = np.nan_to_num(group.mesh, nan=-_FAR).clip(-_FAR, _FAR), group.node_x, group.node_y
    planes = [(_codes(source, group.source.spare), target, black) for source, target, black in group.planes]
    steps = [np.gradient(mesh, axis=1 - axis) * step for axis, step in enumerate(group.steps)]
    shrinks = [np.linalg.norm(step, axis=-1, keepdims=True) for step in steps]
    across, down = (step * _fade(shrink) for step, shrink in zip(steps, shrinks, strict=True))

    def fill(first_row: int, end_row: int) -> None:
        # Bands begin at the same rows however the plane is shared between threads, so the result is the same too.
        for start in range(first_row - first_row % _BAND, end_row, _BAND):
            tops = _cells(node_y[start : start + _BAND], len(mesh))
            offsets = [_offsets(shrink[tops[0] : tops[-1] + 2]) for shrink in shrinks]
            rows = slice(max(start, first_row), min(start + _BAND, end_row))
            if rows.start == rows.stop:
                continue
            moved = (mesh + right * across + lower * down for right, lower in product(*offsets))
            maps = [[spread(where[..., axis], node_x, node_y[rows]) for axis in range(2)] for where in moved]
            for source, target, black in planes:
                samples = [_sampled(source, x, y, black) for x, y in maps]
                mean = samples[0] if len(samples) == 1 else np.mean(samples, axis=0, dtype=np.float32).round()
                target[rows] = np.minimum(mean, group.peak) * (1 << group.target.spare)

    return fill


def _codes(samples: Array, spare: int) -> Array:
    return samples >> spare if spare else np.ascontiguousarray(samples)


def _cells(nodes: Array, count: int) -> Array:
    return nodes.astype(np.intp).clip(0, count - 2)


def _fade(shrink: Array) -> Array:
    return np.sqrt(((shrink - ALIAS_FREE_SHRINK) / (FULL_SPREAD_SHRINK - ALIAS_FREE_SHRINK)).clip(0, 1))


def _offsets(shrink: Array) -> Array:
    """Return the offsets of enough samples to cover the widest footprint, in output pixels from its centre."""
    count = int(np.clip(np.ceil(shrink.max() / ALIAS_FREE_SHRINK), 1, MOST_TAPS))
    return (np.arange(count) - (count - 1) / 2) / count


def _sampled(source: Array, x: Array, y: Array, black: int) -> Array:
    samples = cv2.remap(source, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    height, width = source.shape
    shown = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)) + 2
    if (fading := shown < 1).any():
        samples[fading] = np.rint(black + shown[fading].clip(0) * (samples[fading] - np.float32(black)))
    return samples
