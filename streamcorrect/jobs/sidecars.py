"""The small files that a camera leaves beside a clip, such as a drone's .SRT, which go where the clip goes."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

from streamcorrect.atomic import copy_times
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.metadata import wav
from streamcorrect.settings import Settings

# What follows the clip's stem: .SRT, .en.srt, .MP4.xmp, or Sony's M01.XML.
_ENDING = re.compile(r"(M\d\d(?=\.xml)|\.[a-z][\w-]{1,4}(?=\.))?\.(srt|vtt|ass|gpx|gcsv|fit|xmp|xml|aae|wav)$", re.I)
_CUE = re.compile(rb"^(\d+):(\d+):(\d+)[,.](\d+) *--> *(\d+):(\d+):(\d+)[,.](\d+)(.*?)(?:\r?\n\r?\n|\Z)", re.M | re.S)


@dataclass(frozen=True)
class Sidecar:
    """One sidecar of an output. Where clips are joined, it has a part for each that has one."""

    ending: str
    parts: tuple[tuple[Path, Path], ...]  # each clip, with its own sidecar file

    @property
    def files(self) -> list[Path]:
        return [path for _, path in self.parts]

    def beside(self, output: Path) -> Path:
        return output.with_name(output.stem + self.ending)

    def obstacle(self, settings: Settings, recut: bool) -> str | None:
        """Say why it cannot go with its clip, if it cannot. A clip is `recut` if it is trimmed or joined."""
        if settings.strip_location and not (self.ending.lower().endswith(".wav") and wav.can_strip(self.files[0])):
            return "it may give a location"
        if recut and not self.ending.lower().endswith(".srt"):
            return "its times would not fit the trimmed or joined clip"
        return None

    def write(self, path: Path, clips: Sequence[Path], settings: Settings, recut: bool) -> None:
        if recut:
            cues = self._cues(clips, settings.start or 0, settings.end or inf)
            path.write_bytes(b"".join(b"%d\n%s\n\n" % numbered for numbered in enumerate(cues, 1)))
        elif settings.strip_location:
            wav.copy_without_place(self.files[0], path)
        else:
            shutil.copyfile(self.files[0], path)
        copy_times(self.files[0], path)

    def _cues(self, clips: Sequence[Path], start: float, end: float) -> Iterator[bytes]:
        own, elapsed = dict(self.parts), 0.0
        for clip in clips:
            for cue in _CUE.finditer(own[clip].read_bytes() if clip in own else b""):
                begins, ends = elapsed + _seconds(cue.groups()[:4]), elapsed + _seconds(cue.groups()[4:8])
                if ends > start and begins < end:
                    times = _stamp(max(begins - start, 0)), _stamp(min(ends, end) - start)
                    yield b" --> ".join(times) + cue[9].rstrip().replace(b"\r\n", b"\n")
            with open_clip(clip) as opened:
                elapsed += opened.duration


class SidecarFinder:
    """Each sidecar is given out once, so that a clip and a photo of one name do not both take it."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_owner: dict[tuple[Path, str], list[tuple[str, Path]]] = {}
        for path in sorted(paths):
            if (found := _ENDING.search(path.name)) and path.is_file():
                owner = path.parent, path.name[: found.start()].casefold()
                self._by_owner.setdefault(owner, []).append((found[0], path))

    def take(self, clips: Sequence[Path]) -> tuple[Sidecar, ...]:
        parts: dict[str, list[tuple[Path, Path]]] = {}
        for clip in clips:
            for ending, path in self._by_owner.pop((clip.parent, clip.stem.casefold()), []):
                parts.setdefault(ending, []).append((clip, path))
        return tuple(Sidecar(ending, tuple(pairs)) for ending, pairs in parts.items())


def namesakes(files: Collection[Path]) -> list[Path]:
    """List what lies beside these files and has a name that begins with one of their stems."""
    stems = tuple(path.stem.casefold() for path in files)
    found: list[Path] = []
    for parent in {path.parent for path in files}:
        with suppress(OSError):
            found += [Path(entry) for entry in os.scandir(parent) if entry.name.casefold().startswith(stems)]
    return found


def is_sidecar(path: Path) -> bool:
    return bool(_ENDING.search(path.name))


def _seconds(parts: Sequence[bytes]) -> float:
    hours, minutes, seconds, fraction = parts
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds + b"." + fraction)


def _stamp(seconds: float) -> bytes:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return b"%02d:%02d:%02d,%03d" % (whole // 3600, whole // 60 % 60, whole % 60, milliseconds)
