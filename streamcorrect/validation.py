"""Validates values from TOML files and keyword arguments, and reports a mistake in one line."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from streamcorrect.errors import SettingsError
from streamcorrect.text import open_text

Model = TypeVar("Model", bound=BaseModel)

_LONGEST_SHOWN = 80  # characters


def read_toml(path: Path, version: int) -> dict[str, Any]:
    """Return a file's table, with its keys in lower case. Its optional `version` key is checked and removed."""
    try:
        with open_text(path) as file:
            table = tomllib.loads(file.read())
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML: {error}") from error
    table = lowered(table, str(path))
    if str(found := table.pop("version", version)) != str(version):
        raise SettingsError(f"{path} is version {found}, and this streamcorrect reads version {version}")
    return table


def lowered(table: Mapping[Any, Any], owner: str = "it") -> dict[str, Any]:
    """Return the table with its keys spelt as the fields are."""
    respelt = {str(key).strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(respelt) < len(table):
        raise SettingsError(f"{owner} gives a key twice, in different letter case")
    return respelt


def did_you_mean(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


def validated(model: type[Model], values: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] == "missing")  # a misspelling explains the rest
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            raise SettingsError(f"unknown setting '{name}'{did_you_mean(name, model.model_fields)}") from error
        if problem["type"] == "missing":
            raise SettingsError(f"it needs a {name}") from error
        reason = problem["msg"].removeprefix("Value error, ")
        raise SettingsError(f"{name} = {_shown(problem['input'])}: {reason}" if name else reason) from error


def _shown(value: object) -> str:
    """Return the value's repr, cut short and on one line even if it is an array."""
    text = re.sub(r"\n\s*", " ", repr(value))
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
