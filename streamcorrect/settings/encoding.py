"""How the output is compressed."""

from typing import Annotated, Literal

from pydantic import Field

from streamcorrect.settings.values import AnyCase, Number, Section


class EncodingSettings(Section):
    codec: Annotated[Literal["h264", "hevc", "av1", "prores"], AnyCase] | None = Field(
        None, description="the source's unless given"
    )
    crf: Number | None = Field(None, ge=0, le=63, description="the encoder's quality; lower is better")
    preset: Annotated[str, AnyCase] | None = Field(None, description="the encoder's speed, ultrafast to veryslow")
