"""NVIDIA's codecs, where they really open. FFmpeg lists what it was built with, not what is there."""

import io
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache

import av
from av.codec.hwaccel import HWAccel

from streamcorrect.arrays import Size
from streamcorrect.media.encoders import Encoding

_NVENC_FORMATS = {"yuv420p": "yuv420p", "yuvj420p": "yuv420p", "yuv420p10le": "p010le"}


def with_nvenc(encoding: Encoding, size: Size) -> Encoding:
    """The same codec and quality number on the GPU; or unchanged, if that fails or would lose HDR10's metadata."""
    name, pixel_format = f"{encoding.codec}_nvenc", _NVENC_FORMATS.get(encoding.pixel_format)
    if not pixel_format or ":" in encoding.options.get("x265-params", "") or not encodes(name, pixel_format, size):
        return encoding
    options = {"preset": "p5", "rc": "vbr", "cq": encoding.options["crf"], "b": "0", "bf": "0"}
    return replace(encoding, encoder=name, pixel_format=pixel_format, options=options)


@cache
def encodes(encoder: str, pixel_format: str, size: Size = (256, 256)) -> bool:
    with suppress(av.FFmpegError, ValueError):
        context = av.VideoCodecContext.create(encoder, "w")
        assert isinstance(context, av.VideoCodecContext)
        context.width, context.height = size
        context.pix_fmt, context.time_base = pixel_format, Fraction(1, 30)
        context.options = {"x265-params": "log-level=none"} if encoder == "libx265" else {}
        return bool(context.encode(av.VideoFrame(*size, pixel_format)) + context.encode(None))
    return False


@cache
def nvdec() -> HWAccel | None:
    """It falls back to software by itself for a codec or size that the card lacks."""
    hardware, buffer = HWAccel("cuda", allow_software_fallback=True), io.BytesIO()
    with av.open(buffer, "w", format="nut") as trial:
        stream = trial.add_stream("libx264", width=256, height=256)
        trial.mux(stream.encode(av.VideoFrame(256, 256, "yuv420p")) + stream.encode())
    with (
        suppress(av.FFmpegError, ValueError, RuntimeError),
        av.open(io.BytesIO(buffer.getvalue()), "r", hwaccel=hardware) as trial,
    ):
        if list(trial.decode(video=0)) and trial.streams.video[0].codec_context.is_hwaccel:
            return hardware
    return None
