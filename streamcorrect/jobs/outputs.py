"""Where an output goes, and whether it may be written there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.media.encode.encoders import CONTAINERS, FOR_EDITING, can_hold
from streamcorrect.media.photos.heif import has_gain_map
from streamcorrect.media.photos.stills import STILL_FORMATS

SUFFIX = "_corrected"


def output_name(source: Path, still: bool, codec: str | None) -> str:
    """Return the source's name, with its ending changed if that format cannot hold the output."""
    if still:
        kind = STILL_FORMATS.get(source.suffix.lower())
        if kind == "HEIC" and has_gain_map(source):
            return f"{source.stem}.jpg"
        return source.name if kind else f"{source.stem}.png"
    fits = source.suffix.lower() in CONTAINERS and can_hold(CONTAINERS[source.suffix.lower()], codec)
    return source.name if fits else source.stem + (".mov" if codec in FOR_EDITING else ".mp4")


def is_renamed_heic(source: Path, name: str) -> bool:
    return STILL_FORMATS.get(source.suffix.lower()) == "HEIC" and Path(name).suffix != source.suffix


def names_a_still(output: Path) -> bool:
    return output.suffix.lower() in STILL_FORMATS


def beside(source: Path, name: str) -> Path:
    return source.with_name(f"{Path(name).stem}{SUFFIX}{Path(name).suffix}")


def check_outputs(inputs: list[Path], outputs: list[Path], overwrite: bool) -> None:
    """Before any work is done, refuse outputs that would destroy a file or fail at the end."""
    seen = set()
    for output in outputs:
        if any(_same(output, source) for source in inputs):
            raise MediaError(f"{output} is an input, and inputs are never replaced")
        if (key := str(output.resolve()).casefold()) in seen:
            raise MediaError(f"{output} is named for two outputs")
        seen.add(key)
        if not output.parent.is_dir():
            raise MediaError(f"cannot write {output}: the folder {output.parent} does not exist")
        if output.exists() and not output.is_file():
            raise MediaError(f"cannot write {output}: it is not a plain file")
        if output.exists() and not overwrite:
            raise MediaError(f"{output} exists; pass --overwrite to replace it")


@contextmanager
def write_errors(output: Path) -> Iterator[None]:
    """Report a full disk, a read-only folder and the like as a one-line `MediaError`."""
    try:
        yield
    except OSError as error:
        raise MediaError(f"cannot write {output}: {str(error.strerror or error).lower()}") from error


def _same(first: Path, second: Path) -> bool:
    """Whether both paths are one existing file. A missing one cannot be lost, and may be a lens's name that is not even
    a valid path."""
    return first.exists() and second.exists() and first.samefile(second)
