"""A sound track in the output: copied, or encoded again, and in either case kept in step with the picture.

Many players count samples and ignore timestamps, so a hole is filled with silence and an overlap is cut."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import cast

import av
import av.filter

from streamcorrect.errors import MediaError
from streamcorrect.media.decode.filters import pulled
from streamcorrect.media.decode.timeline import Packet, span_of

_JITTER = Fraction(8, 100)  # seconds by which a packet may be early or late, and be left so
_NEAR_A_SEAM = Fraction(1, 2)  # seconds; there, nothing is put down to jitter
_ENCODERS = {"aac": "aac", "ac3": "ac3", "eac3": "eac3", "mp2": "mp2", "mp3": "libmp3lame"}  # of splicable silence
_BITS_A_CHANNEL = 128_000  # a second
_ADTS_HEADER = 7
_AAC_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000)
_OPUS_SILENCE, _OPUS_PACKET = b"\xf8\xff\xfe", Fraction(1, 50)


class CopiedSound:
    def __init__(self, source: av.AudioStream, track: av.AudioStream, seams: list[Fraction], pre_roll: bool) -> None:
        """`pre_roll` says whether the container can hide the sound before 0."""
        self._source, self._track, self._seams, self._pre_roll = source, track, seams, pre_roll
        self._container = track.container.format.name
        self._end = Fraction(0) if self._container == "avi" else None  # AVI cannot start a track late
        self._slip, self._has_whole_packets = Fraction(0), False
        self._adts: bytes | None = None
        self._last_dts: int | None = None
        self.broken = 0

    def convert(self, packet: Packet) -> Iterator[Packet]:
        begins, ends = span_of(packet) or (Fraction(0), Fraction(0))
        if begins < 0 and not self._pre_roll:
            return
        if not self._is_intact(packet):
            self.broken += 1
            return
        length = self._played_length(ends - begins)
        if self._end is not None and length:
            exact = not self._end or any(abs(seam - self._end) < _NEAR_A_SEAM for seam in self._seams[-3:])
            tolerance = length / 2 if exact else max(length / 2, _JITTER)
            late = begins - self._end
            if late < -tolerance:
                return
            if late > tolerance and (silence := self._silence_like(packet)):
                for _ in range(round(late / length)):
                    filler = av.Packet(silence)
                    filler.time_base, filler.duration, filler.is_keyframe = packet.time_base, packet.duration, True
                    yield self._placed(filler, self._end, length)
            if self._container == "avi":  # which only counts packets
                self._slip = self._end - begins
            elif exact or late > tolerance:
                self._slip = self._end - begins if abs(self._end - begins) <= length else Fraction(0)
        yield self._placed(packet, begins + self._slip, length)

    def flush(self) -> Iterator[Packet]:
        yield from ()

    def _played_length(self, stated: Fraction) -> Fraction:
        """Containers round a packet's length, and shorten the last one's, but the decoder gives whole packets."""
        like = self._source.codec_context
        whole = Fraction(like.frame_size, like.sample_rate)
        self._has_whole_packets |= abs(stated - whole) < whole / 10
        return whole if self._has_whole_packets else stated

    def _placed(self, packet: Packet, begins: Fraction, length: Fraction) -> Packet:
        stated = (packet.duration or 0) * packet.time_base
        rate = self._source.codec_context.sample_rate  # a source's own clock may be too coarse for short packets
        ticks, packet.time_base, packet.duration = round(begins * rate), Fraction(1, rate), round(stated * rate)
        packet.pts = packet.dts = self._last_dts = ticks if self._last_dts is None else max(ticks, self._last_dts + 1)
        packet.stream, self._end = self._track, begins + length
        return packet

    def _is_intact(self, packet: Packet) -> bool:
        """Check an AAC packet's header. Outside MPEG-TS the headers are stripped, so each must be like the first."""
        if self._source.codec_context.name != "aac" or self._source.codec_context.extradata:
            return True
        header = bytes(packet)[:_ADTS_HEADER]
        if len(header) < _ADTS_HEADER or int.from_bytes(header[:2]) & 0xFFF6 != 0xFFF0:
            return False
        self._adts = self._adts or header
        if self._container != "mpegts" and (int.from_bytes(header[2:4]) ^ int.from_bytes(self._adts[2:4])) & 0xFDC0:
            raise MediaError("the sound changes its rate or channels part of the way in; name the output .ts")
        return True

    def _silence_like(self, packet: Packet) -> bytes:
        name = self._source.codec_context.codec.canonical_name
        if name.startswith("pcm_s"):
            return bytes(packet.size)
        if name == "pcm_bluray":
            return bytes(packet)[:4] + bytes(packet.size - 4)
        if name == "opus" and self._source.codec_context.channels <= 2 and self._container != "mpegts":
            return _OPUS_SILENCE if (packet.duration or 0) * packet.time_base == _OPUS_PACKET else b""
        if self._adts and self._silence:
            size = _ADTS_HEADER + len(self._silence)
            settings = int.from_bytes(self._adts[:4]) & 0xFFFFFFFC | 1 << 16  # with no checksum
            return (settings << 24 | size << 13 | 0x1FFC).to_bytes(_ADTS_HEADER) + self._silence
        return self._silence

    @cached_property
    def _silence(self) -> bytes:
        """One packet of silence, or nothing if this codec's packets cannot be spliced."""
        like = self._source.codec_context
        with suppress(KeyError, av.FFmpegError, ValueError):
            encoder = cast(av.AudioCodecContext, av.CodecContext.create(_ENCODERS[like.codec.canonical_name], "w"))
            encoder.sample_rate, encoder.layout = like.sample_rate, like.layout
            encoder.format = samples = cast(list[av.AudioFormat], encoder.codec.audio_formats)[0]
            encoder.bit_rate = like.bit_rate or 0
            encoder.options = {"reservoir": "0"} if encoder.codec.canonical_name == "mp3" else {}
            quiet = av.AudioFrame(samples, like.layout, 8192)
            quiet.sample_rate = like.sample_rate
            for plane in quiet.planes:
                plane.update(bytes(plane.buffer_size))
            return bytes(encoder.encode(quiet)[2])  # the first ones carry the encoder's name
        return b""


