"""The result as a webcam, through pyvirtualcam."""

from collections.abc import Iterator
from itertools import chain

import av

from streamcorrect.errors import MediaError, needs_extra

with needs_extra("virtualcam", "--to virtualcam"):
    import pyvirtualcam


def show_as_camera(frames: Iterator[av.VideoFrame], fps: float) -> None:
    if (first := next(frames, None)) is None:
        return
    try:
        camera = pyvirtualcam.Camera(first.width, first.height, fps, fmt=pyvirtualcam.PixelFormat.RGB)
    except RuntimeError as error:
        raise MediaError(f"there is no virtual camera to write to: {' '.join(str(error).split())}") from error
    with camera as device:
        for frame in chain([first], frames):
            device.send(frame.to_ndarray(format="rgb24").copy(order="C"))
