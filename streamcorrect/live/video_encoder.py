"""Live H.264: by the machine's own encoder where one passes, and by x264 from the moment that it fails."""

import io
import logging
from fractions import Fraction
from math import exp, inf

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.timeline import Packet, with_content
from streamcorrect.media.encode.chip import ChipEncoder
from streamcorrect.media.encode.encoders import Encoding, joined, live_encoding, rate_options
from streamcorrect.media.encode.form import Form
from streamcorrect.media.encode.hardware import with_hardware
from streamcorrect.media.picture import LIMITED_RANGE, for_encoder
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

CLOCK = Fraction(1, 90000)
_KEYFRAME_EVERY = 1.0  # seconds
_BITS_A_PIXEL = 0.3  # at most
_MOST_HELD = 15  # frames
_FORGIVEN_AFTER = 10  # seconds, so that a rate may stay a tenth too high


class VideoEncoder:
    """Its `stream` is a template for sinks, and is ready once a packet has come. It changes if the encoder does."""

    def __init__(self, first: av.VideoFrame, rate: Fraction, settings: Settings) -> None:
        size, tags = (first.width, first.height), (first.colorspace, first.color_primaries, first.color_trc)
        self._form, self._settings = Form(size, rate, CLOCK, *tags, LIMITED_RANGE), settings
        self._last_pts, self._keyframe_at = -1, -inf
        encoding = with_hardware(live_encoding(settings), self._form, settings)
        self._current: _Chip | _X264 = (
            _Chip(encoding, self._form, settings) if encoding.is_hardware else _X264(self._form, settings)
        )

    @property
    def stream(self) -> av.VideoStream:
        return self._current.stream

    def encode(self, frame: av.VideoFrame, time: float) -> list[Packet]:
        frame.time_base = CLOCK
        frame.pts = self._last_pts = max(round(time / CLOCK), self._last_pts + 100)
        is_key = time - self._keyframe_at >= _KEYFRAME_EVERY
        frame.pict_type, self._keyframe_at = (PictureType.I, time) if is_key else (PictureType.NONE, self._keyframe_at)
        return self._encoded(frame)

    def flush(self) -> list[Packet]:
        return self._encoded(None)

    def _encoded(self, frame: av.VideoFrame | None) -> list[Packet]:
        try:
            return self._current.encode(frame)
        except HardwareError as error:
            if frame is None:
                return []
            log.warning("The software encoder takes over, since %s", error)
            self._current = _X264(self._form, self._settings)  # it begins with a keyframe, which holds its own headers
            return self._current.encode(frame)


class _X264:
    def __init__(self, form: Form, settings: Settings) -> None:
        if settings.bitrate:
            # The bitrate goes by timestamps, since frames may not come at the stated rate. This delays one frame.
            rate = rate_options(settings.bitrate, is_constant=True) | {"x264-params": "filler=1:force-cfr=0"}
        else:
            rate = dict.fromkeys(("maxrate", "bufsize"), str(_most_bits_a_second(form)))
        self._holder, self._reformatter = av.open(io.BytesIO(), "w", format="nut"), VideoReformatter()
        self.stream = self._holder.add_stream("libx264", form.rate, joined(live_encoding(settings).options, rate))
        form.describe(self.stream.codec_context, "yuv420p")
        self._holder.start_encoding()

    def encode(self, frame: av.VideoFrame | None) -> list[Packet]:
        if frame is not None:
            frame = for_encoder(frame, self.stream.codec_context, self._reformatter)
        return self.stream.encode(frame)


class _Chip:
    """Holds a hardware encoder to what x264 promises: little delay, and a bounded rate whatever the true frame rate."""

    def __init__(self, encoding: Encoding, form: Form, settings: Settings) -> None:
        self._encoder, self._holder = ChipEncoder(encoding, form), av.open(io.BytesIO(), "w", format="nut")
        self.stream = self._encoder.add_stream(self._holder)
        self._bitrate, self._is_constant = settings.bitrate or _most_bits_a_second(form), bool(settings.bitrate)
        self._last_pts: int | None = None
        self._ahead = 0.0  # bits

    def encode(self, frame: av.VideoFrame | None) -> list[Packet]:
        if packets := self._encoder.encode(frame):
            self._holder.start_encoding()  # which copies the headers to where sinks look for them
        if self._encoder.frames_held > _MOST_HELD:
            raise HardwareError("encoder", "it holds frames back")
        return [self._paced(packet) for packet in packets]

    def _paced(self, packet: Packet) -> Packet:
        pts = packet.pts or 0
        seconds = 0 if self._last_pts is None else min(float((pts - self._last_pts) * CLOCK), 1)
        ahead = self._ahead * exp(-seconds / _FORGIVEN_AFTER) + 8 * packet.size - self._bitrate * seconds
        self._last_pts, self._ahead = pts, max(ahead, 0)
        if ahead > self._bitrate:
            raise HardwareError("encoder", "it has run a second ahead of the bitrate")
        if self._is_constant and ahead < 0:
            return with_content(packet, bytes(packet) + _filler(round(-ahead / 8)))
        return packet


def _most_bits_a_second(form: Form) -> int:
    return round(_BITS_A_PIXEL * form.size[0] * form.size[1] * min(float(form.rate), 60))


def _filler(size: int) -> bytes:
    """A unit that decoders pass over."""
    return b"\0\0\1\x0c" + b"\xff" * max(size - 5, 0) + b"\x80"
