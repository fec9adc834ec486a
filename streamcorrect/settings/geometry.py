"""The settings for the lens, and for how much of its picture the output shows."""

import re
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from streamcorrect.settings.values import AnyCase, Number, Section, keyword

LARGEST_SIDE, MOST_PIXELS = 16384, 1 << 27
SIZE_LIMIT = f"the limit is {LARGEST_SIDE} pixels a side and {MOST_PIXELS // 10**6} million in all"
_LONGEST_SHAPE = 10


class GeometrySettings(Section):
    lens: str = Field(
        "auto",
        description="the bend to undo: auto finds it from the file; or a camera such as hero10, a profile, calibration "
        "or folder, fisheye:FOV or rectilinear:FOV; none only reshapes people",
    )
    profiles: Path | None = Field(None, description="a folder of Gyroflow profiles in which to look names up")
    frame: Annotated[Literal["crop", "rectangle", "full"], AnyCase] = Field(
        "crop",
        description="crop makes every line straight, and loses about a fifth of an action camera's view; rectangle "
        "keeps all of the view, and leaves a little bend; full keeps all of it straight, with black around",
    )
    strength: Number = Field(1, ge=0, le=1, description="less than 1 keeps some of the wide look and of the view")
    size: tuple[int, int] | str | None = Field(
        None,
        description="the output's size, its shape or its short side; auto is the shape that keeps most of the view "
        "(default the source's)",
    )

    @field_validator("lens", mode="before")
    @classmethod
    def _lens_text(cls, value: Any) -> Any:
        if not isinstance(value, str | PathLike):
            raise ValueError("here it is a name or a path; a calibration can be saved as a .json file")
        return fspath(value)

    @field_validator("size", mode="before")
    @classmethod
    def _size(cls, value: Any) -> Any:
        if value is None or (value := keyword(value)) == "auto":
            return value
        if isinstance(value, str) and (lines := re.fullmatch(r"(\d{1,9})\s*p", value)):
            if not 16 <= int(lines[1]) <= LARGEST_SIDE:
                raise ValueError(f"each side is 16 to {LARGEST_SIDE} pixels")
            return f"{int(lines[1])}p"
        if isinstance(value, str) and (shape := re.fullmatch(r"(\d+(?:\.\d+)?)\s*:\s*(\d+(?:\.\d+)?)", value)):
            if not 0 < float(shape[1]) / _LONGEST_SHAPE <= float(shape[2]) <= float(shape[1]) * _LONGEST_SHAPE:
                raise ValueError(f"a shape is from 1:{_LONGEST_SHAPE} to {_LONGEST_SHAPE}:1")
            return f"{shape[1]}:{shape[2]}"
        sides = re.split(r"\s*[x×]\s*", value) if isinstance(value, str) else value
        if not isinstance(sides, list | tuple) or len(sides) != 2 or not all(str(side).isdecimal() for side in sides):
            raise ValueError("a size is WIDTHxHEIGHT, such as 1920x1080; or 9:16, 1080p or auto")
        if not all(16 <= int(side) <= LARGEST_SIDE for side in sides):
            raise ValueError(f"each side is 16 to {LARGEST_SIDE} pixels")
        if int(sides[0]) * int(sides[1]) > MOST_PIXELS:
            raise ValueError(SIZE_LIMIT)
        return sides
