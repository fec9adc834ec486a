"""Reads text files in the encodings that editors save."""

import io
import json
from pathlib import Path
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """Open UTF-8 or UTF-16, with or without a byte order mark. A stray byte, as in an old comment, is replaced."""
    file = path.open("rb")
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")
