"""Text files as editors save them."""

import io
import json
from pathlib import Path
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """UTF-8 or UTF-16, with or without a mark. A stray byte, as in an old comment, does not spoil the rest."""
    file = path.open("rb")
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")
