"""A chart of how the camera turned through a recording, over a band for each shot."""

from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from streamcorrect.pipeline.analysis import Analysis

_SIZE = (1400, 560)
_LEFT, _TOP, _RIGHT, _BOTTOM = 70, 60, 1380, 510
_AXES = {"pitch": "#0072b2", "yaw": "#d55e00", "roll": "#009e73"}  # in the order of the camera's x, y and z
_BANDS, _GRAPHICS_BAND, _GRID, _INK = ("#ffffff", "#eef1f5"), "#fdf1d0", "#d0d4da", "#202428"
_NARROWEST_LABELLED = 24  # pixels


def plot_path(analysis: Analysis) -> Image.Image:
    """Plot pitch, yaw and roll, as sums of the frames' relative rotations from the start of each shot."""
    assert analysis.frame_pass
    shots, motions = analysis.shots, analysis.frame_pass.motion.shots
    angles = [np.degrees(np.cumsum(motion.rotations.astype(float), axis=0)) for motion in motions]
    seconds = (shots[0].start, max(shots[-1].end, shots[0].start + 1e-3))
    degrees = (min(min(each.min() for each in angles), -1), max(max(each.max() for each in angles), 1))

    def x_of(time: float) -> float:
        return float(np.interp(time, seconds, (_LEFT, _RIGHT)))

    picture = Image.new("RGB", _SIZE, "white")
    draw = ImageDraw.Draw(picture)
    draw.font = ImageFont.load_default(15)
    for number, (shot, band) in enumerate(zip(shots, cycle(_BANDS), strict=False), 1):
        left, right = x_of(shot.start), x_of(shot.end)
        draw.rectangle((left, _TOP, max(left, right), _BOTTOM), _GRAPHICS_BAND if shot.is_graphics else band, _GRID)
        if right - left >= _NARROWEST_LABELLED:
            draw.text(((left + right) / 2, _TOP - 4), str(number), _INK, anchor="md")
    for time in _ticks(*seconds):
        draw.text((x_of(time), _BOTTOM + 8), f"{time:g} s", _INK, anchor="ma")
    for angle in _ticks(*degrees):
        y = float(np.interp(angle, degrees, (_BOTTOM, _TOP)))
        draw.line((_LEFT, y, _RIGHT, y), _GRID)
        draw.text((_LEFT - 8, y), f"{angle:g}°", _INK, anchor="rm")

    draw.text((_LEFT, 12), "The camera's turn since each shot began. Yellow shots are graphics.", _INK)
    for axis, (name, colour) in enumerate(_AXES.items()):
        draw.text((_RIGHT - 70 * (len(_AXES) - axis), 12), name, colour)
        for motion, path in zip(motions, angles, strict=True):
            xs, ys = (
                np.interp(motion.times, seconds, (_LEFT, _RIGHT)),
                np.interp(path[:, axis], degrees, (_BOTTOM, _TOP)),
            )
            draw.line(np.column_stack([xs, ys]).ravel().tolist(), colour, 2)
    return picture


def _ticks(low: float, high: float) -> list[float]:
    """Return round values from `low` to `high`, in at most ten steps."""
    decade = 10 ** np.floor(np.log10((high - low) / 10))
    step = next(decade * factor for factor in (1, 2, 5, 10) if (high - low) / (decade * factor) <= 10)
    return (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0).tolist()
