"""Files that appear under their name only when complete."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

_unfinished: set[Path] = set()


@contextmanager
def atomic_path(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden file beside `path` to write to. It is renamed to `path` if the block succeeds, and is removed
    otherwise."""
    partial = path.with_name(f".streamcorrect-{secrets.token_hex(6)}.partial")
    try:
        _unfinished.add(partial)
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())  # otherwise a power cut could keep the name and lose the content
        rename(partial, path, overwrite)
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def remove_unfinished() -> None:
    """Remove every partial file, for a process that must exit without unwinding."""
    for partial in list(_unfinished):
        with suppress(OSError):  # Windows cannot remove a file that is open
            partial.unlink()


def rename(finished: Path, path: Path, overwrite: bool) -> None:
    """Move a finished file to `path`. Without `overwrite`, checking that the name is free and taking it are atomic."""
    try:
        if overwrite:
            finished.replace(path)
        else:
            _rename_if_free(finished, path)
    except FileExistsError:
        reason = "another file of that name has appeared, and is kept; pass --overwrite to replace it"
        raise FileExistsError(errno.EEXIST, reason) from None


def _rename_if_free(finished: Path, path: Path) -> None:
    try:
        os.link(finished, path)
    except OSError:  # the name is taken, or the disk has no hard links, as on a card
        path.touch(exist_ok=False)
        finished.replace(path)
    else:
        finished.unlink()


def copy_times(source: Path, path: Path) -> None:
    """Give `path` the times of `source`, since photo libraries sort files that hold no date by modification time."""
    times = source.stat()
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def numbered(path: Path) -> Iterator[Path]:
    """Yield `path`, and then NAME-2, NAME-3 and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))
