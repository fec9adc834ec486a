"""Frames as a viewer should see them, for outputs that cannot carry a rotation or a pixel aspect."""

from fractions import Fraction

import av

from streamcorrect.media.decode.filters import Turner
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import to_planar


class Uprighter:
    def __init__(self, pixel_aspect: Fraction) -> None:
        self._pixel_aspect, self._turned = pixel_aspect, Turner()

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        turn, frame = Orientation.from_rotation(frame.rotation), to_planar(frame)
        if self._pixel_aspect != 1:
            frame = frame.reformat(width=2 * round(frame.width * self._pixel_aspect / 2), interpolation="BICUBIC")
        return self._turned(frame, turn)
