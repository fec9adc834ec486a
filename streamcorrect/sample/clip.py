"""The sample clip."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.atomic import atomic_path
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.media.encoders import REPEATABLE_X264
from streamcorrect.media.opening import file_url
from streamcorrect.sample.courtyard import Courtyard

CAMERA = "GoPro HERO10 Black wide"
SIZE = (960, 540)
_RATE = 30
_BT709 = 1


def sample_frames(indices: Iterable[int], size: Size = SIZE) -> Iterator[Array]:
    """A pan, with a person near the edge, as in a selfie."""
    courtyard = Courtyard(choose_lens(CAMERA, Footage(size)).lens)
    for index in indices:
        time = index / _RATE
        view = courtyard.view(yaw=24 * time - 22, pitch=6 + 3 * np.sin(2 * time))
        yield courtyard.with_person(view, 33 + 2 * np.sin(1.5 * time))[0]


def write_sample(path: Path, count: int = 60, size: Size = SIZE) -> None:
    """It carries no lens tags, so its lens has to be found from the pictures."""
    with atomic_path(path) as partial, av.open(file_url(partial), "w", format="mp4") as container:
        stream = container.add_stream("libx264", _RATE, {"crf": "17", "preset": "veryfast"} | REPEATABLE_X264)
        context = stream.codec_context
        context.width, context.height = size
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        for picture in sample_frames(range(count), size):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
