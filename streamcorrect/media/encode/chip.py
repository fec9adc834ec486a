"""Runs a hardware encoder, and gives its packets the times and tags that it would round, rename or leave out."""

import io
from dataclasses import replace
from typing import cast, get_args

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from streamcorrect.media.cuda_frames import is_cuda
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.timeline import DecodingClock, Packet
from streamcorrect.media.encode.encoders import Encoding, default_encoding
from streamcorrect.media.encode.form import Form
from streamcorrect.media.picture import FULL_RANGE, ChromaSiting, for_encoder

AV1_SITINGS = {"left": "vertical", "topleft": "colocated"}  # it cannot state the others


class ChipEncoder:
    """It opens at the first frame, since NVENC takes a CUDA frame's context from that. Every failure of the encoder is
    a `HardwareError`."""

    def __init__(self, encoding: Encoding, form: Form) -> None:
        self._encoding, self._form = encoding, form
        self._context: av.VideoCodecContext | None = None
        self._stream: av.VideoStream | None = None
        self._reformatter, self._retagger = VideoReformatter(), BitStreamFilterContext(*_retagging(encoding, form))
        self._depth = 0 if encoding.options["bf"] == "0" else 2  # B-frames may refer to one among them
        self._clock, self._last_dts = DecodingClock(self._depth), -float("inf")
        self._times: dict[int | None, tuple[int | None, int]] = {}  # each held frame's, by its number
        self._count = 0
        self._headers = b""  # the parameter sets, which come with the first packet

    @property
    def has_opened(self) -> bool:
        return self._context is not None and self._context.is_open

    @property
    def frames_held(self) -> int:
        return len(self._times)

    def add_stream(self, output: OutputContainer) -> av.VideoStream:
        """Add a track for the packets. The file's header must not be written before the first of them has come."""
        # PyAV opens an encoder for every new track but one made from a template.
        with av.open(io.BytesIO(), "w", format="matroska") as holder:
            encoder = default_encoding(self._encoding.codec, "yuv420p").encoder
            template = cast(av.VideoStream, holder.add_stream(encoder, self._form.rate))
            self._stream = output.add_stream_from_template(template, opaque=True)
        self._form.describe(self._stream.codec_context, self._encoding.pixel_format)
        self._stream.codec_context.reorder_depth = self._depth
        self._stream.time_base = self._form.time_base
        return self._stream

    def encode(self, frame: av.VideoFrame | None) -> list[Packet]:
        """Encode a frame or, with None, finish. The times are on the form's clock."""
        try:
            packets = self._flushed() if frame is None else self._sent(frame)
            restored = [self._restored(packet) for packet in packets]
        except (av.FFmpegError, ValueError) as error:
            raise HardwareError("encoder", getattr(error, "strerror", error)) from error
        if frame is None and self._times:
            raise HardwareError("encoder", "it loses frames")
        return restored

    def _sent(self, frame: av.VideoFrame) -> list[Packet]:
        if self._context is None:
            self._context = self._context_for(frame)
        given = for_encoder(frame, self._context, self._reformatter)
        # Quick Sync rounds times to 90 kHz and Media Foundation to 10 MHz, but a frame's number survives both.
        times = self._times[self._count] = frame.pts, frame.duration
        given.pts, given.duration, given.time_base = self._count, 1, 1 / self._form.rate
        self._count += 1
        try:
            return self._context.encode(given)
        finally:
            (given.pts, given.duration), given.time_base = times, self._form.time_base  # it may be the caller's own

    def _context_for(self, first: av.VideoFrame) -> av.VideoCodecContext:
        numbered = replace(self._form, time_base=1 / self._form.rate)
        if not (self._encoding.takes_cuda_frames and is_cuda(first)):
            return numbered.opened(self._encoding)
        context = numbered.encoder(self._encoding)
        context.pix_fmt, context.sw_format = "cuda", self._encoding.pixel_format  # type: ignore[assignment]
        return context

    def _flushed(self) -> list[Packet]:
        return [] if self._context is None else self._context.encode(None)

    def _restored(self, coded: Packet) -> Packet:
        if (times := self._times.pop(coded.pts, None)) is None:
            raise HardwareError("encoder", "it moves frames in time")
        is_keyframe = coded.is_keyframe
        packet: Packet = av.Packet(self._retagged(coded) if is_keyframe else bytes(coded))
        if not self._headers:
            raise HardwareError("encoder", "it does not begin with a keyframe and its headers")
        (packet.pts, packet.duration), packet.time_base, packet.is_keyframe = times, self._form.time_base, is_keyframe
        packet.dts = self._clock.latest(packet)
        if packet.dts < self._last_dts:
            raise HardwareError("encoder", "it reorders frames further than it was told")
        self._last_dts = packet.dts
        if self._stream:
            packet.stream = self._stream
        return packet

    def _retagged(self, keyframe: Packet) -> bytes:
        """Return a keyframe's content, with headers that hold the form's tags."""
        (packet,) = self._retagger.filter(keyframe)
        if not packet.has_sidedata("new_extradata"):
            return self._headers + bytes(packet)
        headers = bytes(packet.get_sidedata("new_extradata"))
        if self._headers and headers != self._headers:  # an MP4 keeps only the first
            raise HardwareError("encoder", "it changes its headers on the way")
        if self._stream and not self._headers:
            self._stream.codec_context.extradata = headers
        self._headers = headers
        return bytes(packet)


def _retagging(encoding: Encoding, form: Form) -> tuple[str, str]:
    """Return the bitstream filters that write the tags into the headers and hand those out, and their codec."""
    is_full = form.color_range == FULL_RANGE
    tags: dict[str, object] = {
        "transfer_characteristics": int(form.transfer),
        "matrix_coefficients": int(form.colorspace),
    }
    if encoding.codec == "av1":
        tags |= {"color_primaries": int(form.primaries), "color_range": "pc" if is_full else "tv"}
        tags["chroma_sample_position"] = AV1_SITINGS.get(form.siting, "unknown")
    else:
        tags |= {"colour_primaries": int(form.primaries), "video_full_range_flag": int(is_full)}
        tags["chroma_sample_loc_type"] = get_args(ChromaSiting).index(form.siting)
        if form.pixel_aspect:
            tags["sample_aspect_ratio"] = f"{form.pixel_aspect.numerator}/{form.pixel_aspect.denominator}"
    options = ":".join(f"{name}={value}" for name, value in tags.items())
    return f"{encoding.codec}_metadata={options},extract_extradata", encoding.codec
