"""Types that parse settings as people type them."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def keyword(value: Any) -> Any:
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


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it takes a number")
    return value


AnyCase = BeforeValidator(keyword)
Number = Annotated[float, BeforeValidator(_not_a_switch)]
Time = Annotated[Number, Field(ge=0, le=1e7), BeforeValidator(_seconds)]
Rate = Annotated[Number, Field(ge=0.01, le=1000), BeforeValidator(_ratio)]
