"""How far the evidence is from fitting a lens. Every residual is in source pixels, or shrinking the picture would win.

A cue has items: arcs, or pairs of frames. An item's cost is weight·log(floor² + its mean squared residual), a
heavy-tailed likelihood in which an arch or a swaying tree is just one poor item among many. It levels off at the
item's `ceiling`, so that a curve which no lens makes straight does not favour the lens that comes nearest.
"""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation.distortion import Canvas, Distortion, Rays, dot
from streamcorrect.lens.estimation.edges import Arcs
from streamcorrect.lens.estimation.tracks import Pairs

SECTORS = 8
_MOST_ARCS = 1200
_SAME_PLACE, _SAME_WAY = 0.05, 0.12  # half-diagonals; radians
_REPETITION = 0.85  # under 1, since an edge that is seen again is at least measured again
_NEAR_HORIZON = 0.4  # 1 + k₁r² + k₂r⁴, which is 0 at 90° from the axis
_NO_LINE = 0.005  # an RMS bow, as a share of the length
_TRACK_NOISE = 0.6  # pixels


class Cue(ABC):
    floor: float
    ceiling: Array | float = np.inf
    weights: Array  # of each item
    groups: Array  # items of one group may be wrong together

    @abstractmethod
    def residuals(self, distortion: Distortion) -> Array:
        """(items, n), scaled so that each row's sum of squares is its item's mean squared residual."""

    @abstractmethod
    def on(self, canvas: Canvas) -> "Cue":
        """The same items under another stretch."""

    def refit(self, distortion: Distortion) -> None:  # noqa: B027 (optional)
        """Decide afresh which of an item's points are outliers."""

    def settled(self, distortion: Distortion) -> "Cue":
        for _ in range(2):
            self.refit(distortion)
        return self

    def proves(self, distortion: Distortion) -> Array:
        """Which items would count for this lens by fitting it."""
        return np.ones(len(self.weights), bool)

    def costs(self, distortion: Distortion) -> Array:
        spread = self.floor**2 + (self.residuals(distortion) ** 2).sum(axis=1)
        return self.weights * np.log(spread / (1 + spread / self.ceiling**2) / self.floor**2)

    def influence(self, residuals: Array) -> Array:
        """How each item's cost grows with its mean squared residual."""
        spread = self.floor**2 + (residuals**2).sum(axis=1)
        return self.weights / spread / (1 + spread / self.ceiling**2)


class Lines(Cue):
    """Arcs should be straight."""

    floor = 0.06

    def __init__(self, arcs: Arcs, canvas: Canvas, pooled: bool = True) -> None:
        """Unless they are `pooled`, each picture's arcs weigh as if there were no other picture."""
        ends = (arcs.points[:, [0, -1]] - canvas.middle) @ np.array([1, 1j]) / np.hypot(*canvas.extent) * 2
        chords, middles = ends[:, 1] - ends[:, 0], ends.mean(axis=1)
        feet = 1j * chords * (middles / (chords + 1e-12)).imag  # the nearest point of each line to the centre
        # A lens bows an arc by its length squared times its distance from the centre.
        telling = np.argsort(-(np.abs(chords) ** 2) * (np.abs(feet) + 0.05), kind="stable")[:_MOST_ARCS]
        self.arcs, self._points = arcs[telling], canvas.points(arcs.points[telling])
        self.ceiling = _NO_LINE * np.abs(chords[telling]) * np.hypot(*canvas.extent) / 2 + self.floor
        placed = (middles[telling], chords[telling], self.arcs.frames)
        self.weights = 1 / _neighbours(*placed)
        if pooled and len(np.unique(self.arcs.frames)) > 1:
            self.weights /= _sightings(*placed) ** _REPETITION
        self.groups = (np.angle(feet[telling]) / (2 * np.pi) * SECTORS).round().astype(int) % SECTORS

    def on(self, canvas: Canvas) -> "Lines":
        stretched = copy(self)
        stretched._points = canvas.points(self.arcs.points)
        return stretched

    def segments(self, *lenses: Distortion) -> Array:
        """Ends (lenses, n, 2, 2), in each lens's perspective view, of the arcs that any of them makes straight."""
        ends = np.stack([lens.rays(self._points).at[:, [0, -1]] for lens in lenses])
        bows = np.min([np.linalg.norm(self.residuals(lens), axis=1) for lens in lenses], axis=0)
        ends = ends[:, (bows < 0.2 + 0.4 * self.ceiling) & (ends[..., 2].min(axis=(0, 2)) > _NEAR_HORIZON)]
        return ends[..., :2] / ends[..., 2:]

    def proves(self, distortion: Distortion) -> Array:
        """Any circle about the centre, such as a plate's rim, is the horizon of some lens, and so is straight in it."""
        return distortion.rays(self._points).at[..., 2].max(axis=1) > _NEAR_HORIZON

    def residuals(self, distortion: Distortion) -> Array:
        rays = distortion.rays(self._points)
        # The plane through the end rays, then its best tilt toward the others.
        first, last = rays.at[:, 0], rays.at[:, -1]
        plane = np.cross(first, last)
        scale = 1 / np.sqrt(rays.pixel_gradient(plane[:, None]) + 1e-30)
        off = (rays.at @ plane[..., None])[..., 0] * scale
        tilts = rays.at @ np.stack([np.cross(plane, first), np.cross(plane, last)], axis=-1) * scale[..., None]
        for tilt in (0, 1):
            unit = tilts[..., tilt] / (np.linalg.norm(tilts[..., tilt], axis=1, keepdims=True) + 1e-30)
            off = off - unit * dot(unit, off)[:, None]
            tilts = tilts - unit[..., None] * (unit[:, None] @ tilts)
        return off / np.sqrt(off.shape[1])


