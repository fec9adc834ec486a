"""Writing a clip whose picture is left alone, without encoding it again."""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import av

from streamcorrect.atomic import atomic_path, copy_times
from streamcorrect.errors import MediaError
from streamcorrect.media.copy.remux import CannotCopyError, Remuxer
from streamcorrect.media.decode.opening import PIPE, is_stream
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.encode.encoders import container_for
from streamcorrect.media.encode.muxer import Destination, FailedCheckError, muxing
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

Progress = Callable[[int, int | None], None]

_READ_AS = {"mp4": "mov", "webm": "matroska"}  # FFmpeg's names, where its reader's differs from its writer's
_LARGEST_READ = 1 << 24  # bytes


@dataclass(frozen=True)
class Copied:
    frames: int
    notes: list[str]
    dropped: list[str]


def copy_video(
    source: Path,
    output: Path,
    settings: Settings,
    *,
    later: Sequence[Path] = (),
    comment: str = "",
    tags: dict[str, str] | None = None,
    progress: Progress | None = None,
) -> Copied | None:
    """Copy the file's bytes or, if anything around the picture must change, its video packets.

    `later` files are joined to it. `comment` and `tags` go only into a remuxed file. Returns None, with nothing
    written, if the picture has to be encoded."""
    if _asks_for_encoding(settings) or output == PIPE or any(map(is_stream, (source, *later))):
        return None
    container = container_for(output)
    with open_clip(source, threads=1) as clip:
        same_format = output.suffix.lower() == source.suffix.lower() and _READ_AS.get(container, container) == clip.kind
        if same_format and not later and not settings.strip_location:
            return _copy_bytes(clip, output, settings.overwrite, progress)
        destination = Destination(
            output, container, comment, settings.strip_location, settings.overwrite, tags or {}, is_left_alone=True
        )
        try:
            return _remux(clip, later, destination, progress)
        except MediaError as error:
            if not isinstance(error, CannotCopyError | FailedCheckError) and not _muxer_refused(error):
                raise
            log.info("Encoding %s, since its packets cannot be copied: %s", source, error)
            return None


def _asks_for_encoding(settings: Settings) -> bool:
    trim = (settings.start, settings.end)
    quality = (settings.codec, settings.crf is not None, settings.bitrate, settings.preset)
    picture = (settings.lut, settings.fps, settings.size, settings.compare)
    return any(trim + quality + picture)


def _muxer_refused(error: MediaError) -> bool:
    return isinstance(error.__cause__, av.FFmpegError) and not isinstance(error.__cause__, OSError)


def _copy_bytes(clip: Clip, output: Path, overwrite: bool, progress: Progress | None) -> Copied:
    """The packets are read too, to count them and find damage. The copy keeps pace, so a card is read only once."""
    with atomic_path(output, overwrite) as partial:
        with clip.path.open("rb") as original, partial.open("wb") as copy:
            for packet in _counted_packets(clip, _expected_packets(clip), progress):
                clip.packets.clear()
                copy.write(original.read(min(max((packet.pos or 0) - original.tell(), 0), _LARGEST_READ)))
            shutil.copyfileobj(original, copy)
        copy_times(clip.path, partial)
    return Copied(clip.passthrough.frames, clip.demuxer.damage.notes_on_copy(), [])


def _remux(clip: Clip, later: Sequence[Path], destination: Destination, progress: Progress | None) -> Copied:
    expected = None if later else _expected_packets(clip)
    with muxing(clip, destination) as muxer, closing(clip.parts(later)) as parts:
        remuxer = Remuxer(muxer, clip, destination)
        for part in parts:
            remuxer.write(part, _counted_packets(part, expected, progress))
            part.notes += part.demuxer.damage.notes_on_copy() + part.demuxer.timeline.notes()
        remuxer.finish()
    return Copied(clip.passthrough.frames, muxer.notes + remuxer.notes + clip.notes, muxer.dropped)


def _expected_packets(clip: Clip) -> int | None:
    return clip.expected_frames and round(clip.expected_frames * clip.demuxer.rate / clip.rate)


def _counted_packets(clip: Clip, expected: int | None, progress: Progress | None) -> Iterator[Packet]:
    for packet in clip.video_packets():
        clip.passthrough.frames += not packet.is_discard
        clip.demuxer.damage.note_copied(packet)
        yield packet
        if progress:
            progress(clip.passthrough.frames, expected)
