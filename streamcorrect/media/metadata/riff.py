"""The chunks of which AVI and WebP files are made."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from streamcorrect.media.metadata.boxes import makers_block

_MOST_CHUNKS = 100_000
_HEADER_LISTS = (b"hdrl", b"strl")
# FFmpeg reads these as pictures, sound and tags, or they only index and pad the file.
_PLAIN_AVI = b"avih strh strf strn indx vprp odml movi idx1 JUNK JUNQ INFO IDIT ISMP".split()


def chunk_kinds(file: BinaryIO) -> Iterator[bytes]:
    """A list goes by its own name, but for an AVI's headers, which are entered."""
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
        yield header[8:] if kind == b"LIST" else kind
        start += 8 + length + length % 2


def avi_extras(path: Path) -> set[str]:
    """In words, what it holds that FFmpeg passes over."""
    with path.open("rb") as file:
        return {makers_block(kind) for kind in chunk_kinds(file) if kind not in _PLAIN_AVI}
