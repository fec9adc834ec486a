"""Settings that change with time: ranges that override others for a while, and keys that move the view."""

from collections.abc import Mapping
from itertools import pairwise
from math import inf
from typing import Any, Self, TypeVar

from pydantic import ConfigDict, Field, field_validator, model_validator

from streamcorrect.errors import SettingsError
from streamcorrect.settings.camera import CameraSettings
from streamcorrect.settings.overriding import respelt
from streamcorrect.settings.values import Number, Section, Time
from streamcorrect.validation import did_you_mean, lowered, validated

KEYED = ("aim", "zoom", "strength")
RANGED = (
    "lens",
    "frame",
    "people",
    "refine",
    *KEYED,
    "stabilise",
    "smoothness",
    "horizon",
    "max_crop",
    "follow",
    "follow_at",
)

Entry = TypeVar("Entry", bound=Section)


class Range(Section):
    """A span of time, from `start` to `end`, in which the range's other fields replace the settings of those names."""

    model_config = ConfigDict(extra="allow")

    start: Time = 0
    end: Time | None = None

    @property
    def until(self) -> float:
        return inf if self.end is None else self.end

    @property
    def overrides(self) -> dict[str, Any]:
        return respelt(self.model_extra or {})

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for name in self.overrides:
            if name not in RANGED:
                hint = did_you_mean(name, ("start", "end", *RANGED)) or f"; it can set {', '.join(RANGED)}"
                raise ValueError(f"a range cannot set '{name}'{hint}")
        if self.until <= self.start:
            raise ValueError(f"it ends at {self.until:g} s, which is not after its start at {self.start:g} s")
        if not self.overrides:
            raise ValueError("it changes no setting")
        return self


class Key(Section):
    time: Time
    aim: tuple[float, float, float] | None = None
    zoom: Number | None = Field(None, ge=1, le=100)
    strength: Number | None = Field(None, ge=0, le=1)

    @field_validator("aim", mode="before")
    @classmethod
    def _aim(cls, value: Any) -> Any:
        return CameraSettings._aim(value)

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if all(getattr(self, name) is None for name in KEYED):
            raise ValueError("it sets none of aim, zoom and strength")
        return self


class EditSettings(Section):
    """The ranges and keys, which have no flags. Times are seconds from the start of the clip."""

    range: tuple[Range, ...] = ()
    key: tuple[Key, ...] = ()

    @property
    def changes_with_time(self) -> bool:
        return bool(self.range or self.key)

    def keys_of(self, name: str) -> list[tuple[float, Any]]:
        """Return the time and value of each key that sets `name`, in order of time."""
        return sorted((key.time, getattr(key, name)) for key in self.key if getattr(key, name) is not None)

    @model_validator(mode="before")
    @classmethod
    def _entries(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        kinds: dict[str, type[Section]] = {"range": Range, "key": Key}
        return values | {name: _entries(name, kind, values[name]) for name, kind in kinds.items() if name in values}

    @model_validator(mode="after")
    def _entries_agree(self) -> Self:
        ranges = sorted(enumerate(self.range, 1), key=lambda entry: entry[1].start)
        for (first, earlier), (second, later) in pairwise(ranges):
            if later.start < earlier.until:
                raise ValueError(f"range {second} starts at {later.start:g} s, before range {first} has ended")
        for name in KEYED:
            keys = sorted(
                (key.time, number) for number, key in enumerate(self.key, 1) if getattr(key, name) is not None
            )
            for (time, first), (later_time, second) in pairwise(keys):
                if time == later_time:
                    raise ValueError(f"key {first} and key {second} both set {name} at {time:g} s")
        return self


def _entries(name: str, kind: type[Entry], entries: Any) -> list[Entry]:
    """Validate each entry separately, so that a message can say which is wrong. A lone table counts as one entry."""
    entries = [entries] if isinstance(entries, Mapping) else entries
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, Mapping | kind) for entry in entries):
        raise ValueError(f"{name} is a list of tables, each written [[{name}]] in a settings file")
    checked = []
    for number, entry in enumerate(entries, 1):
        try:
            checked.append(entry if isinstance(entry, kind) else validated(kind, lowered(entry)))
        except SettingsError as error:
            raise ValueError(f"{name} {number}: {error}") from error
    return checked
