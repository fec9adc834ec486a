"""Each maker's hardware codecs, and the options that FFmpeg needs for them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from streamcorrect.cuda.driver import cuda_version
from streamcorrect.media.encode.encoders import Encoding, Options, joined, rate_options
from streamcorrect.media.frames import SEMI_PLANAR_TWINS
from streamcorrect.media.metadata import nal

_LAMBDA = 118  # FFmpeg's FF_QP2LAMBDA
# Later frames copy whatever is still from a keyframe, and little from a B-frame. The software follows that block by
# block; these steps come near it, so that one quantiser suits still scenes and moving ones.
_KEYFRAME_STEPS, _LIVE_KEYFRAME_STEPS, _B_FRAME_STEPS = -9, -3, 5


class Quantisers(NamedTuple):
    general: int  # 1 to 51
    keyframe: str  # these three are on the codec's own scale
    p_frame: str
    b_frame: str


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    encoder: str  # FFmpeg's name, with {} for the codec
    quality: Callable[[Quantisers], Options]
    options: Options = field(default_factory=dict)
    live: Options = field(default_factory=dict)  # no delay, and a keyframe when told
    constant_rate: Options = field(default_factory=dict)
    high_profile: str = "high"  # of H.264; left alone, most choose a lower one
    has_b_frames: bool = False  # on some of its chips
    decoder: str | None = None  # FFmpeg's kind of device

    @property
    def is_nvidia(self) -> bool:
        return self.decoder == "cuda"

    @property
    def driver(self) -> int | None:
        """The driver's version, where it is installed and can be asked."""
        return cuda_version() if self.is_nvidia else None

    def may_reorder(self, software: Encoding) -> bool:
        is_allowed = not software.is_live and software.options.get("bf") != "0"
        return self.has_b_frames and software.codec in nal.CODECS and is_allowed

    def encoding(self, software: Encoding, quantiser: float, b_frames: bool, bitrate: int | None = None) -> Encoding:
        """Return the encoding by which this engine replaces the software's."""
        frames = {"bf": "3" if b_frames else "0", "g": "60" if software.is_live else "250", "flags": "+cgop"}
        profile = {"profile": self.high_profile} if software.codec == "h264" else {}
        if not bitrate:
            rate = self.quality(_quantisers(quantiser, software))
        elif software.is_live:
            rate = rate_options(bitrate, is_constant=True) | self.constant_rate
        else:
            rate = rate_options(bitrate)
        return replace(
            software,
            encoder=self.encoder.format(software.codec),
            pixel_format=SEMI_PLANAR_TWINS[software.pixel_format],
            options=joined(frames, profile, self.options, self.live if software.is_live else {}, rate),
            kept_hdr=(),
            is_hardware=True,
        )


def _quantisers(quantiser: float, software: Encoding) -> Quantisers:
    keyframe_steps = _LIVE_KEYFRAME_STEPS if software.is_live else _KEYFRAME_STEPS
    keyframe, general, b_frame = (min(max(round(quantiser) + by, 1), 51) for by in (keyframe_steps, 0, _B_FRAME_STEPS))
    scale = 4 if software.codec == "av1" else 1  # AV1's runs to 255
    return Quantisers(general, str(scale * keyframe), str(scale * general), str(scale * b_frame))


def _percent(quantisers: Quantisers) -> int:
    return round(100 - 1.5 * quantisers.general)


def _nvenc(quantisers: Quantisers) -> Options:
    """Its constant-quality mode is capped at the level's rate, so this fixes the quantisers."""
    _, keyframe, p_frame, b_frame = quantisers
    return {"rc": "constqp", "init_qpI": keyframe, "init_qpP": p_frame, "init_qpB": b_frame}


def _video_toolbox(quantisers: Quantisers) -> Options:
    return {"flags": "+qscale", "global_quality": str(_percent(quantisers) * _LAMBDA)}


def _quick_sync(quantisers: Quantisers) -> Options:
    return {"global_quality": str(quantisers.general)}


def _amf(quantisers: Quantisers) -> Options:
    return {"rc": "cqp", "qp_i": quantisers.keyframe, "qp_p": quantisers.p_frame}


def _media_foundation(quantisers: Quantisers) -> Options:
    return {"rate_control": "quality", "quality": str(_percent(quantisers))}


ENGINES = (
    Engine(
        "NVIDIA",
        "{}_nvenc",
        _nvenc,
        {"preset": "p5"},
        live={"preset": "p4", "tune": "ll", "delay": "0", "zerolatency": "1", "forced-idr": "1"},
        constant_rate={"rc": "cbr"},
        has_b_frames=True,
        decoder="cuda",
    ),
    Engine(
        "VideoToolbox",
        "{}_videotoolbox",
        _video_toolbox,
        live={"realtime": "1"},
        has_b_frames=True,
        decoder="videotoolbox",
    ),
    Engine(
        "Quick Sync",
        "{}_qsv",
        _quick_sync,
        {"preset": "medium"},
        live={"async_depth": "1", "forced_idr": "1"},
        has_b_frames=True,
    ),
    Engine(
        "AMF",
        "{}_amf",
        _amf,
        {"quality": "quality"},
        live={"quality": "balanced", "latency": "1", "async_depth": "1", "forced_idr": "1"},
        constant_rate={"rc": "cbr"},
    ),
    Engine(
        "Windows",  # any maker's chip
        "{}_mf",
        _media_foundation,
        {"hw_encoding": "1"},
        live={"flags": "+low_delay"},
        constant_rate={"rate_control": "cbr"},
        high_profile="100",  # it has no names for them
        decoder="d3d11va",
    ),
)
