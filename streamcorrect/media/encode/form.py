"""What an encoder is told of the frames that it will get."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av

from streamcorrect.arrays import Size
from streamcorrect.media.encode.encoders import Encoding, Options, joined, repeatable_x264
from streamcorrect.media.picture import ChromaSiting
from streamcorrect.threads import keeping_priority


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

    def opened(self, encoding: Encoding) -> av.VideoCodecContext:
        encoder = self.encoder(encoding)
        with keeping_priority():
            encoder.open()
        return encoder

    def encoder(self, encoding: Encoding) -> av.VideoCodecContext:
        """Return an encoder that belongs to no file, and is not yet open."""
        encoder = _new_encoder(encoding.encoder)
        self.configure(encoder, encoding)
        return encoder

    def configure(self, encoder: av.VideoCodecContext, encoding: Encoding) -> None:
        os.environ.setdefault("SVT_LOG", "1")  # errors only; SVT-AV1 prints past FFmpeg's logging
        options = joined(encoding.options, *self._tuning(encoding))
        encoder.options = {**options, "chroma_sample_location": self.siting}
        encoder.thread_type = "AUTO"
        self.describe(encoder, encoding.pixel_format)

    def describe(self, context: av.VideoCodecContext, pixel_format: str) -> None:
        (context.width, context.height), context.pix_fmt = self.size, pixel_format
        context.framerate, context.time_base = self.rate, self.time_base
        context.colorspace, context.color_range = self.colorspace, self.color_range
        context.color_primaries, context.color_trc = self.primaries, self.transfer
        if self.pixel_aspect:
            context.sample_aspect_ratio = self.pixel_aspect

    def _tuning(self, encoding: Encoding) -> Iterator[Options]:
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


def _new_encoder(name: str) -> av.VideoCodecContext:
    return cast(av.VideoCodecContext, av.CodecContext.create(name, "w"))
