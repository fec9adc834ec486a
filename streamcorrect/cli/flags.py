"""A flag for each field of `Settings`."""

import argparse
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from streamcorrect.settings import Settings
from streamcorrect.settings.camera import OTHER_SPELLINGS, CameraSettings
from streamcorrect.settings.geometry import GeometrySettings
from streamcorrect.settings.overriding import overridden
from streamcorrect.settings.people import PeopleSettings

WARP_SETTINGS = (*GeometrySettings.model_fields, *PeopleSettings.model_fields, *CameraSettings.model_fields, "device")
TUNING, RESEARCH = "tuning, seldom needed", "research"
_GROUPS = {
    "the picture": ("lens", "frame", "strength", "people", "size", "lut"),
    "steadying and reframing": ("stabilise", "smoothness", "horizon", "max_crop", "aim", "zoom", "follow", "follow_at"),
    "the file": ("start", "end", "compare", "join", "codec", "bitrate", "crf", "strip_location", "overwrite"),
    TUNING: ("profiles", "gyro", "readout", "fps", "encoder", "preset", "device"),
    RESEARCH: ("looks", "detector", "detector_weights", "weights", "refine"),
}
_METAVARS = {
    "strength": "0..1",
    "size": "WxH|9:16|1080p|auto",
    "lut": "FILE.cube",
    "smoothness": "SECONDS",
    "max_crop": "SHARE",
    "aim": "YAW,PITCH[,ROLL]",
    "zoom": "X",
    "follow_at": "TIME,X,Y",
    "start": "TIME",
    "end": "TIME",
    "bitrate": "RATE",
    "crf": "N",
    "profiles": "FOLDER",
    "gyro": "auto|off|FILE",
    "readout": "auto|MS",
    "fps": "RATE",
    "looks": "N",
    "detector_weights": "PATH",
    "weights": "FILE.onnx",
}

Groups = dict[str, argparse._ArgumentGroup]


def add_settings(parser: argparse.ArgumentParser, names: Collection[str] = Settings.model_fields) -> Groups:
    """It returns the help's groups by title, for a command to add flags of its own."""
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or --aim -25,5 would be taken for two flags
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="settings from a file; flags win over it")
    groups = {title: parser.add_argument_group(title) for title in _GROUPS}
    for title, members in _GROUPS.items():
        for name in members:
            if name in names:
                _add_flag(groups[title], name)
    return groups


def _add_flag(group: argparse._ArgumentGroup, name: str) -> None:
    field, flag = Settings.model_fields[name], f"--{name.replace('_', '-')}"
    if field.annotation is bool:
        action = argparse.BooleanOptionalAction if field.default else "store_true"
        group.add_argument(flag, action=action, default=argparse.SUPPRESS, help=field.description)
        return
    default = "" if field.default is None else f" (default {field.default})"
    metavar = _METAVARS.get(name) or "|".join(_choices(field.annotation)) or None
    flags = [flag, f"--{OTHER_SPELLINGS[name]}"] if name in OTHER_SPELLINGS else [flag]
    group.add_argument(*flags, metavar=metavar, default=argparse.SUPPRESS, help=f"{field.description}{default}")


def read_settings(options: argparse.Namespace, names: Iterable[str] = Settings.model_fields) -> Settings:
    return Settings.of(**given_settings(options, names))


def given_settings(options: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """One file may serve every command, so its settings other than `names` are checked and then left out."""
    given = {name: value for name, value in vars(options).items() if name in Settings.model_fields}
    stored = (
        Settings.from_toml(options.config).model_dump(include=set(names), exclude_unset=True) if options.config else {}
    )
    return overridden(stored, given)


def size_flag(text: str) -> tuple[int, int]:
    size = Settings.of(size=text).size
    if not isinstance(size, tuple):
        raise ValueError(text)
    return size


def _choices(annotation: Any) -> Iterator[str]:
    for part in get_args(annotation):
        yield from [part] if get_origin(annotation) is Literal else _choices(part)