def _neighbours(middles: Array, chords: Array, frames: Array) -> Array:
    """How many of its own picture's arcs are in each arc's place, as both sides of a wire are."""
    places = np.stack([middles.real, middles.imag, np.angle(chords) % np.pi / 6], axis=-1) / _SAME_PLACE
    _, place, counts = np.unique(np.c_[places.round(), frames], axis=0, return_inverse=True, return_counts=True)
    return counts[place.ravel()]


def _sightings(middles: Array, chords: Array, frames: Array) -> Array:
    """How many pictures have an arc about where each one is: handlebars, or the car that a camera is held on."""
    middles, lengths = middles.astype(np.complex64), np.abs(chords).astype(np.float32)
    ways = (chords / (lengths + 1e-9)).astype(np.complex64)
    mine, other = np.nonzero(np.abs(ways.real[:, None] * ways.imag - ways.imag[:, None] * ways.real) < _SAME_WAY)
    offsets = (middles[other] - middles[mine]) * ways[mine].conj()
    again = (np.abs(offsets.imag) < _SAME_PLACE) & (
        np.abs(offsets.real) < np.maximum(lengths[mine], lengths[other]) / 2
    )
    seen = np.zeros((len(frames), frames.max() + 1), bool)
    seen[mine[again], frames[other[again]]] = True
    return np.maximum(seen.sum(axis=1), 1)


