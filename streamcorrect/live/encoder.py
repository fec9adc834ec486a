"""One H.264 and AAC encode, shared by every sink that takes packets."""

import io
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av
import numpy as np

from streamcorrect.live.video_encoder import VideoEncoder
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.settings import Settings

_SAMPLE_RATE, _AAC_FRAME = 48000, 1024
_SYNC_TOLERANCE = 0.04  # seconds by which sound may drift before it is padded or cut
_SILENCE_AFTER = 1.0  # seconds without sound, after which silence is sent so that muxers do not wait for it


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


class Encoder:
    def __init__(self, first: av.VideoFrame, rate: Fraction, with_audio: bool, settings: Settings) -> None:
        self._video, self._period = VideoEncoder(first, rate, settings), 1 / rate
        self._holder = av.open(io.BytesIO(), "w", format="nut")  # gets no packets; sinks copy its stream
        self._audio = None
        if with_audio:
            self._audio = self._holder.add_stream("aac", _SAMPLE_RATE, layout="stereo", bit_rate=160_000)
            self._holder.start_encoding()
        self._samples = av.AudioFifo()
        self._resampler: tuple[object, av.AudioResampler] | None = None
        self._next_sample: int | None = None  # the time of the first sample in `_samples`

    @property
    def streams(self) -> list[av.stream.Stream]:
        """Templates for the packets that came last."""
        return [self._video.stream, *self._holder.streams]

    def encode(self, frame: av.VideoFrame, time: float, sounds: deque[tuple[av.AudioFrame, float]]) -> list[Coded]:
        """Encode a picture, and the sound that has arrived since the last one."""
        coded = [_coded(0, packet, self._period) for packet in self._video.encode(frame, time)]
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
        return [_coded(0, packet, self._period) for packet in self._video.flush()]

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


def _coded(stream: int, packet: Packet, duration: Fraction) -> Coded:
    return Coded(stream, bytes(packet), (packet.pts or 0) * packet.time_base, duration, packet.is_keyframe)
