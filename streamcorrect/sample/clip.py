"""The sample clips."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Size
from streamcorrect.atomic import atomic_path
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.media.decode.opening import file_url
from streamcorrect.media.encode.encoders import repeatable_x264
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.sample.shaky import RATE, tremor

CAMERA = "GoPro HERO10 Black wide"
SIZE = (960, 540)
HANDHELD_FRAMES = 60
_TILT = 4  # degrees off level
_SHAKE = 0.8  # share of a hand's usual tremor
_BT709 = 1


def sample_frames(indices: Iterable[int], size: Size = SIZE) -> Iterator[Array]:
    """Yield frames of a pan, with a person near the edge as in a selfie."""
    courtyard = Courtyard(choose_lens(CAMERA, Footage(size)).lens)
    for index in indices:
        time = index / RATE
        view = courtyard.view(yaw=24 * time - 22, pitch=6 + 3 * np.sin(2 * time))
        yield courtyard.with_person(view, 33 + 2 * np.sin(1.5 * time))[0]


def handheld_frames(size: Size = SIZE) -> Iterator[Array]:
    """Yield frames from a shaking, tilted camera. The person sways once to and fro, so that the clip can loop."""
    courtyard = Courtyard(choose_lens(CAMERA, Footage(size)).lens)
    for index in range(HANDHELD_FRAMES):
        sway = np.sin(2 * np.pi * index / HANDHELD_FRAMES)
        angles = _SHAKE * tremor(np.array(index / RATE)) + (_TILT, 0, 0)
        jolted = courtyard.jolted(Rotation.from_euler("zxy", angles, degrees=True))
        yield jolted.with_person(jolted.view(yaw=-8, pitch=6), 27 + 2 * sway)[0]


def write_sample(path: Path, count: int = 60, size: Size = SIZE) -> None:
    _write(path, sample_frames(range(count), size), size)


def write_handheld(path: Path, size: Size = SIZE) -> None:
    _write(path, handheld_frames(size), size)


def _write(path: Path, pictures: Iterable[Array], size: Size) -> None:
    """Encode the clip with no lens tags, so that its lens has to be found from the pictures."""
    with atomic_path(path) as partial, av.open(file_url(partial), "w", format="mp4") as container:
        stream = container.add_stream("libx264", RATE, {"crf": "17", "preset": "veryfast"} | repeatable_x264(size[0]))
        context = stream.codec_context
        context.width, context.height = size
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
