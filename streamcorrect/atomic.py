"""Files that appear under their name only when complete."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden file beside `path` to write to: renamed if the block ends well, and removed if not."""
    partial = path.with_name(f".streamcorrect-{secrets.token_hex(6)}.partial")
    try:
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could keep the name and lose the content
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
