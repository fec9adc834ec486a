"""Which encoder, pixel format and options a clip gets."""

import struct
from dataclasses import dataclass
from pathlib import Path

import av

from streamcorrect.arrays import Size
from streamcorrect.errors import SettingsError
from streamcorrect.media.decode.opening import PIPE
from streamcorrect.media.picture import is_transparent
from streamcorrect.settings import Settings

CONTAINERS = {
    **dict.fromkeys((".mp4", ".m4v"), "mp4"),
    **dict.fromkeys((".ts", ".mts", ".m2ts"), "mpegts"),
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
}
QUICKTIME = ("mp4", "mov")
FOR_EDITING = {"prores": "ProRes", "dnxhr": "DNxHR"}  # each has one quality, and limited range
DEFAULT_CRF = {"h264": 17, "hevc": 18, "av1": 22}
_ENCODERS = {"h264": "libx264", "hevc": "libx265", "av1": "libsvtav1", "prores": "prores_ks", "dnxhr": "dnxhd"}
_HOLDS = {
    "mp4": ("h264", "hevc", "av1"),
    "mov": ("h264", "hevc", "prores", "dnxhr"),
    "matroska": ("h264", "hevc", "av1", "prores"),
    "mpegts": ("h264", "hevc"),
    "webm": ("av1",),
    "avi": ("h264",),
}
_PRESETS = ("veryslow", "slower", "slow", "medium", "fast", "faster", "veryfast", "superfast", "ultrafast")
_DEFAULT_PRESET = "faster"
LIVE_BUFFER = 0.5  # seconds of a constant rate, by which a live stream may run ahead of it

Options = dict[str, str]


@dataclass(frozen=True)
class Encoding:
    container: str
    codec: str
    encoder: str
    pixel_format: str
    options: Options
    kept_hdr: tuple[str, ...] = ()  # the kinds of side data that the encoder writes again
    for_browsers: bool = False  # the index first, and limited range
    is_live: bool = False
    is_hardware: bool = False
    takes_cuda_frames: bool = False  # with no copy
    threads: int = 0  # 0 leaves the number to the encoder

    @property
    def size_step(self) -> Size:
        """What the width and height must be multiples of, since subsampled chroma needs even sides."""
        layout = av.VideoFormat(self.pixel_format)
        return 64 // layout.chroma_width(64), 64 // layout.chroma_height(64)


