"""A DJI file's camera and lens, from the first sample of its `djmd` track."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import av

from streamcorrect.arrays import Size
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import Fisheye
from streamcorrect.lens.tags import CameraTags
from streamcorrect.media.decode.opening import open_video
from streamcorrect.telemetry.message import Message

TRACK_NAMES = ("DJI meta", "CAM meta")
_MOST_PACKETS = 300  # of all tracks, before the first of that one


def dji_tags(path: Path, size: Size) -> CameraTags | None:
    with open_video(path) as (container, _), suppress(av.FFmpegError):
        tracks = [track for track in container.streams.data if track.metadata.get("handler_name") in TRACK_NAMES]
        for packet in islice(container.demux(), _MOST_PACKETS if tracks else 0):
            if packet.stream is tracks[0]:
                return tags_from_sample(bytes(packet), size)
    return None


def tags_from_sample(sample: bytes, size: Size) -> CameraTags | None:
    """Read the sample that describes the clip. Returns None for a trimmed file, which has lost it."""
    product = Message(sample)
    clip, video = product[1], product[2][3]
    schema, camera = clip[1].text(1), clip[1].text(10)
    if not camera:
        return None
    focal_field, stabilisation_field = (6, 7) if "wa530" in schema.lower() else (8, 9)
    if clip[stabilisation_field].integer(1):  # the coefficients describe the picture before RockSteady warps it
        return CameraTags(camera, stabilisation="eis-y")
    focal, coefficients = clip[focal_field].real(1), clip[3].reals(1)[:4]
    recorded = (video.integer(1) or size[0], video.integer(2) or size[1])
    lens = Lens(recorded, (focal, focal), frame_centre(recorded), Fisheye(coefficients))
    described = any(coefficients) and lens.is_sound()
    return CameraTags(camera, stabilisation="no-eis", lens=lens.fitted(size) if described else None)