class EncodedSound:
    def __init__(self, source: av.AudioStream, track: av.AudioStream, until: Fraction | None) -> None:
        self._source, self._track, self._until = source, track, until
        self._graph: tuple[object, av.filter.Graph] | None = None
        self._samples = 0
        self.broken = 0

    def convert(self, packet: Packet) -> Iterator[Packet]:
        try:
            frames = self._source.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.broken += 1
            return
        for frame in frames:
            form = f"sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}:channel_layout={frame.layout.name}"
            form += f":time_base={packet.time_base}"
            if not self._graph or self._graph[0] != form:
                yield from self._filtered(None)
                self._graph = form, self._new_graph(form, frame.sample_rate)
            yield from self._filtered(frame)

    def flush(self) -> Iterator[Packet]:
        yield from self._filtered(None)
        yield from self._track.encode(None)

    def _new_graph(self, form: str, rate: int) -> av.filter.Graph:
        graph, encoder = av.filter.Graph(), self._track.codec_context
        samples = encoder.format.name  # type: ignore[union-attr]
        resumes = self._samples * rate // encoder.sample_rate
        steps = [("abuffer", form), ("aresample", f"async=1:min_hard_comp=0.01:first_pts={resumes}")]
        steps += [("atrim", f"end={float(self._until):f}")] if self._until else []
        steps += [("aformat", f"f={samples}:r={encoder.sample_rate}:cl={encoder.layout.name}")]
        graph.link_nodes(*(graph.add(*step) for step in steps), graph.add("abuffersink")).configure()
        return graph

    def _filtered(self, frame: av.AudioFrame | None) -> Iterator[Packet]:
        if not self._graph:
            return
        with suppress(av.EOFError):  # past the end of the trim
            self._graph[1].push(frame)
        for piece in cast(Iterator[av.AudioFrame], pulled(self._graph[1])):
            piece.pts, piece.time_base = self._samples, Fraction(1, piece.sample_rate)
            self._samples += piece.samples
            yield from self._track.encode(piece)


def aac_header(source: av.AudioStream) -> bytes | None:
    """The AudioSpecificConfig of plain AAC, which MPEG-TS repeats in each packet instead."""
    like = source.codec_context
    if like.profile != "LC" or like.sample_rate not in _AAC_RATES or like.channels > 6:
        return None
    return (2 << 11 | _AAC_RATES.index(like.sample_rate) << 7 | like.channels << 3).to_bytes(2)


def add_encoded_track(output: av.container.OutputContainer, source: av.AudioStream, codec: str) -> av.AudioStream:
    like = source.codec_context
    rates = av.Codec(codec, "w").audio_rates
    rate = like.sample_rate if not rates or like.sample_rate in rates else 48000
    layout = like.layout.name
    if codec in ("aac", "libopus") and (like.channels <= 2 or "channels" in layout or codec == "libopus"):
        layout = f"{like.channels}c"  # the usual layout for so many
    track = cast(av.AudioStream, output.add_stream(codec, rate, layout=layout))
    if like.format and like.format.name in [option.name for option in track.codec_context.codec.audio_formats or ()]:
        track.codec_context.format = like.format
    track.codec_context.bit_rate = _BITS_A_CHANNEL * like.channels
    return track
