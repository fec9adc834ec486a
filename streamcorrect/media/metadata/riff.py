"""The chunks of which AVI, WebP and WAV files are made."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from streamcorrect.media.metadata.boxes import Box, makers_block

_MOST_CHUNKS = 100_000
_HEADER_LISTS = (b"hdrl", b"strl")
# FFmpeg reads these as pictures, sound and tags, or they only index and pad the file.
_PLAIN_AVI = b"avih strh strf strn indx vprp odml movi idx1 JUNK JUNQ INFO IDIT ISMP".split()


def chunks(file: BinaryIO) -> Iterator[Box]:
    """Yield the file's chunks. A list goes by its own name, except that an AVI's header lists are entered."""
    start = 12
    for _ in range(_MOST_CHUNKS):
        file.seek(start)
        if len(header := file.read(12)) < 8:
            return
        kind, length = struct.unpack_from("<4sI", header)
        if kind == b"RIFF" or not kind.decode("latin-1").isprintable():
            return
        if kind == b"LIST" and header[8:] in _HEADER_LISTS:
            start += 12
            continue
        yield Box(file, header[8:] if kind == b"LIST" else kind, start, start + 8, start + 8 + length)
        start += 8 + length + length % 2


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", kind, len(body)) + body + bytes(len(body) % 2)


def avi_extras(path: Path) -> set[str]:
    """Name the chunks that FFmpeg passes over."""
    with path.open("rb") as file:
        return {makers_block(each.kind) for each in chunks(file) if each.kind not in _PLAIN_AVI}
