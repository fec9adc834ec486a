"""What an encoder is told of the frames that it will get."""

import os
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
        repeatable = repeatable_x264(self.size[0]) if encoding.encoder == "libx264" else {}
        encoder.options = repeatable | encoding.options | {"chroma_sample_location": self.siting}
        encoder.width, encoder.height = self.size
        encoder.pix_fmt, encoder.thread_type = encoding.pixel_format, "AUTO"
        encoder.framerate, encoder.time_base = self.rate, self.time_base
        encoder.colorspace, encoder.color_range = self.colorspace, self.color_range
        encoder.color_primaries, encoder.color_trc = self.primaries, self.transfer
        if self.pixel_aspect:
            encoder.sample_aspect_ratio = self.pixel_aspect
