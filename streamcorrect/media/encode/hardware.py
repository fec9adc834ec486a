"""The machine's own codecs. FFmpeg lists what it was built with, not what is there, so each is tried before use."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel

from streamcorrect.cuda.driver import CudaError
from streamcorrect.errors import SettingsError
from streamcorrect.media.decode.nvdec import context_for, nvdec
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.encode import trials
from streamcorrect.media.encode.encoder_trial import ABSENT, Verdict, calibrate, check
from streamcorrect.media.encode.encoders import DEFAULT_CRF, Encoding, default_encoding, live_encoding
from streamcorrect.media.encode.engines import ENGINES, Engine
from streamcorrect.media.encode.form import Form
from streamcorrect.media.frames import SEMI_PLANAR_TWINS
from streamcorrect.settings import Settings
from streamcorrect.verdicts import remembered

log = logging.getLogger(__name__)

_LEAST_PIXELS = 640 * 360  # smaller pictures take less time in software than a trial does
_DRIVER_570 = 12080  # the CUDA version that it reports
_OLD_DRIVER = "its driver is older than 570, which NVENC needs"


class _NotInstalled(Exception):
    """Finding that out costs less than remembering it."""


def with_hardware(software: Encoding, form: Form, settings: Settings) -> Encoding:
    """Replace the software encoding with a hardware one, where `--encoder` allows it and a trial passes."""
    if settings.encoder == "software" or (settings.encoder == "auto" and not _may_replace(software, form, settings)):
        return software
    faults = []
    for engine in ENGINES:
        verdict = encoder_verdict(engine, software, form)
        if not verdict.fault:
            quantiser = verdict.quantiser if settings.crf is None else settings.crf
            encoding = engine.encoding(software, quantiser, verdict.b_frames, settings.bitrate)
            log.info("Encoding with %s", encoding.encoder)
            return replace(encoding, takes_cuda_frames=_takes_cuda_frames(engine, software, form, verdict))
        if verdict.fault == _OLD_DRIVER and settings.encoder == "auto":
            _warn_of_old_driver()
        if verdict.fault != ABSENT:
            faults.append(f"{engine.name}: {verdict.fault}")
    if settings.encoder == "hardware":
        job = "{} at {}x{} {}".format(software.codec, *form.size, software.pixel_format)
        raise SettingsError(f"no hardware encoder here does {job}" + "".join(f"; {fault}" for fault in faults))
    return software


def encoder_verdict(engine: Engine, software: Encoding, form: Form) -> Verdict:
    """Say how the engine must be set to match the software's default on frames of this form, or why it cannot be."""
    if software.codec not in DEFAULT_CRF or software.pixel_format not in SEMI_PLANAR_TWINS:
        return Verdict(ABSENT)
    standard, rate = _standard(software), Fraction(max(round(form.rate), 1))  # x264's quality falls as the rate rises
    question = ["quality", standard, rate, engine.encoding(standard, DEFAULT_CRF[software.codec], b_frames=False)]
    try:
        calibrated = _remembered(engine, question, partial(calibrate, engine, standard, rate))
    except _NotInstalled:
        return Verdict(ABSENT)
    if calibrated.fault == ABSENT and (engine.driver or _DRIVER_570) < _DRIVER_570:
        return Verdict(_OLD_DRIVER)
    return calibrated if calibrated.fault else _checked(engine, standard, form, calibrated, on_cuda=False)


def encoders_of(codec: str, pixel_format: str = "yuv420p") -> dict[str, str | None]:
    """The engines that are installed, each with its fault at 1080p, if it has one."""
    software, form = default_encoding(codec, pixel_format), Form((1920, 1080))
    faults = {engine.name: encoder_verdict(engine, software, form).fault for engine in ENGINES}
    return {name: fault for name, fault in faults.items() if fault != ABSENT}


def decoder_for(path: Path) -> HWAccel | None:
    """Find a device that decodes the start of this file, or of an earlier one like it, exactly as the software does."""
    if not any(decoders_of("h264")):  # which every device decodes; this spares opening the file
        return None
    with open_video(path) as (_, video):
        coded = video.codec_context
        if coded.width * coded.height < _LEAST_PIXELS:
            return None
        codec, layout = coded.name, (coded.profile, coded.width, coded.height, coded.pix_fmt, coded.field_order)
        tags = (coded.color_range, coded.colorspace, coded.color_primaries, coded.color_trc)
        kind = [codec, layout, tags, (coded.extradata or b"").hex()]
    for engine, device in decoders_of(codec):
        question = ["decoder", engine.name, engine.driver, kind]
        if remembered(question, partial(trials.decodes_alike, path, device), ["av"]):
            return device
    return None


def decoders_of(codec: str) -> Iterator[tuple[Engine, HWAccel]]:
    """Yield the devices that open. Each falls back to software by itself for a size or profile that it lacks."""
    for engine in ENGINES:
        if engine.decoder and (device := _device(engine.decoder, codec)):
            yield engine, device


def _device(kind: str, codec: str) -> HWAccel | None:
    try:
        device = nvdec() if kind == "cuda" else HWAccel(kind, allow_software_fallback=True)
        with context_for(device):
            return device if av.CodecContext.create(codec, "r", device).is_hwaccel else None
    except (av.FFmpegError, ValueError, CudaError):
        return None


def _may_replace(software: Encoding, form: Form, settings: Settings) -> bool:
    is_tuned = settings.crf is not None or settings.preset  # those two mean the software encoder's
    return not is_tuned and not software.kept_hdr and form.size[0] * form.size[1] >= _LEAST_PIXELS


def _standard(software: Encoding) -> Encoding:
    """The encoding that an engine must match: this one with default settings."""
    if software.is_live:
        return live_encoding(Settings())
    pixel_format = software.pixel_format.replace("yuvj", "yuv")  # the form holds the range
    return default_encoding(software.codec, pixel_format, "avi" if software.container == "avi" else "mov")


def _takes_cuda_frames(engine: Engine, software: Encoding, form: Form, verdict: Verdict) -> bool:
    is_of_use = engine.is_nvidia and not software.is_live
    return is_of_use and not _checked(engine, _standard(software), form, verdict, on_cuda=True).fault


def _checked(engine: Engine, standard: Encoding, form: Form, calibrated: Verdict, on_cuda: bool) -> Verdict:
    form = replace(form, time_base=1 / form.rate)  # the encoder never sees the file's clock
    trial = partial(check, engine, standard, form, calibrated, on_cuda)
    return _remembered(engine, ["form", standard, form, calibrated, on_cuda], trial)


def _remembered(engine: Engine, question: list[object], trial: Callable[[], Verdict]) -> Verdict:
    def as_json() -> dict[str, object]:
        if (verdict := trial()).fault == ABSENT and not engine.driver:
            raise _NotInstalled
        return asdict(verdict)

    question = ["encoder", engine.name, engine.driver, *question]
    return Verdict(**remembered(question, as_json, ["av"], is_pass=lambda verdict: not verdict["fault"]))  # type: ignore[arg-type]


@cache
def _warn_of_old_driver() -> None:
    log.warning("NVIDIA's encoder is not used, since %s; update it", _OLD_DRIVER)
