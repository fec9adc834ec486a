"""What a batch has to do: which files, in what order, and where each one's output goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.jobs.chapters import Chapters, recordings
from streamcorrect.jobs.joining import joined
from streamcorrect.jobs.listing import VIDEO_ENDINGS, Listing, list_folder, looks_still
from streamcorrect.jobs.outputs import SUFFIX, beside, output_name
from streamcorrect.jobs.sidecars import Sidecar, SidecarFinder, is_sidecar, namesakes
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.photos.stills import STILL_FORMATS
from streamcorrect.settings import Settings


@dataclass(frozen=True)
class Task:
    source: Path
    output: Path
    chapters: Chapters = Chapters()  # noqa: RUF009 (frozen)
    joined: tuple[Path, ...] = ()  # later files, which go into the same output
    sidecars: tuple[Sidecar, ...] = ()
    named: bool = False  # the user named this file, rather than its folder
    analysis: Path | None = None  # a file or folder that the user named


@dataclass(frozen=True)
class Batch:
    """Every input appears exactly once: in a task, as passed over, or as unreadable."""

    tasks: list[Task]
    passed_over: dict[Path, str]
    unreadable: dict[Path, str]


def plan_batch(inputs: Sequence[Path], folder: Path | None, settings: Settings) -> Batch:
    """List the batch's tasks. Their paths are absolute, so that any worker on the same storage can use them."""
    if any(map(is_stream, inputs)):
        raise SettingsError("a pipe cannot be one of several inputs")
    names_a_file = folder and folder.suffix.lower() in (*VIDEO_ENDINGS, *STILL_FORMATS)
    if folder and not folder.is_dir() and (folder.exists() or names_a_file):
        raise SettingsError(f"{folder} must be a folder, since there may be several outputs")
    inputs, folder = list(dict.fromkeys(map(_absolute, inputs))), folder and _absolute(folder)
    named, found = {path for path in inputs if not path.is_dir()}, Listing()
    wanted: dict[Path, Path] = {}
    for given in inputs:
        if given in named:
            name = output_name(given, looks_still(given), settings.codec)
            wanted.setdefault(given, folder / name if folder else beside(given, name))
            continue
        root = _output_root(given, folder, several=len(inputs) > 1)
        listing = list_folder(given, (folder or root).resolve())
        found.passed_over |= listing.passed_over
        found.unreadable |= listing.unreadable
        for path in listing.media:
            name = output_name(path, looks_still(path), settings.codec)
            wanted.setdefault(path, root / path.parent.relative_to(given) / name)
    if not wanted:
        raise MediaError(_nothing_to_do(inputs, found))
    tasks = _with_sidecars(_tasks(wanted, named, settings.join), {*found.passed_over, *namesakes(named)})
    sidecars = {path for task in tasks for sidecar in task.sidecars for path in sidecar.files}
    passed_over = {path: why for path, why in found.passed_over.items() if path not in sidecars and path not in wanted}
    return Batch([task for task in tasks if task.source not in sidecars], passed_over, found.unreadable)


def _output_root(given: Path, folder: Path | None, several: bool) -> Path:
    if not given.name and not folder:
        raise SettingsError(f"name an output folder for {given} with -o")
    root = (folder / given.name if several else folder) if folder else given.with_name(given.name + SUFFIX)
    if root.resolve() == given.resolve():
        raise SettingsError(f"{given} cannot be its own output folder")
    return root


def _nothing_to_do(inputs: list[Path], found: Listing) -> str:
    if found.unreadable:
        return next(iter(found.unreadable.values()))
    examples = [f"; passed over {path.name} ({why})" for path, why in found.passed_over.items()]
    more = f", and {len(examples) - 3} more" if examples[3:] else ""
    return f"there are no videos or photos in {', '.join(map(str, inputs))}{''.join(examples[:3])}{more}"


def _tasks(wanted: dict[Path, Path], named: set[Path], join: bool) -> list[Task]:
    taken = {_key(path) for path in wanted}
    if clash := next((output for output in wanted.values() if _key(output) in taken), None):
        raise MediaError(f"{clash} is an input, and inputs are never replaced")
    stills = dict.fromkeys(filter(looks_still, wanted))
    videos = [path for path in wanted if path not in stills]
    tasks = []
    for group in (joined(videos, named) if join else recordings(videos)) + [[path] for path in stills]:
        for index, source in enumerate(group[:1] if join else group):
            before, after = tuple(group[:index]), tuple(group[index + 1 :])
            later = after if join else ()
            tasks.append(Task(source, wanted[source], Chapters(before, after), later, named=source in named))
    outputs = _distinct_outputs(tasks, taken)
    return [replace(task, output=outputs[task.source]) for task in tasks]


def _distinct_outputs(tasks: list[Task], taken: set[str]) -> dict[Path, Path]:
    def is_named_last(task: Task) -> bool:
        """Whether the task chooses its name last. A rare format whose ending changes must not take the name of an
        ordinary clip or photo."""
        return task.source.suffix != task.output.suffix and task.source.suffix.lower() not in VIDEO_ENDINGS

    outputs = {}
    for task in sorted(tasks, key=is_named_last):
        first = task.output
        others = (first.with_stem(f"{first.stem}-{number}") for number in count(2))
        outputs[task.source] = first if _key(first) not in taken else next(p for p in others if _key(p) not in taken)
        taken.add(_key(outputs[task.source]))
    return outputs


def _with_sidecars(tasks: list[Task], candidates: set[Path]) -> list[Task]:
    finder, with_own = SidecarFinder(candidates), []
    for task in tasks:
        sidecars = () if is_sidecar(task.source) else finder.take([task.source, *task.joined])
        with_own.append(replace(task, sidecars=sidecars))
    return with_own


def _absolute(path: Path) -> Path:
    """Make a path absolute. A symbolic link keeps its own name, rather than its target's."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _key(path: Path) -> str:
    """Return a key for comparing paths. It ignores letter case, as cards and most laptops do."""
    return str(path.resolve()).casefold()
