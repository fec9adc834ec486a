"""Opening a file as video, and only as video."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition

from streamcorrect.errors import MediaError
from streamcorrect.settings import LARGEST_SIDE, MOST_PIXELS, SIZE_LIMIT

PIPE = Path("-")
PIPE_ADVICE = "a pipe takes Matroska, MPEG-TS, NUT or Y4M, but not an ordinary MP4"
# Playlists, concat scripts and image patterns would make FFmpeg open other files or addresses.
_SELF_CONTAINED = "mov,matroska,avi,mpegts,mpeg,flv,mxf,asf,ogg,nut,dv,gif,ivf,h264,hevc,yuv4mpegpipe"
_INPUT_OPTIONS = {"format_whitelist": _SELF_CONTAINED, "protocol_whitelist": "file,pipe"}
DECODER_OPTIONS = {"max_pixels": str(MOST_PIXELS)}
# Tags that are not UTF-8 pass through byte for byte. PyAV 19 always does so.
TAG_HANDLING: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}


def file_url(path: Path) -> str:
    """So that a name with a colon in it is not taken for a protocol."""
    return f"file:{os.fspath(path)}"


@contextmanager
def open_video(path: Path, hardware: HWAccel | None = None) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its main video stream."""
    try:
        address = "pipe:0" if path == PIPE else file_url(path)
        container = av.open(address, options=_INPUT_OPTIONS | DECODER_OPTIONS, hwaccel=hardware, **TAG_HANDLING)
    except (av.FFmpegError, EOFError) as error:
        raise MediaError(f"cannot read {path}: {_diagnosis(path)}") from error
    with container:
        yield container, main_video(container, str(path))


def main_video(container: InputContainer, name: str) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise MediaError(f"{name} has no video")
    if not (streams := [stream for stream in streams if stream.codec_context is not None]):
        raise MediaError(f"{name} uses a video codec that FFmpeg cannot decode")
    video = max(streams, key=lambda stream: stream.codec_context.width * stream.codec_context.height)
    decoder = video.codec_context
    if max(decoder.width, decoder.height) > LARGEST_SIDE or decoder.width * decoder.height > MOST_PIXELS:
        raise MediaError(f"{name} is {decoder.width}x{decoder.height}, and {SIZE_LIMIT}")
    decoder.options = dict(DECODER_OPTIONS)
    return video


def is_stream(path: Path) -> bool:
    """Whether it can be read only once."""
    return path == PIPE or path.is_fifo()


def _diagnosis(path: Path) -> str:
    if is_stream(path):
        return f"no video came through it; {PIPE_ADVICE}"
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
