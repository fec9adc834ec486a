"""One H.264 and AAC encode, shared by every sink that takes packets."""

import io
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from streamcorrect.media.encode.encoders import x264_options
from streamcorrect.media.picture import LIMITED_RANGE, for_encoder
from streamcorrect.settings import Settings

CLOCK = Fraction(1, 90000)
_SAMPLE_RATE, _AAC_FRAME = 48000, 1024
_SYNC_TOLERANCE = 0.04  # seconds by which sound may drift before it is padded or cut
_SILENCE_AFTER = 1.0  # seconds without sound, after which silence is sent so that muxers do not wait for it
_KEYFRAME_EVERY = 1.0
_BITS_A_PIXEL = 0.3  # at most
_BUFFER = 0.5  # seconds of a constant rate, by which the stream may run ahead of it


@dataclass(frozen=True)
class Coded:
    """A packet's content. Muxing uses a packet up, so each sink makes its own."""

    stream: int  # 0 is video
    data: bytes
    time: Fraction
    duration: Fraction
    is_keyframe: bool

    @property
    def starts_picture(self) -> bool:
        return self.stream == 0 and self.is_keyframe


def quality(settings: Settings) -> dict[str, str]:
    return x264_options(settings, 20, "ultrafast")


class Encoder:
    def __init__(self, first: av.VideoFrame, rate: Fraction, with_audio: bool, settings: Settings) -> None:
        self._holder = av.open(io.BytesIO(), "w", format="nut")  # gets no packets; sinks copy its streams
        # Headers go both in the stream, for those who join it, and beside it, for containers that need them first.
        options = quality(settings) | {"tune": "zerolatency", "forced-idr": "1"}
        options["x264-params"] = "repeat-headers=1:scenecut=0"
        if settings.bitrate:
            # The bitrate goes by timestamps, since frames may not come at the stated rate. This delays one frame.
            options |= {"maxrate": str(settings.bitrate), "bufsize": str(round(_BUFFER * settings.bitrate))}
            options["x264-params"] += ":filler=1:force-cfr=0"
        else:
            most = _BITS_A_PIXEL * first.width * first.height * min(float(rate), 60)
            options["maxrate"] = options["bufsize"] = str(round(most))
        self._video = self._holder.add_stream("libx264", rate, options)
        context = self._video.codec_context
        context.width, context.height, context.pix_fmt, context.time_base = first.width, first.height, "yuv420p", CLOCK
        context.colorspace, context.color_range = first.colorspace, LIMITED_RANGE
        context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
        self._audio = (
            self._holder.add_stream("aac", _SAMPLE_RATE, layout="stereo", bit_rate=160_000) if with_audio else None
        )
        self.streams: list[av.stream.Stream] = list(self._holder.streams)
        self._holder.start_encoding()
        self._period, self._last_pts, self._keyframe_at = 1 / rate, -1, -np.inf
        self._reformatter, self._samples = VideoReformatter(), av.AudioFifo()
        self._resampler: tuple[object, av.AudioResampler] | None = None
        self._next_sample: int | None = None  # the time of the first sample in `_samples`

    def encode(self, frame: av.VideoFrame, time: float, sounds: deque[tuple[av.AudioFrame, float]]) -> list[Coded]:
        """Encode a picture, and the sound that has arrived since the last one."""
        frame = for_encoder(frame, self._video.codec_context, self._reformatter)
        frame.time_base = CLOCK
        frame.pts = self._last_pts = max(round(time / CLOCK), self._last_pts + 100)
        is_key = time - self._keyframe_at >= _KEYFRAME_EVERY
        frame.pict_type, self._keyframe_at = (PictureType.I, time) if is_key else (PictureType.NONE, self._keyframe_at)
        coded = self._pictures(frame)
        if self._audio:
            self._next_sample = self._next_sample or round(time * _SAMPLE_RATE) + _AAC_FRAME
            while sounds:
                self._add_sound(*sounds.popleft())
            self._pad_to(time - _SILENCE_AFTER)
            while (piece := self._samples.read(_AAC_FRAME)) is not None:
                piece.pts, piece.time_base = self._next_sample, Fraction(1, _SAMPLE_RATE)
                self._next_sample += _AAC_FRAME
                coded += [_coded(1, packet, Fraction(_AAC_FRAME, _SAMPLE_RATE)) for packet in self._audio.encode(piece)]
        return coded

    def flush(self) -> list[Coded]:
        """Flush any picture that the encoder still holds."""
        return self._pictures(None)

    def _pictures(self, frame: av.VideoFrame | None) -> list[Coded]:
        return [_coded(0, packet, self._period) for packet in self._video.encode(frame)]

    def _add_sound(self, sound: av.AudioFrame, time: float) -> None:
        key = (sound.format.name, sound.layout.name, sound.sample_rate)
        if not self._resampler or self._resampler[0] != key:
            self._resampler = key, av.AudioResampler("fltp", "stereo", _SAMPLE_RATE)
        if self._pad_to(time) > -_SYNC_TOLERANCE:
            for piece in self._resampler[1].resample(sound):
                self._write(piece)

    def _pad_to(self, time: float) -> float:
        """Add silence up to `time`, and return the seconds by which the sound fell short of it."""
        gap = time - (cast(int, self._next_sample) + self._samples.samples) / _SAMPLE_RATE
        if gap > _SYNC_TOLERANCE:
            silence = np.zeros((2, round(min(gap, 10) * _SAMPLE_RATE)), np.float32)
            self._write(av.AudioFrame.from_ndarray(silence, "fltp", "stereo"))
        return gap

    def _write(self, piece: av.AudioFrame) -> None:
        piece.pts, piece.sample_rate, piece.time_base = None, _SAMPLE_RATE, Fraction(1, _SAMPLE_RATE)
        self._samples.write(piece)


def _coded(stream: int, packet: "av.Packet[av.stream.Stream]", duration: Fraction) -> Coded:
    return Coded(stream, bytes(packet), (packet.pts or 0) * Fraction(packet.time_base), duration, packet.is_keyframe)
