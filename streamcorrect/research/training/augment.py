"""Changes of light, colour and sharpness that leave the geometry, and so the teacher's answer, as it was."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array


def recolour(rgb: Array, random: Generator) -> Array:
    """Another exposure, white balance, saturation and hue."""
    saturation = 0.0 if random.random() < 0.05 else random.uniform(0.55, 1.4)
    hue = random.normal(0, 0.12 if random.random() < 0.85 else 0.9)
    mix = Rotation.from_rotvec(np.full(3, hue / 3**0.5)).as_matrix() * saturation + (1 - saturation) / 3
    gains = np.exp(random.normal(-0.03, 0.18) + random.normal(0, 0.05, 3))
    return cv2.transform(rgb, gains[:, None] * mix)


def degrade(rgb: Array, mask: Array, random: Generator) -> Array:
    """What a camera adds: backlight, tone curves, motion blur, noise and compression."""
    rgb = recolour(rgb, random)
    if random.random() < 0.12:
        shade = 1 - cv2.GaussianBlur(mask, (0, 0), 1.5).astype(np.float32) * np.float32(random.uniform(0.3, 0.75) / 255)
        rgb = (rgb * shade[..., None]).astype(np.uint8)
    floor, ceiling = abs(random.normal(0, 12)), 255 - abs(random.normal(0, 15))
    curve = floor + (ceiling - floor) * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.25))
    rgb = cv2.LUT(rgb, curve.astype(np.uint8))
    if random.random() < 0.2:
        streak = np.zeros((5, 5), np.float32)
        x, y = map(int, random.integers(0, 5, 2))
        cv2.line(streak, (x, y), (4 - x, 4 - y), (1,))
        rgb = cv2.filter2D(rgb, -1, streak / streak.sum())
    if random.random() < 0.3:
        noise = random.standard_normal((*rgb.shape[:2], 1), np.float32) * np.float32(random.uniform(1, 7))
        rgb = (rgb + noise).clip(0, 255).astype(np.uint8)
    if random.random() < 0.2:
        encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 95))])[1]
        rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return rgb