class _Motion(Cue):
    """A 3×3 matrix ties each pair's rays together. It is fitted anew for every lens."""

    weight: float

    def __init__(self, pairs: Pairs, canvas: Canvas) -> None:
        self.pairs = pairs
        self._points = [canvas.points(pairs.points[:, side]) for side in (0, 1)]
        self._trust = pairs.present.astype(float)
        count = len(pairs.present)
        self.weights, self.groups = np.full(count, self.weight), SECTORS + np.arange(count) * 4 // max(count, 1)
        self._matrices = np.broadcast_to(np.eye(3), (count, 3, 3))

    def on(self, canvas: Canvas) -> "_Motion":
        return type(self)(self.pairs, canvas)

    @abstractmethod
    def _rows(self, before: Rays, after: Rays, matrices: Array) -> Array:
        """(pairs, points, equations, 9): each times the flattened matrix is a residual in pixels."""

    def _solved(self, distortion: Distortion) -> tuple[Array, Array]:
        """Each pair's matrix, and its residuals (pairs, points, equations)."""
        before, after = (distortion.rays(points) for points in self._points)
        rows = self._rows(before, after, self._matrices) * np.sqrt(self._trust)[..., None, None]
        flat = rows.reshape(len(rows), rows.shape[1] * rows.shape[2], 9)
        matrices = np.linalg.eigh(flat.swapaxes(1, 2) @ flat)[1][..., 0].reshape(-1, 3, 3)
        matrices = matrices * np.where((matrices * self._matrices).sum(axis=(1, 2)) < 0, -1, 1)[:, None, None]
        return matrices, (self._rows(before, after, matrices) @ matrices.reshape(-1, 1, 9, 1))[..., 0]

    def residuals(self, distortion: Distortion) -> Array:
        shares = self._trust / self._trust.sum(axis=1, keepdims=True)
        residuals = self._solved(distortion)[1] * np.sqrt(shares)[..., None]
        return residuals.reshape(len(shares), shares.shape[1] * residuals.shape[2])

    def refit(self, distortion: Distortion, rounds: int = 1) -> Array:  # type: ignore[override]
        """Returns each pair's 70th percentile error."""
        for _ in range(rounds):
            self._matrices, residuals = self._solved(distortion)
            errors = np.linalg.norm(residuals, axis=-1)
            ordered = np.sort(np.where(self.pairs.present, errors, np.inf), axis=1)
            usual = ordered[np.arange(len(errors)), (0.7 * self.pairs.present.sum(axis=1)).astype(int)]
            self._trust = self.pairs.present / (1 + (errors / np.maximum(1.5 * usual, _TRACK_NOISE)[:, None]) ** 4)
        return usual


class Turning(_Motion):
    """A camera that only turns: a homography."""

    floor, weight = 0.25, 6.0

    def _rows(self, before: Rays, after: Rays, matrices: Array) -> Array:
        planes = np.stack([np.cross(after.along_y, after.at), np.cross(after.at, after.along_x)], axis=2)
        depth = dot(np.cross(after.along_x, after.along_y), before.at @ matrices.swapaxes(1, 2))
        planes = planes / np.maximum(np.abs(depth), 1e-12)[..., None, None]
        return (planes[..., None] * before.at[:, :, None, None]).reshape(*planes.shape[:3], 9)

    def zoom(self) -> Array:
        """How far each homography is from a rotation, whose eigenvalues all have one size."""
        sizes = np.log(np.abs(np.linalg.eigvals(self._matrices)) + 1e-12)
        return sizes.max(axis=1) - sizes.min(axis=1)

    def rotation_errors(self, distortion: Distortion, focals: Array) -> Array:
        """The mean squared error (focals, pairs) of each pair as a pure rotation, in half-diagonals."""
        scales = np.stack([np.ones_like(focals), np.ones_like(focals), focals], axis=-1)[:, None, None]
        rays = (distortion.rays(points).at * scales for points in self._points)
        before, after = (ray / np.sqrt(dot(ray, ray))[..., None] for ray in rays)
        agreement = np.linalg.svd((after * self._trust[..., None]).swapaxes(2, 3) @ before, compute_uv=False)
        return 2 * (1 - agreement.sum(axis=2) / self._trust.sum(axis=1)) * focals[:, None] ** 2


class Travelling(_Motion):
    """A camera that moves too: a fundamental matrix. Going straight ahead says nothing of the lens, and costs the same
    for all."""

    floor, weight = 0.2, 3.0

    def __init__(self, pairs: Pairs, canvas: Canvas) -> None:
        super().__init__(pairs, canvas)
        forward = np.array([[0, 1, 1], [-1, 0, 1], [-1, -1, 0]]) / 6**0.5  # only weighs the first round's points
        self._matrices = np.broadcast_to(forward, self._matrices.shape)

    def _rows(self, before: Rays, after: Rays, matrices: Array) -> Array:
        gradient = after.pixel_gradient(before.at @ matrices.swapaxes(1, 2)) + before.pixel_gradient(
            after.at @ matrices
        )
        gradient = gradient + 0.01 * gradient.mean(axis=1, keepdims=True)  # it vanishes at the epipole
        scaled = after.at / np.sqrt(gradient + 1e-30)[..., None]
        return (scaled[..., None] * before.at[:, :, None]).reshape(*scaled.shape[:2], 1, 9)
