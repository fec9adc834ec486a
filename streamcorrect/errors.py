"""The errors whose message is meant for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class StreamcorrectError(Exception):
    """Something the user can put right; the message says what."""


class SettingsError(StreamcorrectError, ValueError):
    """A setting is unknown or out of range."""


class LensError(StreamcorrectError, ValueError):
    """The lens is unknown, or its description cannot be used."""


class MediaError(StreamcorrectError):
    """A file cannot be read or written."""


class UnsuitableError(MediaError):
    """A sound file of a kind that is not corrected, such as a raw photo or a 360° video."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise StreamcorrectError(
            f'{purpose} needs {error.name}: run pip install ".[{extra}]" in the streamcorrect checkout'
        ) from error
