"""What a batch has to do: which files, in what order, and where each one's output goes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.jobs.chapters import Chapters, recordings
from streamcorrect.jobs.outputs import SUFFIX, beside, output_name
from streamcorrect.jobs.state import is_our_output
from streamcorrect.media.encoders import CONTAINERS
from streamcorrect.media.opening import is_stream
from streamcorrect.media.stills import STILL_FORMATS
from streamcorrect.settings import Settings

_MEDIA = {*CONTAINERS, *STILL_FORMATS, ".mpg", ".mpeg", ".mxf", ".wmv", ".flv", ".3gp"}
_PROXY_PREFIXES = ("LRV_", "PRO_LRV_")  # Insta360's; other makers' proxies and thumbnails have endings of their own
_PROXY_FOLDERS = {"THMBNL", "THM", "SUB", "MISC"}


@dataclass(frozen=True)
class Task:
    source: Path
    output: Path
    chapters: Chapters = Chapters()  # noqa: RUF009 (frozen)


def plan_tasks(inputs: Sequence[Path], folder: Path | None, settings: Settings) -> list[Task]:
    """Paths are absolute, so that any worker on the same storage can use them."""
    if any(map(is_stream, inputs)):
        raise SettingsError("a pipe cannot be one of several inputs")
    if folder and (
        (folder.exists() and not folder.is_dir()) or (not folder.exists() and folder.suffix.lower() in _MEDIA)
    ):
        raise SettingsError(f"{folder} must be a folder, since there may be several outputs")
    inputs, folder = list(dict.fromkeys(map(_absolute, inputs))), folder and _absolute(folder)
    wanted: dict[Path, Path] = {}
    for given in inputs:
        if not given.is_dir():
            name = output_name(given, _looks_still(given), settings.codec)
            wanted.setdefault(given, folder / name if folder else beside(given, name))
            continue
        if not given.name and not folder:
            raise SettingsError(f"name an output folder for {given} with -o")
        root = (folder / given.name if len(inputs) > 1 else folder) if folder else given.with_name(given.name + SUFFIX)
        if root.resolve() == given.resolve():
            raise SettingsError(f"{given} cannot be its own output folder")
        for path in _media_under(given, skipped=(folder or root).resolve()):
            name = output_name(path, _looks_still(path), settings.codec)
            wanted.setdefault(path, root / path.parent.relative_to(given) / name)
    if not wanted:
        raise MediaError(f"there are no videos or photos in {', '.join(map(str, inputs))}")
    return _tasks(wanted, settings.join)


def _tasks(wanted: dict[Path, Path], join: bool) -> list[Task]:
    taken = {_key(path) for path in wanted}
    if clash := next((output for output in wanted.values() if _key(output) in taken), None):
        raise MediaError(f"{clash} is an input, and inputs are never replaced")
    groups = recordings(path for path in wanted if not _looks_still(path)) + [[p] for p in wanted if _looks_still(p)]
    tasks = []
    for group in groups:
        for index, source in enumerate(group[:1] if join else group):
            first = wanted[source]
            others = (first.with_stem(f"{first.stem}-{number}") for number in count(2))
            output = first if _key(first) not in taken else next(path for path in others if _key(path) not in taken)
            taken.add(_key(output))
            tasks.append(Task(source, output, Chapters(tuple(group[:index]), tuple(group[index + 1 :]))))
    return tasks


def _media_under(root: Path, skipped: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise MediaError(f"cannot read {error.filename}: {str(error.strerror).lower()}")

    for parent, folders, names in os.walk(root, onerror=refuse):
        kept = (name for name in folders if not name.startswith((".", "$")) and name != "System Volume Information")
        on_card = any(part.upper() in ("DCIM", "M4ROOT") for part in (Path(parent).name, *folders))
        folders[:] = sorted(
            name
            for name in kept
            if Path(parent, name).resolve() != skipped and not (on_card and name.upper() in _PROXY_FOLDERS)
        )
        for name in sorted(names):
            path = Path(parent, name)
            proxy = name.upper().startswith((".", *_PROXY_PREFIXES))
            if path.suffix.lower() in _MEDIA and not proxy and not path.is_fifo() and not is_our_output(path):
                yield path


def _looks_still(path: Path) -> bool:
    return path.suffix.lower() in STILL_FORMATS


def _absolute(path: Path) -> Path:
    """A link keeps its own name."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _key(path: Path) -> str:
    """Cards and most laptops ignore letter case."""
    return str(path.resolve()).casefold()
