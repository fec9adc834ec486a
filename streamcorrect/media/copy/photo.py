"""Writing a photo that is left alone, without compressing it again."""

from functools import partial
from pathlib import Path

from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.photos import jpeg
from streamcorrect.media.photos.stills import Still, encode_still, format_of
from streamcorrect.settings import Settings

_REWRITERS = {"JPEG": jpeg.rewrite}


def copy_photo(
    source: Path, still: Still, kind: str, settings: Settings, mark: str = ""
) -> tuple[bytes, list[str]] | None:
    """Return the file to write and what it lacks, as `encode_still` does, or None if the picture has to be encoded."""
    if settings.lut or settings.size or settings.compare or is_stream(source):
        return None
    content = source.read_bytes()
    if format_of(content) != kind:
        return None
    if not settings.strip_location:
        return content, []
    if kind not in _REWRITERS:
        return None
    return encode_still(still, still, kind, mark, strip_location=True, write=partial(_REWRITERS[kind], content))
