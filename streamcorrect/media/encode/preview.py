"""A small copy of a clip that every browser plays."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av

from streamcorrect.media.decode.filters import Turner
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.encode.encoders import Encoding
from streamcorrect.media.encode.video_track import Target
from streamcorrect.media.encode.writer import writing
from streamcorrect.media.orientation import Orientation

_LONG_SIDE = 1280
# Frequent keyframes and no reordering make stepping from frame to frame quick and exact.
_OPTIONS = {"crf": "22", "preset": "superfast", "g": "15", "bf": "0"}


def write_preview(source: Path, path: Path, progress: Callable[[int, int | None], None]) -> list[float]:
    """Write upright 8-bit 4:2:0 H.264 with square pixels and its index first. Return each frame's time."""
    encoding, times = Encoding("mp4", "h264", "libx264", "yuv420p", _OPTIONS, for_browsers=True), []
    with open_clip(source) as clip:
        shown = (float(clip.size[0] * clip.pixel_aspect), clip.size[1])
        scale = min(1, _LONG_SIDE / max(shown))
        width, height = (max(2, round(side * scale / 2) * 2) for side in shown)
        scaler, turned, turn = av.video.reformatter.VideoReformatter(), Turner(), clip.orientation
        # Browsers differ on whether WebGL sees a stated rotation, so the pixels are turned instead.
        clip.orientation, clip.display_matrix = Orientation(), None
        with writing(path, clip, Target(encoding, turn.pair((width, height)), Fraction(1), clip.comment)) as writer:
            for frame in clip.frames():
                times.append(clip.origin_of(frame)[1])
                writer.write(turned(scaler.reformat(frame, width, height, interpolation="AREA"), turn))
                progress(len(times), clip.expected_frames)
    return times
