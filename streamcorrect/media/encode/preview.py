"""A copy of a clip that every browser plays."""

from collections.abc import Callable
from pathlib import Path

import av

from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.encode.encoders import Encoding
from streamcorrect.media.encode.writer import Target, writing

_LONG_SIDE = 1280


def write_preview(source: Path, path: Path, progress: Callable[[int, int | None], None]) -> None:
    """Write a copy that browsers play: 8-bit 4:2:0 H.264, with its index first."""
    options = {"crf": "22", "preset": "veryfast"}
    encoding = Encoding("mp4", "h264", "libx264", "yuv420p", options, for_browsers=True)
    with open_clip(source) as clip:
        scale = min(1, _LONG_SIDE / max(clip.size))
        width, height = (max(2, round(side * scale / 2) * 2) for side in clip.size)
        scaler = av.video.reformatter.VideoReformatter()
        with writing(path, clip, Target(encoding, (width, height), clip.pixel_aspect, clip.comment)) as writer:
            for count, frame in enumerate(clip.frames(), 1):
                writer.write(scaler.reformat(frame, width, height, interpolation="AREA"))
                progress(count, clip.expected_frames)
