"""The settings for what is read and what is written."""

from typing import Self

from pydantic import Field, model_validator

from streamcorrect.settings.values import Rate, Section, Time


class FileSettings(Section):
    start: Time | None = Field(None, description="where to begin, in seconds or as H:MM:SS")
    end: Time | None = Field(None, description="where to stop")
    fps: Rate | None = Field(
        None, description="the frame rate of a bare stream, such as .h264, or of deinterlaced video"
    )
    compare: bool = Field(False, description="show the original and the result side by side")
    join: bool = Field(False, description="make one file of a recording in several")
    strip_location: bool = Field(False, description="remove GPS, and every field that could name a place")
    overwrite: bool = Field(False, description="replace an existing output")

    @model_validator(mode="after")
    def _span_is_sound(self) -> Self:
        if self.join and (self.start or self.end):
            raise ValueError("--join cannot be used with --start or --end")
        if self.end is not None and self.end <= (self.start or 0):
            raise ValueError("end must come after start")
        return self
