"""Shrinks a plane on the card, so that only a thumbnail comes down."""

from typing import Any

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.cuda.array import DeviceArray
from streamcorrect.cuda.stream import stream
from streamcorrect.cuda.trust import Trust


def shrunk(samples: DeviceArray, size: Size) -> Array | None:
    """Return the means of areas, in the CPU's memory. None leaves the job to the CPU, as for any enlarging."""
    small = np.empty(size[::-1], samples.dtype)
    is_smaller = size[0] <= samples.shape[1] and size[1] <= samples.shape[0]
    return small if is_smaller and _trust.did(lambda: _shrink(samples, small), samples.dtype) else None


def _shrink(samples: DeviceArray, small: Array) -> None:
    from streamcorrect.cuda.area import area_mean
    from streamcorrect.cuda.grid import fill

    target = DeviceArray.empty(samples.stream, small.shape, small.dtype)
    fill(area_mean, samples, target, small.shape[::-1])
    target.copy_to(small)


def _matches_opencv(dtype: np.dtype[Any]) -> bool:
    noise = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(90, 160), dtype=dtype)
    _shrink(DeviceArray.of(stream(), noise), ours := np.empty((21, 37), dtype))
    return bool(cv2.absdiff(ours, cv2.resize(noise, ours.shape[::-1], interpolation=cv2.INTER_AREA)).max() <= 1)


_trust = Trust("thumbnails", _matches_opencv)
