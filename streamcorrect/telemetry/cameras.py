"""What any maker's video file says of its camera."""

from pathlib import Path

from streamcorrect.arrays import Size
from streamcorrect.lens.tags import CameraTags
from streamcorrect.telemetry.dji import dji_tags
from streamcorrect.telemetry.gopro import gopro_tags
from streamcorrect.telemetry.insta360 import insta360_tags


def camera_tags(path: Path, size: Size) -> CameraTags:
    """Read the tags of a GoPro, Insta360 or DJI file. Any other file's are empty."""
    if (tags := gopro_tags(path, size)).camera:
        return tags
    return insta360_tags(path, size) or dji_tags(path, size) or tags
