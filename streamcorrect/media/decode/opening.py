"""Opening a file as video, and only as video."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.container import Container, InputContainer
from av.stream import Disposition

from streamcorrect.cuda.driver import CudaError
from streamcorrect.errors import MediaError
from streamcorrect.media.decode.nvdec import context_for
from streamcorrect.settings.geometry import LARGEST_SIDE, MOST_PIXELS, SIZE_LIMIT

PIPE = Path("-")
PIPE_ADVICE = "a pipe takes Matroska, MPEG-TS, NUT or Y4M, but not an ordinary MP4"
# Playlists, concat scripts and image patterns would make FFmpeg open other files or addresses.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,mxf,asf,ogg,nut,dv,gif,ivf,yuv4mpegpipe,dhav,ifv,wtv,rm"
BARE_STREAMS = ("h264", "hevc", "m4v", "mpegvideo", "obu", "mjpeg")  # frames with no times
MOTION_JPEG = (".mjpeg", ".mjpg")  # by its content, such a file is a photo
_INPUT_OPTIONS = {
    "format_whitelist": ",".join([_CONTAINERS, *BARE_STREAMS]),
    "protocol_whitelist": "file,pipe",
    "merge_pmt_versions": "1",  # pieces of MPEG-TS laid end to end may number their tracks differently
}
_LARGEST_INDEX = 1 << 29  # bytes
_NOT_MOVING = Disposition.still_image | Disposition.timed_thumbnails
DECODER_OPTIONS = {"max_pixels": str(MOST_PIXELS)}
# Tags that are not UTF-8 pass through byte for byte. PyAV 19 always does so.
TAG_HANDLING: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}


class HardwareError(MediaError):
    """A hardware codec failed part of the way through. The software may yet do the job."""

    def __init__(self, part: str, reason: object) -> None:
        super().__init__(f"the hardware {part} failed ({str(reason).lower()})")
        self.part, self._reason = part, str(reason)  # "encoder" or "decoder"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.part, self._reason)


def file_url(path: Path) -> str:
    """Prefix the path, so that FFmpeg does not take a name with a colon in it for a protocol."""
    return f"file:{os.fspath(path)}"


@contextmanager
def open_video(path: Path, hardware: HWAccel | None = None) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open the file, and choose its main video stream."""
    try:
        address = "pipe:0" if path == PIPE else file_url(path)
        kind = "mjpeg" if path.suffix.lower() in MOTION_JPEG else None
        options = _INPUT_OPTIONS | DECODER_OPTIONS
        with context_for(hardware):
            container = av.open(address, "r", kind, options, hwaccel=hardware, **TAG_HANDLING)
    except MemoryError as error:
        raise damaged_or_out_of_memory(path, error) from error
    except (av.FFmpegError, EOFError, CudaError) as error:
        if hardware:  # only the software can tell a damaged file from a failing device
            raise HardwareError("decoder", getattr(error, "strerror", error)) from error
        raise MediaError(f"cannot read {path}: {_diagnosis(path)}") from error
    with container:
        yield container, main_video(container, str(path))


def damaged_or_out_of_memory(path: Path, error: MemoryError) -> Exception:
    """FFmpeg also reports a lack of memory when a damaged count asks it for gigabytes. If there is room for any real
    file's index, the file is at fault."""
    try:
        np.empty(_LARGEST_INDEX, np.uint8)
    except MemoryError:
        return MemoryError(str(error))
    return MediaError(f"cannot read {path}: it is damaged; a count or a size in it is impossibly large")


def main_video(container: InputContainer, name: str) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise MediaError(f"{name} has no video")
    if not (streams := [stream for stream in streams if stream.codec_context is not None]):
        raise MediaError(f"{name} uses a video codec that FFmpeg cannot decode")
    longest = max(_seconds(stream) or 0 for stream in streams)
    video = max(streams, key=lambda stream: (_moves(stream, longest), _area(stream)))
    decoder = video.codec_context
    if max(decoder.width, decoder.height) > LARGEST_SIDE or decoder.width * decoder.height > MOST_PIXELS:
        raise MediaError(f"{name} is {decoder.width}x{decoder.height}, and {SIZE_LIMIT}")
    decoder.options = dict(DECODER_OPTIONS)
    return video


def stated_frames(container: InputContainer, video: av.VideoStream) -> float:
    """How many frames the file's length and mean rate make, or 0 if it lacks either."""
    return (container.duration or 0) / av.time_base * float(video.average_rate or 0)


def _area(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _moves(stream: av.VideoStream, longest: float) -> bool:
    """Whether the track is a moving picture. A poster or a row of thumbnails may be larger than the clip."""
    seconds = _seconds(stream)
    brief = stream.frames == 1 or (seconds is not None and seconds < longest / 2)
    return not brief and not stream.disposition & _NOT_MOVING


def _seconds(stream: av.VideoStream) -> float | None:
    if stated := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):  # Matroska's
        return 3600 * int(stated[1]) + 60 * int(stated[2]) + float(stated[3])
    return float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None


def kind_of(container: Container) -> str:
    """FFmpeg's first name for the container's format. When read, an MP4 is "mov" and a WebM is "matroska"."""
    return container.format.name.partition(",")[0]


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe, which can be read only once."""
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
    return "it is not a video or a photo"
