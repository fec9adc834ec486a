"""Writing a photo that is left alone, without compressing it again."""

from pathlib import Path

from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.photos.stills import Still, format_of, rewritten_without_place
from streamcorrect.settings import Settings


def copy_photo(
    source: Path, still: Still, kind: str, settings: Settings, mark: str = ""
) -> tuple[bytes, list[str]] | None:
    """Return the file to write and what it lacks, as `encode_still` does, or None if the picture has to be encoded."""
    if settings.lut or settings.size or settings.compare or is_stream(source):
        return None
    content = source.read_bytes()
    if format_of(content) != kind:
        return None
    return rewritten_without_place(content, still, mark) if settings.strip_location else (content, [])
