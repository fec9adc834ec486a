"""How much each detected region should count."""

import cv2
import numpy as np

from streamcorrect.arrays import Array, Field

# A region counts for nothing at the first value and in full at the second, so that nobody pops in.
AREA_RAMP = (0.002, 0.008)  # share of the view
SURENESS_RAMP = (0.82, 0.93)  # mean probability of its surest pixels
PIXEL_RAMP = (0.25, 0.6)  # probability
# The wearer's own arms and legs rise only a little from the bottom edge; anyone else brings a head higher.
RISE_RAMP = (0.22, 0.36)  # share of the height


def weigh_people(probability: Array) -> tuple[Array, float]:
    """The mask with each region weighted by its size, sureness and place, and the weight of the most present one."""
    mask = ramp(probability, PIXEL_RAMP)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats((mask > 0).astype(np.uint8))
    weights, rows = np.zeros(count, np.float32), len(mask)
    for label in range(1, count):
        region, (top, height) = labels == label, boxes[label, [cv2.CC_STAT_TOP, cv2.CC_STAT_HEIGHT]]
        if size := ramp(mask[region].sum() / mask.size, AREA_RAMP):
            surest = np.sort(probability[region])[-max(1, region.sum() // 3) :].mean()
            rise = ramp(height / rows, RISE_RAMP) if top + height == rows else 1
            weights[label] = size * ramp(surest, SURENESS_RAMP) * rise
    return mask * weights.take(labels.astype(int)), float(weights.max())


def ramp(value: Field, ends: tuple[float, float]) -> Field:
    return ((value - ends[0]) / (ends[1] - ends[0])).clip(0, 1)
