"""Trying a hardware codec against the software one, before a file is trusted to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path
from typing import cast

import av
import cv2
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import VideoReformatter

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError
from streamcorrect.media.chroma import chroma_siting
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.encode.encoders import Encoding, default_encoding
from streamcorrect.media.encode.form import Form
from streamcorrect.media.metadata import sei
from streamcorrect.media.picture import for_encoder, from_frame, is_full_range, is_planar, to_planar
from streamcorrect.threads import keeping_priority

ABSENT, WORSE = "it does not open", "its picture is worse than the software encoder's"

_FRAMES = 6
_TILE, _PAN = 128, 3  # pixels, and pixels a frame
_REFERENCE_SIZE = (512, 256)  # the picture repeats, so the software, which is slow, need not encode all of it
_MOST_ERROR = 1.05  # times the software's mean squared error; 0.2 dB
_DECODERS = {"av1": "libdav1d"}


@dataclass(frozen=True)
class _Decoded:
    errors: Array  # each plane's mean squared error
    tags: dict[str, object]


class _Mismatch(Exception):
    """What came back is not what went in."""


def encoder_fault(hardware: Encoding, software: Encoding, form: Form) -> str | None:
    """Say why one encoder cannot stand in for the other at its default quality, or None if it can."""
    try:
        encoder = opened(hardware, form)
    except (av.FFmpegError, ValueError):
        return ABSENT
    width, height = map(min, form.size, _REFERENCE_SIZE)
    try:
        theirs = _round_trip(encoder, software, form)
        ours = _by_software(software.codec, software.pixel_format, replace(form, size=(width, height)))
    except av.FFmpegError as error:
        return f"it fails ({str(error.strerror).lower()})"
    except _Mismatch as mismatch:
        return str(mismatch)
    if wrong := [name for name, value in ours.tags.items() if theirs.tags[name] != value]:
        return f"it changes the {' and '.join(wrong)}"
    return WORSE if (theirs.errors > _MOST_ERROR * ours.errors).any() else None


def opened(encoding: Encoding, form: Form) -> av.VideoCodecContext:
    encoder = cast(av.VideoCodecContext, av.CodecContext.create(encoding.encoder, "w"))
    form.configure(encoder, encoding)
    with keeping_priority():
        encoder.open()
    return encoder


def decodes_alike(path: Path, device: HWAccel) -> bool:
    """Whether the device decodes the file's first frames, with every sample and tag as the software gives them."""
    try:
        for theirs, ours in zip(_first_frames(path, device), _first_frames(path, None), strict=True):
            if is_planar(theirs.format):  # a device interleaves the chroma, so this came from the software
                return False
            if ours.interlaced_frame:  # the deinterlacer takes only planar frames
                return False
            if _tags(theirs) != _tags(ours) or theirs.pts != ours.pts or _errors(theirs, ours).any():
                return False
            if not set(sei.side_data_of(theirs)) >= {*filter(_is_carried, sei.side_data_of(ours))}:
                return False
    except (av.FFmpegError, MediaError, ValueError):
        return False
    return True


def _is_carried(entry: tuple[str, bytes]) -> bool:
    return entry[0] in ("DISPLAYMATRIX", "A53_CC", "SEI_UNREGISTERED")


def _first_frames(path: Path, device: HWAccel | None) -> Iterator[av.VideoFrame]:
    with open_video(path, device) as (container, video):
        yield from islice(container.decode(video), _FRAMES)


@cache
def _by_software(codec: str, pixel_format: str, form: Form) -> _Decoded:
    software = default_encoding(codec, pixel_format)
    return _round_trip(opened(software, form), software, form)


def _round_trip(encoder: av.VideoCodecContext, software: Encoding, form: Form) -> _Decoded:
    """Encode and decode with no container, since a container's tags would hide the stream's own."""
    reformatter, packets = VideoReformatter(), []
    for frame in _hard_frames(software.pixel_format, form):
        packets += encoder.encode(for_encoder(frame, encoder, reformatter))
    packets += encoder.encode(None)
    if len(packets) != _FRAMES:
        raise _Mismatch("it loses frames")
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(_DECODERS.get(software.codec, software.codec), "r"))
    decoded = (frame for packet in (*packets, None) for frame in decoder.decode(packet))
    errors = []
    for frame in _hard_frames(software.pixel_format, form):
        if (back := next(decoded, None)) is None or back.pts != frame.pts:
            raise _Mismatch("it loses frames, or moves them in time")
        if (tags := _tags(back))["size"] != form.size or tags["depth"] != _tags(frame)["depth"]:
            raise _Mismatch("it changes the size or depth")
        errors.append(_errors(back, frame))
    del tags["size"]
    return _Decoded(np.mean(errors, axis=0), tags | {"pixel aspect": Fraction(decoder.sample_aspect_ratio or 1)})


def _hard_frames(pixel_format: str, form: Form) -> Iterator[av.VideoFrame]:
    """Make frames that are hard to encode: a pan over coloured detail at every scale, with new grain in each."""
    random = np.random.default_rng(0)
    textures = [_texture(random) for _ in range(3)]
    for index in range(_FRAMES):
        frame = av.VideoFrame(*form.size, pixel_format)
        frame.colorspace, frame.color_range = form.colorspace, form.color_range
        frame.color_primaries, frame.color_trc = form.primaries, form.transfer
        frame.pts, frame.time_base = index * max(round(1 / form.rate / form.time_base), 1), form.time_base
        picture = from_frame(frame)
        for plane, texture in zip(picture.planes, textures, strict=True):
            tile = np.roll(texture, index * _PAN, axis=1) + random.normal(0, 0.01, texture.shape)
            codes = (tile.clip(0.07, 0.91) * picture.peak).astype(plane.samples.dtype)
            rows, cols = plane.samples.shape
            plane.samples[:] = np.tile(codes, (-(-rows // _TILE), -(-cols // _TILE)))[:rows, :cols]
        yield frame


def _texture(random: np.random.Generator) -> Array:
    blocks = (np.kron(random.normal(size=(_TILE // side,) * 2), np.ones((side, side))) for side in (1, 2, 8, 32))
    return 0.5 + 0.06 * np.sum(list(blocks), axis=0)


def _tags(frame: av.VideoFrame) -> dict[str, object]:
    layout = frame.format
    return {
        "size": (frame.width, frame.height),
        "depth": (layout.components[0].bits, layout.chroma_width(64), layout.chroma_height(64)),
        "range": is_full_range(frame),
        "colour tags": (frame.colorspace, frame.color_primaries, frame.color_trc),
        "chroma siting": chroma_siting(frame),
    }


def _errors(first: av.VideoFrame, second: av.VideoFrame) -> Array:
    pairs = zip(from_frame(to_planar(first)).planes, from_frame(to_planar(second)).planes, strict=True)
    return np.array([cv2.norm(a.samples, b.samples, cv2.NORM_L2SQR) / a.samples.size for a, b in pairs])
