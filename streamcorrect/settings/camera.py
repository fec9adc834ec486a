"""The virtual camera: how steady it is, and where it looks."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from streamcorrect.settings.values import AnyCase, Number, Section, Time, keyword

OTHER_SPELLINGS = {"stabilise": "stabilize"}
STABILISER_TUNING = ("smoothness", "readout")
POINTING = ("aim", "zoom", "follow", "follow_at")  # these need a crop
_LONGEST_READOUT = 100  # milliseconds
_SHAKE = 60.0  # pixels of a 1080p frame a second; stabilising may remove so much of the camera's speed


class CameraSettings(Section):
    stabilise: Annotated[Literal["off", "smooth", "locked"], AnyCase] = Field(
        "off", description="smooth keeps pans and drops shake; locked looks like a tripod; both crop the view a little"
    )
    smoothness: Number = Field(1, ge=0.05, le=10, description="more gives a calmer path and a tighter crop")
    horizon: bool = Field(False, description="level the horizon, from gravity or from the picture")
    max_crop: Number = Field(
        0.4, ge=0, le=0.9, description="the most of the view's area that stabilising and levelling may take"
    )
    gyro: Literal["auto", "off"] | Path = Field(
        "auto", description="a .gcsv log; auto is the one beside the clip, or else the camera's own"
    )
    readout: Literal["auto"] | float = Field(
        "auto", description="the rolling shutter's milliseconds from the top row to the bottom one"
    )
    aim: tuple[float, float, float] | None = Field(
        None, description="turn the view by so many degrees right, up and clockwise"
    )
    zoom: Number = Field(1, ge=1, le=100, description="magnify the view; 1 is the widest with no blank")
    follow: bool = Field(False, description="keep the main people in a narrower frame, such as --size 9:16")
    follow_at: tuple[Time, float, float] | None = Field(
        None, description="follow whoever is there at that time; X and Y are shares of the frame from its top left"
    )

    @property
    def reframes(self) -> bool:
        return any(self.aim or ()) or self.zoom > 1

    @property
    def stabilises(self) -> bool:
        return self.stabilise != "off"

    @property
    def levels(self) -> bool:
        """If so, observations need their `down`."""
        return self.horizon

    @property
    def follows(self) -> bool:
        """If so, observations need their `people`, four times a second."""
        return self.follow or self.follow_at is not None

    @property
    def tracks_camera(self) -> bool:
        """Whether the real camera's motion is needed."""
        return self.stabilises or self.levels

    @property
    def moves_view(self) -> bool:
        """Whether there is a virtual camera."""
        return self.tracks_camera or self.follows

    @property
    def gyro_file(self) -> Path | None:
        """The log that was named."""
        return self.gyro if isinstance(self.gyro, Path) else None

    def shown_speed(self, camera_speed: float) -> float:
        """How much of the camera's speed is sure to be left in the result, in pixels of a 1080p frame a second."""
        return {"off": camera_speed, "smooth": max(camera_speed - _SHAKE, 0), "locked": 0}[self.stabilise]

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        respelt = {name: values[other] for name, other in OTHER_SPELLINGS.items() if other in values}
        return {name: value for name, value in values.items() if name not in OTHER_SPELLINGS.values()} | respelt

    @field_validator("gyro", mode="before")
    @classmethod
    def _gyro(cls, value: Any) -> Any:
        if keyword(value) in ("auto", "off"):
            return keyword(value)
        if not isinstance(value, str | Path) or not str(value).strip():
            raise ValueError("it takes auto, off or a .gcsv file")
        return Path(value).expanduser()

    @field_validator("readout", mode="before")
    @classmethod
    def _readout(cls, value: Any) -> Any:
        if keyword(value) == "auto":
            return "auto"
        milliseconds = _number(str(keyword(value)).removesuffix("ms"))
        if milliseconds is None or not abs(milliseconds) <= _LONGEST_READOUT:
            raise ValueError(f"it takes auto, or up to {_LONGEST_READOUT} milliseconds")
        return milliseconds

    @field_validator("aim", mode="before")
    @classmethod
    def _aim(cls, value: Any) -> Any:
        if value is None:
            return None
        angles = [_number(str(part).strip("° ")) for part in _parts(value)]
        if len(angles) not in (2, 3) or any(angle is None or abs(angle) > 360 for angle in angles):
            raise ValueError("an aim is YAW,PITCH or YAW,PITCH,ROLL in degrees, such as 25,-5")
        return (*angles, 0)[:3]

    @field_validator("follow_at", mode="before")
    @classmethod
    def _follow_at(cls, value: Any) -> Any:
        if value is None:
            return None
        if len(parts := _parts(value)) == 3:
            x, y = (_number(str(part)) for part in parts[1:])
            if all(share is not None and 0 <= share <= 1 for share in (x, y)):
                return parts[0], x, y
        raise ValueError("it takes TIME,X,Y, with X and Y from 0 to 1, such as 0:12,0.3,0.5")

    @model_validator(mode="after")
    def _camera_is_sound(self) -> Self:
        for name in STABILISER_TUNING if self.stabilise == "off" else ():
            if getattr(self, name) != CameraSettings.model_fields[name].default:
                raise ValueError(f"--{name} needs --stabilise smooth or locked")
        if isinstance(self.gyro, Path) and not self.tracks_camera:
            raise ValueError("--gyro needs --stabilise or --horizon")
        if self.follows and self.stabilise == "locked":
            raise ValueError("--follow turns the view, which --stabilise locked holds still; use --stabilise smooth")
        return self


def _parts(value: object) -> Sequence[Any]:
    """The items of a list, or of text with commas. Anything else has none."""
    if isinstance(value, str):
        return value.strip("()[] ").split(",")
    return value if isinstance(value, list | tuple) else ()


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", text) else None
