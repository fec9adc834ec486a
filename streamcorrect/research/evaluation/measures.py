"""A warp's scores on one picture. The truth for a face or body is that person seen straight on."""

from collections import defaultdict
from collections.abc import Callable

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import HD_DIAGONAL, nodes_of, regrid, sample, to_pixels, to_units, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.research.evaluation.accuracy import body_accuracy, face_accuracy, line_accuracy
from streamcorrect.research.evaluation.cases import Case
from streamcorrect.research.evaluation.faces import NOSE_TIP

_SMALLEST_BODY = 0.002  # share of the output


def score(case: Case, mesh: Array) -> dict[str, list[float]]:
    """Each measure's values for an output of the picture's size."""
    size, scores = case.lens.size, defaultdict[str, list[float]](list)
    for points in (forward := forward_map(mesh, case.lens))(case.lines):
        if len(points := points[np.isfinite(points[:, 0])]) > case.lines.shape[1] // 2:
            scores["LineAcc"].append(100 * line_accuracy(points))
            scores["bend"].append(bend(points) * HD_DIAGONAL / float(np.hypot(*size)))
    for face, moved in zip(case.faces, forward(case.faces), strict=True):
        if np.isfinite(moved).all():
            scores["FaceAcc"].append(100 * face_accuracy(moved, straight_on(case.lens, face), NOSE_TIP))
    labels = cv2.remap(case.labels, regrid(mesh, size).astype(np.float32), None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
    if outlines := _outlines(labels):
        truths = [straight_on(case.lens, sample(mesh, to_units(outline, size))) for outline in outlines]
        placed = [
            truth - truth.mean(axis=0) + outline.mean(axis=0) for truth, outline in zip(truths, outlines, strict=True)
        ]
        scores["BodyAcc"].append(100 * body_accuracy(outlines, placed))
    if (stretched := stretch(mesh, case.lens, case.labels > 0)) is not None:
        scores["stretch"].append(stretched)
    return scores


def forward_map(mesh: Array, lens: Lens) -> Callable[[Array], Array]:
    """Source pixels to output pixels; NaN for those out of view."""
    interpolate = LinearNDInterpolator(mesh.reshape(-1, 2), unit_grid(nodes_of(mesh)).reshape(-1, 2), fill_value=0)

    def forward(points: Array) -> Array:
        units = interpolate(points)
        # It also answers in the hollows of a view's outline, wrongly.
        shown = np.abs(sample(mesh, units) - points).max(axis=-1, keepdims=True, initial=0) < 0.5
        return np.where(shown, to_pixels(units, lens.size), np.nan)

    return forward


def bend(points: Array) -> float:
    """A line's largest distance from its chord."""
    offsets = (points - points[0]) @ np.array([1, 1j])
    return float(np.abs((offsets * abs(offsets[-1]) / offsets[-1]).imag).max())


def stretch(mesh: Array, lens: Lens, people: Array) -> float | None:
    """The mean long-to-short axis ratio of a small circle on people in the outer half of the picture."""
    steps = np.subtract(lens.size, 1) / np.subtract(nodes_of(mesh), 1)
    jacobian = np.stack([np.gradient(lens.rays(mesh), steps[1 - axis], axis=axis) for axis in (0, 1)], axis=-1)
    axes = np.linalg.svd(jacobian, compute_uv=False) + 1e-12
    outer = np.linalg.norm(mesh - lens.centre, axis=-1) > np.hypot(*lens.size) / 4
    on_people = sample(people[..., None].astype(np.float32), to_units(mesh, lens.size))[..., 0] > 0.5
    weights = axes.prod(axis=-1) * (outer & on_people)
    return float(np.average(axes[..., 0] / axes[..., 1], weights=weights)) if weights.any() else None


def straight_on(lens: Lens, pixels: Array) -> Array:
    """Where points (n, 2) would be if the camera turned to face them."""
    rays = lens.rays(pixels)
    turned = Rotation.align_vectors([0, 0, 1], rays.mean(axis=0))[0].apply(rays)
    return turned[:, :2] / np.maximum(turned[:, 2:], 0.1) * lens.focal[1]


def _outlines(labels: Array) -> list[Array]:
    masks = ((labels == person).astype(np.uint8) for person in np.unique(labels[labels > 0]))
    found = (cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0] for mask in masks)
    largest = (max(contours, key=cv2.contourArea) for contours in found)
    return [c[:, 0].astype(float) for c in largest if cv2.contourArea(c) > _SMALLEST_BODY * labels.size]
