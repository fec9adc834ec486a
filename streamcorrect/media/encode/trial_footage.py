"""Made-up footage that an encoder treats as it does real footage: things move slowly before a still, grainy scene.

Of real scenes, a still one needs the finest quantiser to match the software, which spends most on what stays in view.
"""

from collections.abc import Iterable, Iterator

import av
import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.media.encode.form import Form
from streamcorrect.media.picture import from_frame

SIZE = (640, 384)
_DISCS, _SMALLEST_RADIUS = 3000, 4
_CONTRAST, _GRAIN = 12, 1.2  # in 8-bit codes
_STEP = (0.7, 0.28)  # pixels a frame
_MOVING_PERIOD = (160, 128)  # pixels from one moving thing to the next

Planes = list[Array]  # Y, U and V, in 8-bit codes with fractions


def pictures(count: int) -> list[Planes]:
    """Return the first `count` pictures, which are always the same."""
    random = np.random.default_rng(0)
    across, down = np.meshgrid(*(2 * np.pi * np.arange(side, dtype=np.float32) for side in SIZE))
    # A broad sweep of colour costs no bits, and shows up an encoder that converts the range or the matrix.
    sweep = np.dstack([60 * np.sin(across / SIZE[0]), 40 * np.sin(down / SIZE[1]), 40 * np.cos(across / SIZE[0])])
    scene, things = _scene(random), _scene(random)
    shapes = (np.sin(across / _MOVING_PERIOD[0]) * np.sin(down / _MOVING_PERIOD[1]) > 0.35).astype(np.float32)
    made = []
    for index in range(count):
        cover = _moved(shapes, index)[..., None]
        grain = cv2.GaussianBlur(random.standard_normal(scene.shape, np.float32), (0, 0), 0.7)
        luma, *chroma = cv2.split(128 + sweep + cover * _moved(things, index) + (1 - cover) * scene + _GRAIN * grain)
        made.append(
            [luma, *(cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for plane in chroma)]
        )
    return made


def frames_of(footage: Iterable[Planes], pixel_format: str, form: Form) -> Iterator[av.VideoFrame]:
    """Yield planar frames of the form's size, tags and clock. A picture is repeated to fill a larger frame."""
    for index, planes in enumerate(footage):
        frame = av.VideoFrame(*form.size, pixel_format)
        frame.colorspace, frame.color_range = form.colorspace, form.color_range
        frame.color_primaries, frame.color_trc = form.primaries, form.transfer
        frame.duration, frame.time_base = max(round(1 / form.rate / form.time_base), 1), form.time_base
        frame.pts = index * frame.duration
        picture = from_frame(frame)
        for plane, values in zip(picture.planes, planes, strict=True):
            codes = (values * ((picture.peak + 1) / 256)).round().clip(0, picture.peak).astype(plane.samples.dtype)
            (rows, cols), (height, width) = plane.samples.shape, codes.shape
            plane.samples[:] = np.tile(codes, (-(-rows // height), -(-cols // width)))[:rows, :cols]
        yield frame


def _scene(random: np.random.Generator) -> Array:
    """Discs that hide one another, with as much area in each octave of size, have the statistics of photographs."""
    scene = np.zeros((SIZE[1], SIZE[0], 3), np.float32)
    spread = np.array([1, 0.25, 0.25])
    for radius in sorted(_SMALLEST_RADIUS / np.sqrt(random.uniform(0.001, 1, _DISCS)), reverse=True):
        cv2.circle(scene, random.integers(SIZE).tolist(), round(radius), random.normal(0, spread).tolist(), cv2.FILLED)
    scene += random.normal(0, 0.15 * spread, scene.shape)
    return _CONTRAST * cv2.GaussianBlur(scene, (0, 0), 1)


def _moved(layer: Array, steps: int) -> Array:
    shift = np.column_stack([np.eye(2), np.multiply(_STEP, steps)])
    return cv2.warpAffine(layer, shift, SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
