"""Which regions of a mask are people, how much of each is seen, and where their heads are.

It goes by the outline alone. A limb with no body in view reaches in from an edge of the frame, and has no head.
"""

import cv2
import numpy as np

from streamcorrect.arrays import Array, Mask

_HEAD_SHARE = 0.3  # of a figure's height
_LEAST_WEIGHT = 0.1

_OWN_LIMB_RISE = 0.29  # of the frame's height; the wearer's knees and hands seldom rise farther from its bottom edge
_OWN_ARM_RISE = 0.7  # likewise, for an arm at full reach
_LEAST_SUPPORT = 0.65  # the share of the fullest column below a head that its body fills
_HEADLESS = 0.27  # the share of the outline of a region's top that lies on the frame's edge
_WRIST = 0.45  # of a hand's width; a head that only grazes the top edge is cut more narrowly than this
_FINGERTIPS = 0.3  # likewise; a body that runs out of the bottom edge is cut more widely than this
_LEVEL = 1.3  # width over height; someone half hidden by the frame's side is narrower
_SMALLEST_HEAD = 0.09  # of the frame's height, that an outline can tell from a limb
_ROUND_HEAD, _SHOULDERS = (
    0.7,
    1.35,
)  # the least of a head's width over its height, and of the shoulders' over the head's
_LARGEST_ARM, _LARGEST_HAND = 0.15, 0.25  # of the frame; a close-up shows a hand larger than any arm


def weighted_figures(mask: Array, aspect: float) -> tuple[Mask, Mask]:
    """The bodies and the heads in a boolean mask of the upright frame, with limbs left out.

    Each body is weighted by how much of it is seen. `aspect` is the frame's, which the mask need not have.
    """
    bodies, heads = np.zeros((2, *mask.shape), np.float32)
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    for label in range(1, count):
        region = labels == label
        if _is_limb(region, aspect * mask.shape[0] / mask.shape[1]):
            continue
        # Half of the outline is on the edge when most of a figure is out of frame.
        bodies[region] = max(1 - (2 * _cut_share(region)) ** 2, _LEAST_WEIGHT)
        heads[_top_part(region, _HEAD_SHARE)] = 1
    return bodies, heads


def _is_limb(region: Array, cell_aspect: float) -> bool:
    widths, top = region.sum(axis=1), _top_part(region, _HEAD_SHARE)
    height = np.count_nonzero(widths)
    if region.mean() > _LARGEST_HAND:
        return False
    if widths[0]:
        is_headless = _cut_share(top) > _HEADLESS or widths[0] > _WRIST * widths.max()
        return bool(is_headless and widths[-1] < _FINGERTIPS * widths.max())
    if widths[-1]:
        rise = height / len(region)
        is_own = rise < _OWN_LIMB_RISE or (rise < _OWN_ARM_RISE and _is_slanting_arm(region))
        return bool(is_own and not _is_head_and_shoulders(widths[-height:] * cell_aspect, len(region)))
    if not region[:, [0, -1]].any():
        return False
    is_level = top[:, [0, -1]].any() and widths.max() * cell_aspect > _LEVEL * height
    return bool((is_level and region.mean() < _LARGEST_ARM) or _is_slanting_arm(region))


def _is_slanting_arm(region: Array) -> bool:
    """A head rests on its body, while the space below a hand is empty."""
    rows = np.flatnonzero(region.any(axis=1))
    top_columns = _top_part(region, _HEAD_SHARE / 2).any(axis=0)
    support = region[rows[len(rows) // 3 :]][:, top_columns].mean(axis=0).max()
    return bool(support < _LEAST_SUPPORT and region.mean() < _LARGEST_ARM)


def _is_head_and_shoulders(widths: Array, frame_height: int) -> bool:
    """By a region's `widths` from its top down: a round head stops widening at the chin, and shoulders follow.

    A knee goes on widening, and a finger is too narrow.
    """
    chins = np.arange(max(1, round(_SMALLEST_HEAD * frame_height)), len(widths))
    heads, shoulders = np.maximum.accumulate(widths)[chins], np.maximum.accumulate(widths[::-1])[::-1][chins]
    has_chin = widths[chins] <= widths[2 * chins // 3]
    return bool((has_chin & (heads >= _ROUND_HEAD * chins) & (shoulders >= _SHOULDERS * heads)).any())


def _top_part(region: Array, share: float) -> Array:
    rows = np.flatnonzero(region.any(axis=1))
    return region & (np.arange(len(region)) < rows[0] + share * len(rows))[:, None]


def _cut_share(region: Array) -> float:
    """The share of a region's outline that lies on the frame's top or sides. Most portraits are cut at the bottom."""
    padded = np.pad(region, 1)
    outline = np.count_nonzero(np.diff(padded, axis=0)) + np.count_nonzero(np.diff(padded, axis=1))
    return float((region[0].sum() + region[:, [0, -1]].sum()) / outline)
