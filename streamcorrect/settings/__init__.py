"""The one description of a correction, shared by flags, TOML files and the library."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from streamcorrect.errors import SettingsError
from streamcorrect.settings.camera import CameraSettings
from streamcorrect.settings.edits import EditSettings, Range
from streamcorrect.settings.encoding import EncodingSettings
from streamcorrect.settings.files import FileSettings
from streamcorrect.settings.geometry import GeometrySettings
from streamcorrect.settings.overriding import displaced, overridden
from streamcorrect.settings.people import PeopleSettings
from streamcorrect.settings.values import AnyCase, keyword
from streamcorrect.validation import read_toml, validated

SETTINGS_VERSION = 1
#: The settings that an analysis depends on.
MEASURING = ("lens", "profiles", "weights", "detector", "detector_weights", "looks", "gyro", "readout", "fps")
_PATH_SETTINGS = ("profiles", "weights", "detector_weights", "lut")


class Settings(EditSettings, FileSettings, EncodingSettings, CameraSettings, PeopleSettings, GeometrySettings):
    """Each field is a key of a `--config` file and, but for `range` and `key`, a flag of `streamcorrect correct`."""

    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], AnyCase] = Field(
        "auto", description="where to resample and run the student; auto is the CPU"
    )

    @model_validator(mode="after")
    def _view_can_be_aimed(self) -> Self:
        if (self.reframes or self.follows) and self.frame != "crop":
            raise ValueError("--aim, --zoom and --follow point a perspective view, so they need --frame crop")
        if (
            self.follows
            and self.zoom == 1
            and not self.keys_of("zoom")
            and not isinstance(self.size, tuple)
            and ":" not in (self.size or "")
        ):
            raise ValueError("--follow needs a narrower frame to move, such as --size 9:16 or --zoom 2")
        return self

    @model_validator(mode="after")
    def _edits_are_sound(self) -> Self:
        for number, key in enumerate(self.key, 1):
            if (key.aim or key.zoom) and self.frame != "crop":
                raise ValueError(f"key {number}: aim and zoom point a perspective view, so they need --frame crop")
        for number, span in enumerate(self.range, 1):
            try:
                self.within(span)
            except SettingsError as error:
                raise ValueError(f"range {number}: {error}") from error
        return self

    @classmethod
    def of(cls, base: "Settings | None" = None, /, **changes: Any) -> Self:
        """`base`, or the defaults, with changes; a bad one raises `SettingsError`."""
        if base is not None and not isinstance(base, Settings):
            raise SettingsError(
                f"settings are a Settings or keywords, as in lens=..., and not this {type(base).__name__}"
            )
        return validated(cls, (base.model_dump(exclude_unset=True) if base else {}) | changes)

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Paths in the file are relative to it."""
        table = read_table(Path(path))
        try:
            return validated(cls, table)
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from error

    def to_toml(self) -> str:
        """Return the text of a file that `from_toml` reads back. Defaults are left out."""
        import tomli_w

        return tomli_w.dumps(
            {"version": SETTINGS_VERSION} | self.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
        )

    def within(self, span: Range) -> "Settings":
        """Return the settings that hold inside a range. Whatever its overrides leave no use for is dropped."""
        values, overrides = self.model_dump(exclude_unset=True, exclude={"range", "key"}), span.overrides
        keys = (key.model_dump(exclude_none=True, exclude=displaced(values, overrides)) for key in self.key)
        return Settings.of(**overridden(values, overrides), key=[key for key in keys if len(key) > 1])

    @property
    def at_any_time(self) -> "list[Settings]":
        """Those outside every range, and then those within each."""
        return [self.model_copy(update={"range": ()}), *map(self.within, self.range)]


def read_table(path: Path) -> dict[str, Any]:
    """Return a settings file's values, unchecked, with its paths made relative to it."""
    table = read_toml(path, SETTINGS_VERSION)
    ranges = table["range"] if isinstance(table.get("range"), list) else [table.get("range")]
    for entry in (table, *(entry for entry in ranges if isinstance(entry, dict))):
        for name, value in entry.items():
            if isinstance(value, str) and _names_a_path(keyword(name), value, path.parent):
                entry[name] = str(path.parent / Path(value).expanduser())
    return table


def _names_a_path(name: str, value: str, folder: Path) -> bool:
    if name not in ("lens", "gyro", *_PATH_SETTINGS) or not value.strip():
        return False
    if name == "lens":
        is_folder = keyword(value) not in ("auto", "none") and (folder / Path(value).expanduser()).is_dir()
        return is_folder or value.lower().endswith((".json", ".yaml", ".yml", ".xml"))
    return name != "gyro" or keyword(value) not in ("auto", "off")
