"""Which of a detector's regions to believe."""

import cv2
import numpy as np

from streamcorrect.arrays import Mask

_LEAST_AREA = 0.001  # of the frame
_LEAST_SURENESS = 0.9  # the mean probability of a region's surest third


def believed(probability: Mask, least_sureness: float = _LEAST_SURENESS) -> Mask:
    """The probability of a person, with specks and doubtful regions set to zero."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((probability > 0.5).astype(np.uint8))
    kept = np.zeros(count, np.uint8)
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _LEAST_AREA * probability.size) + 1:
        values = np.sort(probability[labels == label])
        kept[label] = values[2 * len(values) // 3 :].mean() >= least_sureness
    with_soft_edge = cv2.dilate(kept.take(labels.astype(int)), np.ones((3, 3), np.uint8))
    return (probability * with_soft_edge).astype(np.float32)


def tidy(mask: Mask) -> Mask:
    """The mask with its specks removed and its pinholes filled."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc)
    return cv2.morphologyEx(opened, cv2.MORPH_CLOSE, disc, iterations=2).astype(np.float32)
