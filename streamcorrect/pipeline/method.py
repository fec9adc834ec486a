"""How an analysis was measured: all the settings that it depends on."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from streamcorrect.analysis.people import detector_of
from streamcorrect.pipeline.gyros import gyro_files
from streamcorrect.settings import MEASURING, Settings
from streamcorrect.settings.values import keyword


@dataclass(frozen=True)
class Method:
    """The settings that an analysis was measured with. Files are recorded by their hashes, so no path is stored."""

    flags: dict[str, str]
    logs: tuple[str, ...] = ()  # hashes of the gyro logs that were at hand for the clips

    @classmethod
    def of(cls, settings: Settings, clips: Collection[Path] = ()) -> "Method":
        values = {name: getattr(settings, name) for name in MEASURING} | {"detector": detector_of(settings)}
        if settings.lens.strip() and keyword(settings.lens) != "auto" and Path(settings.lens).expanduser().exists():
            values["lens"] = Path(settings.lens).expanduser()
        return cls({name: _described(value) for name, value in values.items()}, _logs(settings, clips))

    def conflict(self, settings: Settings, clips: Collection[Path] = ()) -> str | None:
        """Return why the analysis cannot serve these settings, or None if it can. A setting that was left unset takes
        the analysis's value."""
        asked = settings.model_fields_set | ({"detector"} if settings.people == "teacher" else set())
        wanted = Method.of(settings).flags
        for name in MEASURING:
            if name in asked and wanted[name] != self.flags.get(name):
                return f"it was measured with another --{name.replace('_', '-')}"
        reads_logs = any(each.tracks_camera for each in settings.at_any_time) and self.flags.get("gyro") == "auto"
        if clips and reads_logs and _logs(settings, clips) != self.logs:
            return "the gyro log beside the clip has changed since it was measured"
        return None


def logs_read(clips: Collection[Path], settings: Settings) -> list[Path]:
    """Return the gyro logs that these settings read, in any of their ranges too."""
    return list(dict.fromkeys(path for each in settings.at_any_time for path in gyro_files(clips, each)))


def _logs(settings: Settings, clips: Collection[Path]) -> tuple[str, ...]:
    return tuple(map(_described, logs_read(clips, settings)))


def _described(value: object) -> str:
    if isinstance(value, Path):
        return hashlib.sha256(value.read_bytes() if value.is_file() else bytes(value.resolve())).hexdigest()[:32]
    return str(keyword(value))
