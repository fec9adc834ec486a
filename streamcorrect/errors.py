"""The errors whose message is meant for the user."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

# OpenCV, ONNX Runtime, PyTorch, threads and the loader each report it in an error of their own.
_OUT_OF_MEMORY = re.compile(
    r"insufficient memory|bad_alloc|failed to allocate|out of memory|can't start new thread|failed to map segment",
    re.IGNORECASE,
)


class StreamcorrectError(Exception):
    """Something the user can put right; the message says what."""


class SettingsError(StreamcorrectError, ValueError):
    """A setting is unknown or out of range."""


class LensError(StreamcorrectError, ValueError):
    """The lens is unknown, or its description cannot be used."""


class MediaError(StreamcorrectError):
    """A file cannot be read or written."""


class UnsuitableError(MediaError):
    """An undamaged file of a kind that is not corrected, such as a raw photo or a 360° video."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise StreamcorrectError(
            f'{purpose} needs {error.name}: run pip install ".[{extra}]" in the streamcorrect checkout'
        ) from error


@contextmanager
def enough_memory(doing: str) -> Iterator[None]:
    """Turn running out of memory into a one-line error."""
    try:
        yield
    except StreamcorrectError:
        raise
    except Exception as error:
        no_memory = isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM
        if no_memory or _OUT_OF_MEMORY.search(str(error)):
            advice = "close other programs, or try fewer --jobs, a smaller --size or --people off"
            raise StreamcorrectError(f"ran out of memory while {doing}; {advice}") from error
        raise
