"""Any clip's or photo's picture as a page shows it: upright, in RGB, and no larger than a screen."""

from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import av
import cv2

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.photos.stills import is_still, read_still
from streamcorrect.media.picture import from_array, from_frame
from streamcorrect.warp.thumbnail import as_shown

_LONG_SIDE = 1280
_QUALITY = 88


def upright_frame(path: Path, time: float = 0) -> Array:
    if is_still(path):
        still = read_still(path)
        return as_shown(from_array(still.pixels), still.orientation, 1, _LONG_SIDE)
    try:
        with open_clip(path, start=time) as clip:
            return as_shown(from_frame(clip.first, clip.siting), clip.orientation, float(clip.pixel_aspect), _LONG_SIDE)
    except MediaError:
        if not time:
            raise
        return upright_frame(path, max(time / 2, time - 1) if time > 0.1 else 0)  # it ends before its stated length


def last_time(path: Path) -> float:
    """Return a time near the end of a clip, at which it should have a frame."""
    with open_clip(path) as clip:
        if clip.duration:
            return max(clip.duration - float(2 / clip.rate), 0)
    # A browser's recording does not state its length.
    times: list[float] = []
    with open_video(path) as (container, video), suppress(av.FFmpegError):
        times.extend(
            float(packet.pts * packet.time_base) for packet in container.demux(video) if packet.pts is not None
        )
    return max(times[:-1], default=0) - min(times[:-1], default=0)


def as_jpeg(rgb: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


def as_address(rgb: Array) -> str:
    """Return a data URL, which leaves no file behind."""
    return "data:image/jpeg;base64," + b64encode(as_jpeg(rgb)).decode()
