"""A flag for each field of `Settings`."""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from streamcorrect.settings import Settings
from streamcorrect.settings.camera import OTHER_SPELLINGS, CameraSettings
from streamcorrect.settings.geometry import GeometrySettings
from streamcorrect.settings.people import PeopleSettings

WARP_SETTINGS = (*GeometrySettings.model_fields, *PeopleSettings.model_fields, *CameraSettings.model_fields, "device")
_METAVARS = {"smoothness": "SECONDS", "gyro": "auto|off|FILE", "readout": "auto|MS", "aim": "YAW,PITCH[,ROLL]"}


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str] = Settings.model_fields) -> None:
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or --aim -25,5 would be taken for two flags
    group = parser.add_argument_group("settings")
    for name in names:
        field, flag = Settings.model_fields[name], f"--{name.replace('_', '-')}"
        if field.annotation is bool:
            action = argparse.BooleanOptionalAction if field.default else "store_true"
            group.add_argument(flag, action=action, default=argparse.SUPPRESS, help=field.description)
            continue
        choices = list(_choices(field.annotation))
        default = "" if field.default is None else f" (default {field.default})"
        metavar = _METAVARS.get(name) or ("|".join(choices) if len(choices) > 1 else None)
        flags = [flag, f"--{OTHER_SPELLINGS[name]}"] if name in OTHER_SPELLINGS else [flag]
        group.add_argument(*flags, metavar=metavar, default=argparse.SUPPRESS, help=f"{field.description}{default}")
    group.add_argument("--config", type=Path, metavar="FILE.toml", help="settings from a file; flags win over it")


def read_settings(options: argparse.Namespace, names: Iterable[str] = Settings.model_fields) -> Settings:
    """One file may serve every command, so its settings other than `names` are checked and then left out."""
    given = {name: value for name, value in vars(options).items() if name in Settings.model_fields}
    stored = (
        Settings.from_toml(options.config).model_dump(include=set(names), exclude_unset=True) if options.config else {}
    )
    return Settings.of(**stored | given)


def size_flag(text: str) -> tuple[int, int]:
    size = Settings.of(size=text).size
    if not isinstance(size, tuple):
        raise ValueError(text)
    return size


def _choices(annotation: Any) -> Iterator[str]:
    for part in get_args(annotation):
        yield from [part] if get_origin(annotation) is Literal else _choices(part)
