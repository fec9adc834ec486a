"""The one description of a correction, shared by flags, TOML files and the library."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from streamcorrect.errors import SettingsError
from streamcorrect.settings.camera import CameraSettings
from streamcorrect.settings.encoding import EncodingSettings
from streamcorrect.settings.files import FileSettings
from streamcorrect.settings.geometry import GeometrySettings
from streamcorrect.settings.people import PeopleSettings
from streamcorrect.settings.values import AnyCase, keyword
from streamcorrect.validation import read_toml, validated

SETTINGS_VERSION = 1
#: The settings that an analysis depends on.
MEASURING = ("lens", "profiles", "weights", "detector", "detector_weights", "looks", "gyro", "readout", "fps")
_PATH_SETTINGS = ("profiles", "weights", "detector_weights", "lut")


class Settings(FileSettings, EncodingSettings, CameraSettings, PeopleSettings, GeometrySettings):
    """Each field is also a flag of `streamcorrect correct` and a key of its `--config` file."""

    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], AnyCase] = Field(
        "auto", description="where the work is done"
    )

    @model_validator(mode="after")
    def _view_can_be_aimed(self) -> Self:
        if (self.reframes or self.follow) and self.frame != "crop":
            raise ValueError("--aim, --zoom and --follow point a perspective view, so they need --frame crop")
        if self.follow and self.zoom == 1 and not isinstance(self.size, tuple) and ":" not in (self.size or ""):
            raise ValueError("--follow needs a narrower frame to move, such as --size 9:16 or --zoom 2")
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
        path = Path(path)
        table = read_toml(path, SETTINGS_VERSION)
        for key in ("lens", *_PATH_SETTINGS):
            if isinstance(value := table.get(key), str) and value.strip():
                beside = path.parent / Path(value).expanduser()
                is_file = value.lower().endswith((".json", ".yaml", ".yml", ".xml"))
                if key != "lens" or is_file or (keyword(value) not in ("auto", "none") and beside.is_dir()):
                    table[key] = str(beside)
        if isinstance(gyro := table.get("gyro"), str) and keyword(gyro) not in ("auto", "off", ""):
            table["gyro"] = path.parent / Path(gyro).expanduser()
        try:
            return validated(cls, table)
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from error
