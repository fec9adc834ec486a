"""The gyro logs of a recording."""

from collections.abc import Iterable
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from streamcorrect.errors import MediaError
from streamcorrect.settings import Settings

if TYPE_CHECKING:
    from streamcorrect.analysis.motion.gyro import Logged


def gyro_files(clips: Iterable[Path], settings: Settings) -> list[Path]:
    """Those that would be read for these clips."""
    if isinstance(settings.gyro, Path):
        return [settings.gyro] if settings.gyro.is_file() else []
    is_sought = settings.tracks_camera and settings.gyro == "auto"
    return [path for clip in clips if (path := _beside(clip))] if is_sought else []


def gyro_logs(files: dict[Path, float], settings: Settings) -> tuple[list["Logged"], list[str]]:
    """For files that began so many seconds into a recording; and a note on each log that nobody asked for and that
    cannot be read."""
    from streamcorrect.analysis.motion.gyro import Logged
    from streamcorrect.telemetry.gyro.find import gyro_of  # SciPy is slow to import
    from streamcorrect.telemetry.gyro.gcsv import read_gcsv

    if isinstance(settings.gyro, Path):
        return [Logged(read_gcsv(settings.gyro), 0, inf)], []
    logs, notes = [], []
    for clip, (start, end) in zip(files, pairwise([*files.values(), inf]), strict=True):
        try:
            if settings.gyro == "auto" and (log := gyro_of(clip, _beside(clip))):
                logs.append(Logged(log, start, end))
        except MediaError as error:
            notes.append(f"Motion was taken from the pictures alone: {error}")
    return logs, notes


def _beside(clip: Path) -> Path | None:
    names = (name + ending for name in (clip.stem, clip.name) for ending in (".gcsv", ".GCSV"))
    return next(filter(Path.is_file, map(clip.with_name, names)), None)
