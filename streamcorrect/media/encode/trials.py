"""Trying a hardware decoder against the software one, and what that shares with the trial of an encoder."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from av.codec.hwaccel import HWAccel

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError
from streamcorrect.media.chroma import chroma_siting
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.metadata import sei
from streamcorrect.media.picture import from_frame, is_full_range, is_planar, to_planar

_FRAMES = 6


def decodes_alike(path: Path, device: HWAccel) -> bool:
    """Whether the device decodes the file's first frames, with every sample and tag as the software gives them."""
    try:
        for theirs, ours in zip(_first_frames(path, device), _first_frames(path, None), strict=True):
            if is_planar(theirs.format):  # a device interleaves the chroma, so this came from the software
                return False
            if ours.interlaced_frame:  # the deinterlacer takes only planar frames
                return False
            if tags_of(theirs) != tags_of(ours) or theirs.pts != ours.pts or errors_between(theirs, ours).any():
                return False
            if not set(sei.side_data_of(theirs)) >= {*filter(_is_carried, sei.side_data_of(ours))}:
                return False
    except (av.FFmpegError, MediaError, ValueError):
        return False
    return True


def _is_carried(entry: tuple[str, bytes]) -> bool:
    return entry[0] in ("DISPLAYMATRIX", "A53_CC", "SEI_UNREGISTERED")


def _first_frames(path: Path, device: HWAccel | None) -> Iterator[av.VideoFrame]:
    with open_video(path, device) as (container, video):
        yield from islice(container.decode(video), _FRAMES)


def tags_of(frame: av.VideoFrame) -> dict[str, object]:
    layout = frame.format
    return {
        "size": (frame.width, frame.height),
        "depth": (layout.components[0].bits, layout.chroma_width(64), layout.chroma_height(64)),
        "range": is_full_range(frame),
        "colour tags": (frame.colorspace, frame.color_primaries, frame.color_trc),
        "chroma siting": chroma_siting(frame),
    }


def errors_between(first: av.VideoFrame, second: av.VideoFrame) -> Array:
    """Return each plane's mean squared error."""
    pairs = zip(from_frame(to_planar(first)).planes, from_frame(to_planar(second)).planes, strict=True)
    return np.array([cv2.norm(a.samples, b.samples, cv2.NORM_L2SQR) / a.samples.size for a, b in pairs])
