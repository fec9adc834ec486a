"""LineAcc, FaceAcc and BodyAcc, from 0 to 1, as the QDWC supplement defines them."""

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from streamcorrect.arrays import Array

_EPSILON = 1e-9
_CONTOUR_SAMPLES = 200


def line_accuracy(points: Array) -> float:
    """Eq. 3 and 4, of points (n, 2) along a line. It normalises the error's size away, so do not steer by it."""
    steps, whole = np.diff(points, axis=0), points[-1] - points[0]
    errors = np.abs(steps[:, 1] / (steps[:, 0] + _EPSILON) - whole[1] / (whole[0] + _EPSILON))
    return float(1 - np.mean((errors - errors.min()) / (np.ptp(errors) + _EPSILON)))


def face_accuracy(landmarks: Array, truth: Array, nose_tip: int) -> float:
    """Eq. 5 and 6: the mean cosine between the landmarks' directions from the nose tip."""
    ours, true = (np.delete(points - points[nose_tip], nose_tip, axis=0) for points in (landmarks, truth))
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(true, axis=1)
    return float(np.mean((ours * true).sum(axis=1) / (lengths + _EPSILON)))


def body_accuracy(contours: list[Array], truths: list[Array]) -> float:
    """Stages 2 and 3 of Algorithm S1, of outlines (n, 2). A true body with no match scores 0."""
    ours, true = ([contour.mean(axis=0) for contour in group] for group in (contours, truths))
    distances = np.linalg.norm(np.reshape(ours, (-1, 1, 2)) - np.reshape(true, (1, -1, 2)), axis=-1)
    areas, scores = np.array([_area(truth) for truth in truths]), np.zeros(len(truths))
    for i, j in zip(*linear_sum_assignment(distances), strict=True):
        p, q = _resampled(contours[i]) * np.sqrt(areas[j] / (_area(contours[i]) + _EPSILON)), _resampled(truths[j])
        scores[j] = max(0, 1 - frechet_distance(p, q) / np.sqrt(_length(p) * _length(q) / 2 + _EPSILON))
    return float(areas @ scores / areas.sum())


def frechet_distance(first: Array, second: Array) -> float:
    """The discrete one, filled in one anti-diagonal at a time."""
    gaps = np.linalg.norm(first[:, None] - second, axis=-1)
    best = np.full((len(first) + 1, len(second) + 1), np.inf)
    best[0, 0] = 0
    for total in range(len(first) + len(second) - 1):
        i = np.arange(max(0, total - len(second) + 1), min(total + 1, len(first)))
        j = total - i
        best[i + 1, j + 1] = np.maximum(gaps[i, j], np.minimum(best[i, j], np.minimum(best[i + 1, j], best[i, j + 1])))
    return float(best[-1, -1])


def _resampled(contour: Array) -> Array:
    return contour[np.linspace(0, len(contour) - 1, _CONTOUR_SAMPLES).round().astype(int)] - contour.mean(axis=0)


def _area(contour: Array) -> float:
    return cv2.contourArea(contour.astype(np.float32))


def _length(contour: Array) -> float:
    return cv2.arcLength(contour.astype(np.float32), closed=True)
