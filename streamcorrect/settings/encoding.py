"""How the output is graded and compressed."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from streamcorrect.settings.values import AnyCase, Number, Section

_BITRATE = re.compile(r"\s*(\d+\.?\d*)\s*([kKmMgG]?)(?:(?:b|[bB]its?)(?:/s|ps)?)?\s*")  # a lone B would be bytes
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_LEAST_BITRATE, _MOST_BITRATE = 100_000, 1_000_000_000


class EncodingSettings(Section):
    codec: Annotated[Literal["h264", "hevc", "av1", "prores", "dnxhr"], AnyCase] | None = Field(
        None,
        description="h264 plays anywhere; hevc and av1 are smaller; prores and dnxhr are large, for editing "
        "(default the source's)",
    )
    encoder: Annotated[Literal["auto", "software", "hardware"], AnyCase] = Field(
        "auto", description="auto takes the machine's own codecs where they pass a trial"
    )
    crf: Number | None = Field(None, ge=0, le=63, description="lower keeps more detail, in a larger file")
    bitrate: int | None = Field(None, description="the video's bits a second, such as 12M, in place of --crf")
    preset: Annotated[str, AnyCase] | None = Field(
        None, description="ultrafast to veryslow; slower makes a smaller file"
    )
    lut: Path | None = Field(None, description="grade flat log footage into Rec. 709 colour")

    @field_validator("bitrate", mode="before")
    @classmethod
    def _bits_a_second(cls, value: Any) -> Any:
        if value is None:
            return None
        if not (found := _BITRATE.fullmatch(str(value))):
            raise ValueError("a bitrate is bits a second, such as 12M, 2.5M or 6000k")
        bits = float(found[1]) * _PREFIXES[found[2].lower()]
        if not _LEAST_BITRATE <= bits <= _MOST_BITRATE:
            raise ValueError("a bitrate is 100k to 1000M; give its unit, as in 12M or 6000k")
        return round(bits)

    @field_validator("lut")
    @classmethod
    def _from_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @model_validator(mode="after")
    def _one_way_to_encode(self) -> Self:
        if self.crf is not None and self.bitrate:
            raise ValueError("--crf and --bitrate each set the quality, so pass only one")
        if self.preset and self.encoder == "hardware":
            raise ValueError("--preset is the software encoder's, and cannot be used with --encoder hardware")
        return self
