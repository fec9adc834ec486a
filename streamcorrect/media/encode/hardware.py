"""The machine's own codecs. FFmpeg lists what it was built with, not what is there, so each is tried before use."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel

from streamcorrect.errors import SettingsError
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.encode import trials
from streamcorrect.media.encode.encoders import DEFAULT_CRF, Encoding, default_encoding, rate_options
from streamcorrect.media.encode.form import Form
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

Options = dict[str, str]


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    encoder: str  # FFmpeg's name, with {} for the codec
    options: Options
    quality: Callable[[int, str], Options]  # for a quantiser from 1 to 51, and a codec
    decoder: str | None = None  # FFmpeg's kind of device


def _index(quantiser: int, codec: str) -> str:
    """The quantiser on the codec's own scale; AV1's runs to 255."""
    return str(4 * quantiser if codec == "av1" else quantiser)


def _percent(quantiser: int) -> int:
    return round(100 - 1.5 * quantiser)


def _nvenc(quantiser: int, codec: str) -> Options:
    return {"rc": "constqp", "qp": _index(quantiser, codec)}  # its constant-quality mode is capped at the level's rate


def _video_toolbox(quantiser: int, codec: str) -> Options:
    return {"flags": "+qscale", "global_quality": str(_percent(quantiser) * _LAMBDA)}


def _quick_sync(quantiser: int, codec: str) -> Options:
    return {"global_quality": str(quantiser)}


def _amf(quantiser: int, codec: str) -> Options:
    return {"rc": "cqp", "qp_i": _index(quantiser, codec), "qp_p": _index(quantiser, codec)}


def _media_foundation(quantiser: int, codec: str) -> Options:
    return {"rate_control": "quality", "quality": str(_percent(quantiser))}


ENGINES = (
    Engine("NVIDIA", "{}_nvenc", {"preset": "p5"}, _nvenc, decoder="cuda"),
    Engine("VideoToolbox", "{}_videotoolbox", {}, _video_toolbox, decoder="videotoolbox"),
    Engine("Quick Sync", "{}_qsv", {"preset": "medium"}, _quick_sync),
    Engine("AMF", "{}_amf", {"quality": "quality"}, _amf),
    Engine("Windows", "{}_mf", {"hw_encoding": "1"}, _media_foundation, decoder="d3d11va"),  # any maker's
)
_LAMBDA = 118  # FFmpeg's FF_QP2LAMBDA
_PIXEL_FORMATS = {"yuv420p": "nv12", "yuvj420p": "nv12", "yuv420p10le": "p010le"}
_EVERY_ENCODER = {"bf": "0", "g": "250"}  # older chips have no B-frames, and each has its own gap between keyframes
_FINER = (0, 3, 6, 9)  # steps below the software's quality number, tried in turn; no two makers' scales are alike
_LEAST_PIXELS = 640 * 360  # smaller pictures take less time in software than a trial does

_decoders: dict[object, HWAccel | None] = {}


def with_hardware(software: Encoding, form: Form, settings: Settings) -> Encoding:
    """Replace the software encoding with a hardware one, where `--encoder` allows it and a trial passes."""
    if settings.encoder == "software" or (settings.encoder == "auto" and not _may_replace(software, form, settings)):
        return software
    faults = []
    for engine in ENGINES:
        steps, fault = encoder_trial(engine, software.codec, software.pixel_format, form)
        if not fault:
            crf = DEFAULT_CRF[software.codec] - steps if settings.crf is None else settings.crf
            encoding = _encoding(engine, software, crf, settings.bitrate)
            log.info("Encoding with %s", encoding.encoder)
            return encoding
        if fault != trials.ABSENT:
            faults.append(f"{engine.name}: {fault}")
    if settings.encoder == "hardware":
        job = "{} at {}x{} {}".format(software.codec, *form.size, software.pixel_format)
        raise SettingsError(f"no hardware encoder here does {job}" + "".join(f"; {fault}" for fault in faults))
    return software


@cache
def encoder_trial(engine: Engine, codec: str, pixel_format: str, form: Form) -> tuple[int, str | None]:
    """Return how many steps finer the engine must be set to match the software's default, and its fault, if any."""
    if codec not in DEFAULT_CRF or pixel_format not in _PIXEL_FORMATS:
        return 0, trials.ABSENT
    software, fault = default_encoding(codec, pixel_format), None
    for steps in _FINER:
        fault = trials.encoder_fault(_encoding(engine, software, DEFAULT_CRF[codec] - steps), software, form)
        if fault != trials.WORSE:
            break
    return steps, fault


def encoders_of(codec: str, pixel_format: str = "yuv420p") -> dict[str, str | None]:
    """The engines that open for 1080p, each with its fault, if it has one."""
    faults = {engine.name: encoder_trial(engine, codec, pixel_format, Form((1920, 1080)))[1] for engine in ENGINES}
    return {name: fault for name, fault in faults.items() if fault != trials.ABSENT}


def decoder_for(path: Path) -> HWAccel | None:
    """Find a device that decodes the start of this file, or of an earlier one like it, exactly as the software does."""
    if not any(decoders_of("h264")):  # which every device decodes; this spares opening the file
        return None
    with open_video(path) as (_, video):
        coded = video.codec_context
        codec, kind = coded.name, (ENGINES, coded.name, coded.profile, coded.width, coded.height, coded.pix_fmt)
        if coded.width * coded.height < _LEAST_PIXELS:
            return None
    if kind not in _decoders:
        _decoders[kind] = next((device for _, device in decoders_of(codec) if trials.decodes_alike(path, device)), None)
    return _decoders[kind]


def decoders_of(codec: str) -> Iterator[tuple[Engine, HWAccel]]:
    """Yield the devices that open. Each falls back to software by itself for a size or profile that it lacks."""
    for engine in ENGINES:
        if engine.decoder and (device := _device(engine.decoder, codec)):
            yield engine, device


@cache
def _device(kind: str, codec: str) -> HWAccel | None:
    try:
        device = HWAccel(kind, allow_software_fallback=True)
        return device if av.CodecContext.create(codec, "r", device).is_hwaccel else None
    except (av.FFmpegError, ValueError):
        return None


def _may_replace(software: Encoding, form: Form, settings: Settings) -> bool:
    is_tuned = settings.crf is not None or settings.preset  # those two mean the software encoder's
    return not is_tuned and not software.kept_hdr and form.size[0] * form.size[1] >= _LEAST_PIXELS


def _encoding(engine: Engine, software: Encoding, crf: float, bitrate: int | None = None) -> Encoding:
    quantiser = min(max(round(crf), 1), 51)
    quality = rate_options(bitrate) if bitrate else engine.quality(quantiser, software.codec)
    return replace(
        software,
        encoder=engine.encoder.format(software.codec),
        pixel_format=_PIXEL_FORMATS[software.pixel_format],
        options=_EVERY_ENCODER | engine.options | quality,
        kept_hdr=(),
        is_hardware=True,
    )
