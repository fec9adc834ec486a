"""Finds the setting at which a hardware encoder is as good as the software one, and checks it on a job's own form."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import cast

import av
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.media.cuda_frames import on_gpu
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.encode import trial_footage, trials
from streamcorrect.media.encode.chip import AV1_SITINGS, ChipEncoder
from streamcorrect.media.encode.encoders import DEFAULT_CRF, Encoding
from streamcorrect.media.encode.engines import Engine
from streamcorrect.media.encode.form import Form
from streamcorrect.media.encode.trial_footage import Planes, frames_of
from streamcorrect.media.picture import FULL_RANGE
from streamcorrect.media.rationals import fraction_of

ABSENT, WORSE = "it does not open", "its picture is worse than the software encoder's"

_FRAMES, _FRAMES_OF_JOB = 40, 6
_STEPS = range(10, -14, -1)  # from the software's quality number, coarsest first; no two makers' scales are alike
_FINER_FOR_JOB = (0, 2, 4)  # some scales change with the size
_ONE_DECIBEL = 1.26
# Times the software's mean squared error in luma. Newer codecs gain more from a long still scene than a trial shows.
_MOST_ERROR = {"h264": 1, "hevc": 1 / _ONE_DECIBEL, "av1": 1 / _ONE_DECIBEL}
_DECODERS = {"av1": "libdav1d"}


@dataclass(frozen=True)
class Verdict:
    fault: str | None = None
    quantiser: int = 0
    b_frames: bool = False


class _Fault(Exception):
    """Why the engine cannot stand in for the software."""


def calibrate(engine: Engine, software: Encoding, rate: Fraction) -> Verdict:
    """Find the coarsest quantiser that matches this software encoding, with B-frames if they work."""
    form = Form(trial_footage.SIZE, rate, 1 / rate)
    for b_frames in (True, False) if engine.may_reorder(software) else (False,):
        try:
            return Verdict(None, _matching_quantiser(engine, software, form, b_frames), b_frames)
        except _Fault as fault:
            verdict = Verdict(str(fault))
    return verdict


def check(engine: Engine, software: Encoding, form: Form, calibrated: Verdict, on_cuda: bool = False) -> Verdict:
    """Check that frames of this form come back with their times and tags, and as good as small, plain ones do."""
    footage = trial_footage.pictures(_FRAMES_OF_JOB)
    width, height = map(min, form.size, trial_footage.SIZE)

    def errors(form: Form, finer: int, on_cuda: bool) -> Array:
        encoding = engine.encoding(software, calibrated.quantiser - finer, calibrated.b_frames)
        return _by_chip(replace(encoding, takes_cuda_frames=on_cuda), software, form, footage)

    try:
        most = _ONE_DECIBEL * errors(Form((width, height), form.rate, form.time_base), 0, False)
        for finer in (0,) if on_cuda else _FINER_FOR_JOB:
            if (errors(form, finer, on_cuda) <= most).all():
                return replace(calibrated, quantiser=calibrated.quantiser - finer)
    except _Fault as fault:
        return Verdict("it does not open for this size and rate" if str(fault) == ABSENT else str(fault))
    return Verdict(WORSE)


def _matching_quantiser(engine: Engine, software: Encoding, form: Form, b_frames: bool) -> int:
    quantisers = [DEFAULT_CRF[software.codec] + steps for steps in _STEPS]
    _check_opens(engine.encoding(software, quantisers[0], b_frames), form)  # most do not, and the rest takes a second
    footage = trial_footage.pictures(_FRAMES)
    allowed = np.array([_MOST_ERROR[software.codec], _ONE_DECIBEL, _ONE_DECIBEL])
    most = allowed * _round_trip(form.opened(software).encode, software, form, footage)

    def matches(quantiser: int) -> bool:
        return bool((_by_chip(engine.encoding(software, quantiser, b_frames), software, form, footage) <= most).all())

    if (index := bisect_left(quantisers, True, key=matches)) == len(quantisers):
        raise _Fault(WORSE)
    return quantisers[index]


def _check_opens(encoding: Encoding, form: Form) -> None:
    try:
        form.opened(encoding)
    except (av.FFmpegError, ValueError) as error:
        raise _Fault(ABSENT) from error


def _by_chip(encoding: Encoding, software: Encoding, form: Form, footage: list[Planes]) -> Array:
    def encode(frame: av.VideoFrame | None) -> list[Packet]:
        if frame is not None and encoding.takes_cuda_frames:
            levels = {"src_color_range": frame.color_range, "dst_color_range": frame.color_range}
            frame = on_gpu(frame.reformat(format=encoding.pixel_format, **levels))  # type: ignore[arg-type]
        return encoder.encode(frame)

    try:
        encoder = ChipEncoder(encoding, form)
        return _round_trip(encode, software, form, footage)
    except HardwareError as error:
        raise _Fault(str(error) if encoder.has_opened else ABSENT) from error
    except av.FFmpegError as error:
        raise _Fault(f"its stream cannot be tagged or decoded ({str(error.strerror).lower()})") from error


def _round_trip(
    encode: Callable[[av.VideoFrame | None], list[Packet]], software: Encoding, form: Form, footage: list[Planes]
) -> Array:
    """Return each plane's mean squared error. There is no container, whose tags would hide the stream's own."""
    packets = [packet for frame in frames_of(footage, software.pixel_format, form) for packet in encode(frame)]
    packets += encode(None)
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(_DECODERS.get(software.codec, software.codec), "r"))
    decoded = (frame for packet in (*packets, None) for frame in decoder.decode(packet))
    errors: list[Array] = []
    for frame in frames_of(footage, software.pixel_format, form):
        if (back := next(decoded, None)) is None or back.pts != frame.pts:
            raise _Fault("it loses frames, or moves them in time")
        if not errors or back.key_frame:
            _check_tags(back, frame, software.codec, form, fraction_of(decoder.sample_aspect_ratio or 1))
        errors.append(trials.errors_between(back, frame))
    return np.mean(errors, axis=0)


def _check_tags(back: av.VideoFrame, sent: av.VideoFrame, codec: str, form: Form, aspect: Fraction) -> None:
    found = trials.tags_of(back)
    wanted = trials.tags_of(sent) | {"range": form.color_range == FULL_RANGE, "chroma siting": form.siting}
    if codec != "av1":  # which leaves it to the container
        found["pixel aspect"], wanted["pixel aspect"] = aspect, form.pixel_aspect or 1
    elif form.siting not in AV1_SITINGS:
        del wanted["chroma siting"]
    if wrong := [name for name, value in wanted.items() if found[name] != value]:
        raise _Fault(f"it changes the {' and '.join(wrong)}")
