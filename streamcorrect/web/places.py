"""Where a file of the page is, and where its edits and renders go."""

import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.jobs.clip_settings import ENDING
from streamcorrect.jobs.listing import list_folder
from streamcorrect.jobs.outputs import SUFFIX
from streamcorrect.jobs.state import STATE_FOLDER


@dataclass(frozen=True)
class Place:
    """A file that `is_local` belongs to whoever started the demo. Any other is our own copy of an upload."""

    name: str
    source: Path
    outputs: Path
    settings_file: Path
    is_local: bool

    @property
    def state(self) -> Path:
        """The hidden folder for analyses and unfinished renders."""
        return self.outputs / STATE_FOLDER


def uploaded(upload: Path, root: Path) -> Place:
    """Copy a file into a folder of its own."""
    folder = Path(tempfile.mkdtemp(dir=root))
    source, outputs = folder / "in" / upload.name, folder / "out"
    source.parent.mkdir()
    shutil.copyfile(upload, source)
    return Place(upload.name, source, outputs, outputs / (source.stem + ENDING), is_local=False)


def local_places(given: Path, output: Path | None) -> tuple[list[Place], Path]:
    """Return a clip, or the clips and photos in a folder, and the output folder, which is by default `correct`'s."""
    given = Path(os.path.abspath(given))  # noqa: PTH100 (a link keeps its own name and sidecars)
    if not given.is_dir() and not given.is_file():
        raise MediaError(f"{given} is no file or folder")
    root = given if given.is_dir() else given.parent
    output = (output or (given.with_name(given.name + SUFFIX) if given.is_dir() else root)).resolve()
    if output.exists() and not output.is_dir():
        raise MediaError(f"{output} is not a folder")
    sources = [given]
    if given.is_dir():
        sources = [path for path in list_folder(given, output).media if path.resolve().is_relative_to(given.resolve())]
    if not sources:
        raise MediaError(f"there are no videos or photos in {given}")
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise MediaError(f"cannot write in {output}: {error.strerror}; pass another folder with -o") from error
    stems = Counter(source.with_suffix("") for source in sources)

    def place(source: Path) -> Place:
        outputs = output / source.parent.relative_to(root)
        by_name = outputs / (source.name + ENDING)
        is_by_name = by_name.exists() or stems[source.with_suffix("")] > 1
        settings_file = by_name if is_by_name else outputs / (source.stem + ENDING)
        return Place(source.relative_to(root).as_posix(), source, outputs, settings_file, is_local=True)

    return [place(source) for source in sources], output
