"""The settings for finding people and restoring their shape."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from streamcorrect.settings.values import AnyCase, Number, Section

_MOST_LOOKS = 1000  # observations a second


class PeopleSettings(Section):
    people: Annotated[Literal["student", "teacher", "off"], AnyCase] = Field(
        "student",
        description="student keeps people near the edge from being stretched; teacher does so far more slowly, with "
        "large models; off leaves them stretched, in a true perspective view",
    )
    weights: Path | None = Field(None, description="a student from streamcorrect train, instead of the shipped one")
    detector: Annotated[Literal["builtin", "yolo", "detr"], AnyCase] | None = Field(
        None, description="what finds people: builtin for the student and detr for the teacher unless given"
    )
    detector_weights: Path | None = Field(None, description="a YOLO model's file, or a DETR model's folder")
    refine: bool = Field(True, description="keep lines beside people straight, by a solve on the networks' mesh")
    looks: Number | None = Field(
        None,
        gt=0,
        le=_MOST_LOOKS,
        description="observations of people a second: by default 1 in a file, and up to 3 live",
    )

    @model_validator(mode="after")
    def _detector_has_weights(self) -> Self:
        if self.detector == "yolo" and not self.detector_weights:
            raise ValueError("the yolo detector needs --detector-weights, such as yolo11n-seg.pt")
        if self.detector_weights and self.detector not in ("yolo", "detr"):
            raise ValueError("--detector-weights needs --detector yolo or detr")
        return self
