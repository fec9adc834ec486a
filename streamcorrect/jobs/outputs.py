"""Where an output goes, and whether it may be written there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.media.encoders import CONTAINERS
from streamcorrect.media.stills import STILL_FORMATS

SUFFIX = "_corrected"


def output_name(source: Path, still: bool) -> str:
    """The source's name, with an ending that we can write."""
    known = source.suffix.lower() in (STILL_FORMATS if still else CONTAINERS)
    return source.name if known else source.stem + (".png" if still else ".mp4")


def beside(source: Path, still: bool) -> Path:
    name = Path(output_name(source, still))
    return source.with_name(f"{name.stem}{SUFFIX}{name.suffix}")


def check_outputs(inputs: list[Path], outputs: list[Path], overwrite: bool) -> None:
    """Refuse, before any work, what would lose a file or fail at the end."""
    for index, output in enumerate(outputs):
        if any(_same(output, source) for source in inputs):
            raise MediaError(f"{output} is an input, and inputs are never replaced")
        if any(_same(output, other) for other in outputs[:index]):
            raise MediaError(f"{output} is named for two outputs")
        if not output.parent.is_dir():
            raise MediaError(f"cannot write {output}: the folder {output.parent} does not exist")
        if output.exists() and not output.is_file():
            raise MediaError(f"cannot write {output}: it is not a plain file")
        if output.exists() and not overwrite:
            raise MediaError(f"{output} exists; pass --overwrite to replace it")


@contextmanager
def write_errors(output: Path) -> Iterator[None]:
    """A full disk, a read-only folder and the like, as one line."""
    try:
        yield
    except OSError as error:
        raise MediaError(f"cannot write {output}: {str(error.strerror or error).lower()}") from error


def _same(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
