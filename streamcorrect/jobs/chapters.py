"""Finds the chapters of a recording that the camera split into files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_NAMES = (
    r"(?P<series>G[XH])(?P<chapter>\d\d)(?P<clip>\d{4})",
    r"(?P<series>G)(?:OPR|P(?P<chapter>\d\d))(?P<clip>\d{4})",
    r"(?P<series>DJI)_(?P<clip>\d{4})(?:_(?P<chapter>\d{3}))?",
)


def recordings(videos: Iterable[Path]) -> list[list[Path]]:
    """Group the files into recordings, each with its chapters in order. A missing chapter ends a recording."""
    numbered: dict[object, list[tuple[int, Path]]] = {}
    for path in videos:
        found = _numbering(path)
        key = (path.parent, path.suffix.lower(), found["series"], found["clip"]) if found else path
        numbered.setdefault(key, []).append((int(found["chapter"] or 0) if found else 0, path))
    groups: list[list[Path]] = []
    for chapters in numbered.values():
        last = -2
        for number, path in sorted(chapters):
            if number != last + 1:
                groups.append([])
            groups[-1].append(path)
            last = number
    return groups


@dataclass(frozen=True)
class Chapters:
    """The chapters before and after a file in its recording. Any of them may be broken, and is then skipped."""

    before: tuple[Path, ...] = ()
    after: tuple[Path, ...] = ()


def chapters_of(path: Path) -> Chapters:
    """Find the other chapters of this file's recording, in the same folder."""
    if not (found := _numbering(path)) or not path.is_file():
        return Chapters()
    alike = path.parent.glob(f"*{found['clip']}*")  # a card's folder has up to a thousand files
    group = next(group for group in recordings({path, *alike}) if path in group)
    return Chapters(tuple(group[: group.index(path)]), tuple(group[group.index(path) + 1 :]))


def _numbering(path: Path) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(name, path.stem.upper()) for name in _NAMES)), None)
