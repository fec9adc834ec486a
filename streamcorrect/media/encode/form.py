"""What an encoder is told of the frames that it will get."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import av

from streamcorrect.arrays import Size
from streamcorrect.media.encode.encoders import Encoding, repeatable_x264
from streamcorrect.media.picture import ChromaSiting


@dataclass(frozen=True)
class Form:
    size: Size
    rate: Fraction = Fraction(30)
    time_base: Fraction = Fraction(1, 30)
    # As FFmpeg numbers them; the defaults are Rec. 709's.
    colorspace: int = 1
    primaries: int = 1
    transfer: int = 1
    color_range: int = 1
    siting: ChromaSiting = "left"
    pixel_aspect: Fraction | None = None

    def configure(self, encoder: av.VideoCodecContext, encoding: Encoding) -> None:
        os.environ.setdefault("SVT_LOG", "1")  # errors only; SVT-AV1 prints past FFmpeg's logging
        encoder.options = _joined(encoding.options, *self._tuning(encoding), {"chroma_sample_location": self.siting})
        encoder.width, encoder.height = self.size
        encoder.pix_fmt, encoder.thread_type = encoding.pixel_format, "AUTO"
        encoder.framerate, encoder.time_base = self.rate, self.time_base
        encoder.colorspace, encoder.color_range = self.colorspace, self.color_range
        encoder.color_primaries, encoder.color_trc = self.primaries, self.transfer
        if self.pixel_aspect:
            encoder.sample_aspect_ratio = self.pixel_aspect

    def _tuning(self, encoding: Encoding) -> Iterator[dict[str, str]]:
        """Options that set the number of threads, and keep the stream's headers the same for every piece of a file."""
        if encoding.encoder == "libx264":
            yield repeatable_x264(self.size[0])
            yield {"x264-params": "stitchable=1"}
        if not (threads := encoding.threads):
            return
        if encoding.encoder == "libx265":
            yield {"x265-params": f"pools={threads}:info=0"}  # its note of its own settings would give that number
        elif encoding.encoder == "libsvtav1":
            level = min(1 + (threads - 1).bit_length(), 6)  # each level is meant for twice the cores of the last
            yield {"svtav1-params": f"lp={level}"}
        else:
            yield {"threads": str(threads)}


def _joined(*groups: dict[str, str]) -> dict[str, str]:
    """Merge options. An encoder's own parameters are one option, which holds a list."""
    options: dict[str, str] = {}
    for group in groups:
        for name, value in group.items():
            options[name] = f"{options[name]}:{value}" if name in options and name.endswith("-params") else value
    return options
