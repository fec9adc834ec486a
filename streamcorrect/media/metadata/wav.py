"""Copying a WAV file without its notes, where recorders and phones put the place."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from streamcorrect.media.metadata import riff
from streamcorrect.media.metadata.boxes import Box

_BROADCAST_LENGTH = 602  # of Broadcast WAV's chunk, without its free-text history
_BROADCAST_TIME = slice(320, 348)  # its date, time, timecode and version, by which editors synchronise the sound
_BLOCK = 1 << 20  # bytes


def can_strip(path: Path) -> bool:
    """Whether it is a plain, finished WAV file, in which the sound can be told from the notes."""
    with suppress(OSError), path.open("rb") as file:
        return _sound_chunk(file) is not None
    return False


def copy_without_place(source: Path, path: Path) -> None:
    with source.open("rb") as file, path.open("wb") as copy:
        sound = _sound_chunk(file)
        assert sound, "can_strip comes first"
        head = b"WAVE" + b"".join(map(_harmless_part, riff.chunks(file)))
        length = sound.end - sound.body
        total = len(head) + 8 + length + length % 2
        copy.write(b"RIFF" + total.to_bytes(4, "little") + head + b"data" + length.to_bytes(4, "little"))
        file.seek(sound.body)
        for start in range(0, length, _BLOCK):
            copy.write(file.read(min(_BLOCK, length - start)))
        copy.write(bytes(length % 2))


def _sound_chunk(file: BinaryIO) -> Box | None:
    head, size = file.read(12), file.seek(0, 2)
    sounds = [chunk for chunk in riff.chunks(file) if chunk.kind == b"data"]
    is_whole = len(sounds) == 1 and sounds[0].body < sounds[0].end <= size
    return sounds[0] if head[:4] + head[8:] == b"RIFFWAVE" and is_whole else None


def _harmless_part(chunk: Box) -> bytes:
    if chunk.kind == b"bext":
        kept = bytes(_BROADCAST_TIME.start) + chunk.read()[_BROADCAST_TIME]
        return riff.chunk(chunk.kind, kept.ljust(_BROADCAST_LENGTH, b"\0"))
    return riff.chunk(chunk.kind, chunk.read()) if chunk.kind in (b"fmt ", b"fact", b"cue ") else b""
