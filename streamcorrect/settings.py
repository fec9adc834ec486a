"""The one description of a correction, shared by flags, TOML files and the library."""

import re
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from streamcorrect.errors import SettingsError
from streamcorrect.validation import read_toml, validated

SETTINGS_VERSION = 1
LARGEST_SIDE, MOST_PIXELS = 16384, 1 << 27
MOST_LOOKS = 1000  # a second
SIZE_LIMIT = f"the limit is {LARGEST_SIDE} pixels a side and {MOST_PIXELS // 10**6} million in all"
_PATH_SETTINGS = ("profiles", "weights", "detector_weights")


def _keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and ":" in value:
        if not re.fullmatch(r"\s*(\d+:)?\d+:[0-5]?\d(\.\d*)?\s*", value):
            raise ValueError("a time is seconds, M:SS or H:MM:SS")
        return sum(float(part) * 60**place for place, part in enumerate(reversed(value.split(":"))))
    return value


def _ratio(value: Any) -> Any:
    found = re.fullmatch(r"\s*(\d+)/([1-9]\d*)\s*", value) if isinstance(value, str) else None
    return int(found[1]) / int(found[2]) if found else value


_AnyCase = BeforeValidator(_keyword)
_Time = Annotated[float, Field(ge=0, le=1e7), BeforeValidator(_seconds)]
_Rate = Annotated[float, Field(ge=0.01, le=1000), BeforeValidator(_ratio)]


class Settings(BaseModel):
    """Each field is also a flag of `streamcorrect correct` and a key of its `--config` file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lens: str = Field(
        "auto", description="auto, a camera's name, a Gyroflow profile or folder, fisheye:FOV or rectilinear:FOV"
    )
    profiles: Path | None = Field(None, description="a folder of Gyroflow profiles in which to look names up")
    people: Annotated[Literal["student", "teacher", "off"], _AnyCase] = Field(
        "student", description="how people get their shape back"
    )
    frame: Annotated[Literal["crop", "rectangle", "full"], _AnyCase] = Field(
        "crop", description="the widest straight view; all of it, bent to fill the frame; or all of it, in black"
    )
    strength: float = Field(1, ge=0, le=1, description="from 0, no change, to 1, the full correction")
    size: tuple[int, int] | Literal["auto"] | None = Field(
        None, description="WxH of the upright output, or auto for the shape that keeps most of the view"
    )
    start: _Time | None = Field(None, description="where to begin, in seconds or as H:MM:SS")
    end: _Time | None = Field(None, description="where to stop")
    fps: _Rate | None = Field(None, description="the frame rate of a bare stream, such as .h264, that states none")
    compare: bool = Field(False, description="show the original and the result side by side")
    codec: Annotated[Literal["h264", "hevc", "av1", "prores"], _AnyCase] | None = Field(
        None, description="the source's unless given"
    )
    crf: float | None = Field(None, ge=0, le=63, description="the encoder's quality; lower is better")
    preset: Annotated[str, _AnyCase] | None = Field(None, description="the encoder's speed, ultrafast to veryslow")
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], _AnyCase] = Field(
        "auto", description="where the work is done"
    )
    weights: Path | None = Field(None, description="a student from streamcorrect train, instead of the shipped one")
    detector: Annotated[Literal["builtin", "yolo", "detr"], _AnyCase] | None = Field(
        None, description="what finds people: builtin for the student and detr for the teacher unless given"
    )
    detector_weights: Path | None = Field(None, description="a YOLO model's file, or a DETR model's folder")
    refine: bool = Field(True, description="refine the networks' meshes with a quick solve that keeps lines straight")
    looks: float | None = Field(
        None,
        gt=0,
        le=MOST_LOOKS,
        description="looks for people a second: by default 5, or every frame on a GPU; 2 for the teacher",
    )
    join: bool = Field(False, description="make one file of a recording in several")
    strip_location: bool = Field(False, description="remove GPS, and every field that could name a place")
    overwrite: bool = Field(False, description="replace an existing output")

    @classmethod
    def of(cls, base: "Settings | None" = None, /, **changes: Any) -> Self:
        """`base`, or the defaults, with changes; a bad one raises `SettingsError`."""
        return validated(cls, (base.model_dump(exclude_unset=True) if base else {}) | changes)

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Paths in the file are relative to it."""
        path = Path(path)
        table = read_toml(path, SETTINGS_VERSION)
        for key in ("lens", *_PATH_SETTINGS):
            if isinstance(value := table.get(key), str):
                beside = path.parent / Path(value).expanduser()
                if key != "lens" or value.lower().endswith(".json") or (_keyword(value) != "auto" and beside.is_dir()):
                    table[key] = str(beside)
        try:
            return validated(cls, table)
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from error

    @field_validator("lens", mode="before")
    @classmethod
    def _lens_text(cls, value: Any) -> Any:
        return fspath(value) if isinstance(value, PathLike) else value

    @field_validator("strength", "start", "end", "fps", "crf", "looks", mode="before")
    @classmethod
    def _not_a_switch(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("it takes a number")
        return value

    @field_validator("size", mode="before")
    @classmethod
    def _size(cls, value: Any) -> Any:
        if value is None or (value := _keyword(value)) == "auto":
            return value
        sides = re.split(r"\s*[x×]\s*", value) if isinstance(value, str) else value
        if not isinstance(sides, list | tuple) or len(sides) != 2 or not all(str(side).isdecimal() for side in sides):
            raise ValueError("a size is WIDTHxHEIGHT, such as 1920x1080")
        if not all(16 <= int(side) <= LARGEST_SIDE for side in sides):
            raise ValueError(f"each side is 16 to {LARGEST_SIDE} pixels")
        if int(sides[0]) * int(sides[1]) > MOST_PIXELS:
            raise ValueError(SIZE_LIMIT)
        return sides

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.detector == "yolo" and not self.detector_weights:
            raise ValueError("the yolo detector needs --detector-weights, such as yolo11n-seg.pt")
        if self.detector_weights and self.detector not in ("yolo", "detr"):
            raise ValueError("--detector-weights needs --detector yolo or detr")
        if self.join and (self.start or self.end):
            raise ValueError("--join cannot be used with --start or --end")
        if self.end is not None and self.end <= (self.start or 0):
            raise ValueError("end must come after start")
        return self