def container_for(path: Path) -> str:
    if path == PIPE:
        return "matroska"
    if path.suffix.lower() not in CONTAINERS:
        raise SettingsError(f"{path}: a video's name must end in one of {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


def can_hold(container: str, codec: str | None) -> bool:
    return codec is None or codec in _HOLDS[container]


def states_rotation(container: str, source_kind: str) -> bool:
    """Matroska can state one, but many players ignore it, so we rely on it only where the source did."""
    return container in QUICKTIME or container == source_kind == "matroska"


def choose_encoding(
    container: str, source_codec: str, first: av.VideoFrame, side_data: dict[str, bytes], settings: Settings
) -> Encoding:
    layout = first.format
    bits, holds = layout.components[0].bits, _HOLDS[container]
    if not can_hold(container, settings.codec):
        endings = " or ".join(end for end in (".mov", ".mkv") if can_hold(CONTAINERS[end], settings.codec))
        raise SettingsError(f"{container} files cannot hold {settings.codec}; name the output {endings}")
    if "prores" in holds and not _sets_quality(settings) and is_transparent(first):
        source_codec = "prores"  # the only one of ours with an alpha channel
    codec = next(c for c in (settings.codec or source_codec, "hevc" if bits > 8 else "h264", *holds) if c in holds)
    return _encoding(container, codec, _pixel_format(codec, layout), side_data, settings)


def default_encoding(codec: str, pixel_format: str, container: str = "mov") -> Encoding:
    return _encoding(container, codec, pixel_format, {}, Settings())


def live_encoding(settings: Settings) -> Encoding:
    options = x264_options(settings, 20, "ultrafast") | {"tune": "zerolatency", "forced-idr": "1"}
    # Headers go both in the stream, for those who join it, and beside it, for containers that need them first.
    options["x264-params"] = "repeat-headers=1:scenecut=0"
    return Encoding("mpegts", "h264", "libx264", "yuv420p", options, is_live=True)


def _encoding(
    container: str, codec: str, pixel_format: str, side_data: dict[str, bytes], settings: Settings
) -> Encoding:
    options, kept = _quality(codec, pixel_format, settings), {}
    if container == "avi":
        options["bf"] = "0"  # AVI has no presentation times, so reordered frames would play late
    if codec == "hevc":
        kept = _static_hdr(side_data)
        options["x265-params"] = ":".join(["log-level=none", *kept.values()])
    return Encoding(container, codec, _ENCODERS[codec], pixel_format, options, tuple(kept))


def _pixel_format(codec: str, layout: av.VideoFormat) -> str:
    if codec == "dnxhr":
        return "yuv422p10le" if layout.components[0].bits > 8 else "yuv422p"
    supported = [option.name for option in av.Codec(_ENCODERS[codec], "w").video_formats or ()]
    if layout.name in supported and not layout.name.startswith(("gray", "yuva") if codec != "prores" else "gray"):
        return layout.name
    halved = (layout.chroma_width(64) < 64, layout.chroma_height(64) < 64)
    own = "420" if halved[1] or layout.name.startswith("gray") else "422" if halved[0] else "444"
    bits = layout.components[0].bits
    depths = ("12le", "10le") if bits > 10 else ("10le",) if bits > 8 else ("", "10le")
    alphas = ("a", "") if codec == "prores" and layout.name.startswith("yuva") else ("",)
    own = "444" if alphas[0] else own
    names = (f"yuv{a}{chroma}p{depth}" for chroma in (own, "422", "420") for depth in depths for a in alphas)
    return next(name for name in names if name in supported)


def _sets_quality(settings: Settings) -> bool:
    return settings.crf is not None or bool(settings.preset or settings.bitrate)


def _quality(codec: str, pixel_format: str, settings: Settings) -> Options:
    if codec in FOR_EDITING and _sets_quality(settings):
        refusal = f"{FOR_EDITING[codec]} takes no --crf, --bitrate or --preset"
        raise SettingsError(f"{refusal}; pass --codec to use another codec")
    if codec == "prores":
        return {"profile": "4444" if "444" in pixel_format else "hq"}
    if codec == "dnxhr":
        return {"profile": "dnxhr_hqx" if "10" in pixel_format else "dnxhr_hq"}
    if codec != "av1":
        return x264_options(settings, DEFAULT_CRF[codec], _DEFAULT_PRESET)
    preset = settings.preset or _DEFAULT_PRESET
    number = preset if preset in map(str, range(14)) else str(3 + _PRESETS.index(_known(preset)))
    if settings.bitrate:
        return {"b": str(settings.bitrate), "preset": number}  # SVT-AV1 takes no peak beside a mean
    crf = DEFAULT_CRF[codec] if settings.crf is None else settings.crf
    return {"crf": str(max(1, round(crf))), "preset": number}


def x264_options(settings: Settings, crf: float, preset: str) -> Options:
    """The quality and speed options for x264 or x265. `crf` and `preset` apply where the settings give none."""
    crf = crf if settings.crf is None else settings.crf
    if crf > 51:
        raise SettingsError(f"H.264 and HEVC take a crf of 0 to 51, not {crf:g}")
    quality = rate_options(settings.bitrate) if settings.bitrate else {"crf": f"{crf:g}"}
    return quality | {"preset": _known(settings.preset or preset)}


def repeatable_x264(width: int) -> Options:
    """Options that make two runs of x264 match.

    Its AVX-512 rate control reads unset memory unless a row is whole vectors. The portable code costs about 2%."""
    return {"x264-params": "cpu-independent=1"} if width % 128 else {}


def rate_options(bitrate: int, is_constant: bool = False) -> Options:
    """Options for this mean bitrate, with peaks of up to twice as much unless it `is_constant`."""
    peak, buffer = (bitrate, round(LIVE_BUFFER * bitrate)) if is_constant else (2 * bitrate, 2 * bitrate)
    return {"b": str(bitrate), "maxrate": str(peak), "bufsize": str(buffer)}


def joined(*groups: Options) -> Options:
    """Merge options. The flags, and an encoder's own parameters, are each one option that holds a list."""
    options: Options = {}
    for group in groups:
        for name, value in group.items():
            separator = ":" if name.endswith("-params") else "" if name == "flags" else None
            options[name] = options[name] + separator + value if name in options and separator is not None else value
    return options


def _known(preset: str) -> str:
    if preset not in _PRESETS:
        raise SettingsError(f"preset '{preset}' is not one of {', '.join(reversed(_PRESETS))}")
    return preset


def _static_hdr(side_data: dict[str, bytes]) -> dict[str, str]:
    """x265's parameters for HDR10's metadata, from FFmpeg's structures."""
    kept = {}
    if data := side_data.get("MASTERING_DISPLAY_METADATA"):
        *parts, has_primaries, has_luminance = struct.unpack_from("22i", data)
        if has_primaries and has_luminance and all(parts[1::2]):
            values = [top / bottom for top, bottom in zip(parts[::2], parts[1::2], strict=True)]
            red, green, blue, white = (f"({values[i] * 5e4:.0f},{values[i + 1] * 5e4:.0f})" for i in (0, 2, 4, 6))
            light = f"({values[9] * 1e4:.0f},{values[8] * 1e4:.0f})"
            kept["MASTERING_DISPLAY_METADATA"] = f"master-display=G{green}B{blue}R{red}WP{white}L{light}"
    if data := side_data.get("CONTENT_LIGHT_LEVEL"):
        kept["CONTENT_LIGHT_LEVEL"] = "max-cll={},{}".format(*struct.unpack_from("2I", data))
    return kept
