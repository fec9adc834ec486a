"""Opening a file as video, and only as video."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from streamcorrect.errors import MediaError
from streamcorrect.settings import LARGEST_SIDE

# Playlists, concat scripts and image patterns would make FFmpeg open other files or addresses.
_SELF_CONTAINED = "mov,matroska,avi,mpegts,mpeg,flv,mxf,asf,ogg,nut,dv,gif,ivf,h264,hevc,yuv4mpegpipe"
_INPUT_OPTIONS = {"format_whitelist": _SELF_CONTAINED, "protocol_whitelist": "file,pipe"}
DECODER_OPTIONS = {"max_pixels": str(LARGEST_SIDE**2 // 2)}
# Tags that are not UTF-8 pass through byte for byte. PyAV 19 always does so.
TAG_HANDLING: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}


def file_url(path: Path) -> str:
    """So that a name with a colon in it is not taken for a protocol."""
    return f"file:{os.fspath(path)}"


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its main video stream."""
    try:
        container = av.open(file_url(path), options=_INPUT_OPTIONS | DECODER_OPTIONS, **TAG_HANDLING)
    except (av.FFmpegError, EOFError) as error:
        raise MediaError(f"cannot read {path}: {_diagnosis(path)}") from error
    with container:
        streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams:
            raise MediaError(f"{path} has no video")
        if not (streams := [stream for stream in streams if stream.codec_context is not None]):
            raise MediaError(f"{path} uses a video codec that FFmpeg cannot decode")
        video = max(streams, key=lambda stream: stream.width * stream.height)
        if max(video.width, video.height) > LARGEST_SIDE:
            raise MediaError(f"{path} is {video.width}x{video.height}, and the limit is {LARGEST_SIDE} pixels a side")
        video.codec_context.options = dict(DECODER_OPTIONS)
        yield container, video


def _diagnosis(path: Path) -> str:
    try:
        with path.open("rb") as file:
            head = file.read(12)
    except OSError as error:
        return str(error.strerror).lower()
    if not head:
        return "the file is empty"
    if head[4:8] in (b"ftyp", b"mdat", b"wide"):
        return (
            "its index (the moov box) is missing or damaged, as when power is lost while recording or a copy is cut "
            "short; the camera or a tool such as untrunc may repair it"
        )
    return "it is not a video, JPEG or PNG file"
