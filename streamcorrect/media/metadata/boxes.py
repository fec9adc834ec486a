"""The nested boxes of which MP4, QuickTime and HEIF files are made."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

_MOST_BOXES = 100_000
_LARGEST_READ = 1 << 28  # bytes


@dataclass(frozen=True)
class Box:
    file: BinaryIO
    kind: bytes
    start: int
    body: int
    end: int

    @classmethod
    def whole(cls, file: BinaryIO) -> "Box":
        return cls(file, b"", 0, 0, file.seek(0, 2))

    def read(self, most: int = _LARGEST_READ) -> bytes:
        self.file.seek(self.body)
        return self.file.read(min(self.end - self.body, most))

    def after(self, length: int) -> "Box":
        """The same box without the first bytes of its body, for one whose children follow some fields."""
        return Box(self.file, b"", self.start, self.body + length, self.end)

    def children(self) -> Iterator["Box"]:
        """Yield the boxes inside this one, stopping quietly at the first that does not fit."""
        start = self.body
        if self.kind == b"meta" and self.read(4) == bytes(4):  # ISO's has a version; QuickTime's has none
            start += 4
        for _ in range(_MOST_BOXES):
            self.file.seek(start)
            header = self.file.read(16)
            if min(self.end - start, len(header)) < 8:
                return
            (size, kind), body = struct.unpack_from(">I4s", header), start + 8
            if size == 1:
                size, body = int.from_bytes(header[8:]), start + 16
            end = start + size if size else self.end
            if not body <= end <= self.end:
                return
            yield Box(self.file, kind, start, body, end)
            start = end

    def find(self, *path: bytes) -> Iterator["Box"]:
        """Yield every box at the end of this path of kinds."""
        for child in self.children():
            if child.kind == path[0]:
                yield from child.find(*path[1:]) if path[1:] else [child]


def makers_block(name: bytes | str) -> str:
    """Name, for the user, a part of a file that we do not understand."""
    return f"a block of the maker's own data ({(name if isinstance(name, str) else name.decode('latin-1')).strip()})"


def box(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(body), kind) + body
