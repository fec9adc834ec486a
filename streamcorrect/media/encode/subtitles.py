"""Subtitles in the output: copied, or put into the container's own kind of text."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import cast

import av
from av.container import OutputContainer
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from streamcorrect.media.decode.timeline import Packet, span_of

TEXT_CODECS = ("mov_text", "subrip", "webvtt", "ass", "text")
OWN_TEXT = {"mp4": "mov_text", "mov": "mov_text", "matroska": "subrip", "webm": "webvtt"}
_MILLISECOND = Fraction(1, 1000)


class Subtitles:
    """Retimes a subtitle track. `converted` is what to turn its `codec` into, or None if it is copied."""

    def __init__(self, codec: str, track: Stream, converted: str | None, until: Fraction | None) -> None:
        self._codec, self._track = codec, track
        self._converted, self._until = converted, until
        self._last_dts = -1

    def convert(self, packet: Packet) -> Iterator[Packet]:
        begins, ends = span_of(packet) or (Fraction(0), Fraction(0))
        if ends <= 0 > begins:
            return
        begins, ends, time_base = max(begins, Fraction(0)), min(ends, self._until or ends), packet.time_base
        if self._converted:
            if not (text := _plain_text(bytes(packet), self._codec)):
                return
            packet = av.Packet(len(text).to_bytes(2) + text if self._converted == "mov_text" else text)
            packet.time_base, packet.is_keyframe = time_base, True
        packet.pts = packet.dts = self._last_dts = max(round(begins / time_base), self._last_dts + 1)
        packet.duration, packet.stream = round((ends - begins) / time_base), self._track
        yield packet

    def flush(self) -> Iterator[Packet]:
        yield from ()


def add_text_track(output: OutputContainer, codec: str) -> Stream:
    """Add a track for plain text. Its encoder only writes the track's header."""
    track = cast(SubtitleStream, output.add_stream(codec))
    track.time_base = track.codec_context.time_base = _MILLISECOND
    track.codec_context.subtitle_header = b"[Script Info]\n"  # type: ignore[attr-defined]
    return track


def _plain_text(data: bytes, codec: str) -> bytes:
    if codec == "mov_text":
        return data[2 : 2 + int.from_bytes(data[:2])]
    if codec == "ass":
        data = re.sub(rb"\\[Nn]", b"\n", data.split(b",", 8)[-1])
    return re.sub(rb"</?[a-z][^>]*>|\{\\[^}]*\}", b"", data)[: (1 << 16) - 1]
