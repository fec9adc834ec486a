"""Smoothing and bounding values that are given for each frame. Spans are in frames."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from streamcorrect.arrays import Array


def smoothed(values: Array, span: float) -> Array:
    """By a Gaussian, which never overshoots."""
    return gaussian_filter1d(values, min(max(span, 1e-3), len(values)), axis=0, truncate=3)


def envelope(values: Array, span: float) -> Array:
    """A smooth curve that is nowhere below them, and that takes about `span` to rise."""
    window = min(round(span), 2 * len(values)) | 1
    return gaussian_filter1d(maximum_filter1d(values, window), window / 6, radius=window // 2)


def floor(values: Array, span: float) -> Array:
    """The same, nowhere above them."""
    return -envelope(-values, span)


def ramp(values: Array | float, start: Array | float, end: Array | float) -> Array:
    """From 0 at `start`, gently to 1 at `end`."""
    share = np.clip((np.asarray(values) - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)
