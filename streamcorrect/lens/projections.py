"""Optical models: between rays (x right, y down, z forward) and points on the sensor, in focal lengths.

θ is a ray's angle from the axis and r a point's distance from it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from streamcorrect.arrays import Array

_SAMPLES = 8192
_WIDEST_ANGLE = np.radians(135)
_WIDEST_PERSPECTIVE = np.radians(88.5)
WATER = 1.333  # its refractive index
_FLATTEST_SLOPE = 0.2  # of dr/dθ at the centre; a fit that flattens this much is about to fold


class Projection(ABC):
    """A radial model. Past `limit` it is continued in a straight line, so that no mesh made from it folds."""

    @abstractmethod
    def _curve(self) -> tuple[Array, Array]:
        """Samples of θ and r, from the axis outward."""

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            angles, radii = self._curve()
            slopes = np.diff(radii) / np.diff(angles)
            sound = (np.diff(angles) > 0) & (slopes > _FLATTEST_SLOPE * slopes[0]) & (angles[1:] <= _WIDEST_ANGLE)
        end = max(1, len(sound) if sound.all() else int(sound.argmin()))
        beyond = radii[end] + max(slopes[end - 1], slopes[0]) * (np.pi - angles[end])
        return np.append(angles[: end + 1], np.pi), np.append(radii[: end + 1], beyond)

    @property
    def limit(self) -> float:
        """The largest θ at which the model holds."""
        return float(self._table[0][-2])

    def radius(self, angle: Array | float) -> Array:
        return np.asarray(np.interp(angle, *self._table))

    def angle(self, radius: Array | float) -> Array:
        return np.asarray(np.interp(radius, *self._table[::-1]))

    def to_rays(self, points: Array) -> Array:
        radius = np.hypot(points[..., :1], points[..., 1:]) + 1e-300
        angle = self.angle(radius)
        return np.concatenate([points / radius * np.sin(angle), np.cos(angle)], axis=-1)

    def to_points(self, rays: Array) -> Array:
        x, y, z = rays[..., 0], rays[..., 1], rays[..., 2]  # NumPy is slow along an axis of two
        sideways = np.sqrt(x * x + y * y) + 1e-300
        scale = self.radius(np.arctan2(sideways, z)) / sideways
        return np.stack([x * scale, y * scale], axis=-1)


def _perspective_radii() -> Array:
    return np.tan(np.linspace(0, _WIDEST_PERSPECTIVE, _SAMPLES))


@dataclass(frozen=True)
class Rectilinear(Projection):
    """r = tan θ."""

    def _curve(self) -> tuple[Array, Array]:
        radii = _perspective_radii()
        return np.arctan(radii), radii


@dataclass(frozen=True)
class Fisheye(Projection):
    """OpenCV's fisheye model, r = θ(1 + k₁θ² + k₂θ⁴ + …); equidistant with no coefficients."""

    k: tuple[float, ...] = ()

    def _curve(self) -> tuple[Array, Array]:
        angles = np.linspace(0, _WIDEST_ANGLE, _SAMPLES)
        return angles, angles * polyval(angles**2, (1, *self.k))


@dataclass(frozen=True)
class Division(Projection):
    """QDWC Eq. 1: tan θ = r / (1 + k₁r² + k₂r⁴ + …)."""

    k: tuple[float, ...]

    def _curve(self) -> tuple[Array, Array]:
        radii = _perspective_radii()
        return np.arctan2(radii, polyval(radii**2, (1, *self.k))), radii


@dataclass(frozen=True)
class Polynomial(Projection):
    """ConBo Eq. 4, in the form that its coefficient ranges fit: tan θ = r(1 + k₁r² + k₂r⁴ + …)."""

    k: tuple[float, ...]

    def _curve(self) -> tuple[Array, Array]:
        radii = _perspective_radii()
        return np.arctan(radii * polyval(radii**2, (1, *self.k))), radii


@dataclass(frozen=True)
class AnglePolynomial(Projection):
    """GoPro's model, θ = c₁r + c₂r² + c₃r³ + …"""

    c: tuple[float, ...]

    def _curve(self) -> tuple[Array, Array]:
        radii = _perspective_radii()
        return polyval(radii, (0, *self.c)), radii


@dataclass(frozen=True)
class FlatPort(Projection):
    """A lens under water behind a flat window, which refracts each ray: sin θ in air = 1.333 · sin θ in water."""

    in_air: Projection

    def _curve(self) -> tuple[Array, Array]:
        angles = np.linspace(0, min(self.in_air.limit, _WIDEST_PERSPECTIVE), _SAMPLES)
        return np.arcsin(np.sin(angles) / WATER), self.in_air.radius(angles)


@dataclass(frozen=True)
class RadialTangential(Projection):
    """OpenCV's standard model: radial k₁, k₂, k₃ over an optional k₄, k₅, k₆, and tangential p₁, p₂.

    With ξ it is Mei's unified model, which distorts sin θ / (cos θ + ξ) in place of tan θ.
    """

    k: tuple[float, ...]
    p: tuple[float, float] = (0.0, 0.0)
    xi: float = 0

    def _curve(self) -> tuple[Array, Array]:
        angles = np.linspace(0, _WIDEST_ANGLE if self.xi else _WIDEST_PERSPECTIVE, _SAMPLES)
        flat = np.sin(angles) / (np.cos(angles) + self.xi)
        return angles, flat * polyval(flat**2, (1, *self.k[:3])) / polyval(flat**2, (1, *self.k[3:]))

    def _tangential(self, rays: Array) -> Array:
        length = np.linalg.norm(rays, axis=-1)
        nearest = np.cos(self.limit if self.xi else min(self.limit, 1.3)) * length
        x, y = np.moveaxis(rays[..., :2], -1, 0) / (np.maximum(rays[..., 2], nearest) + self.xi * length)
        (p1, p2), squared = self.p, x * x + y * y
        return np.stack([2 * p1 * x * y + p2 * (squared + 2 * x * x), p1 * (squared + 2 * y * y) + 2 * p2 * x * y], -1)

    def to_points(self, rays: Array) -> Array:
        return super().to_points(rays) + self._tangential(rays)

    def to_rays(self, points: Array) -> Array:
        rays = super().to_rays(points)
        for _ in range(12):
            rays = super().to_rays(points - self._tangential(rays))
        return rays
