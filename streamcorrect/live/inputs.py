"""What a live SOURCE names, and how it is opened."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import av
from av.container import InputContainer

from streamcorrect.arrays import Size
from streamcorrect.errors import MediaError
from streamcorrect.live.addresses import NETWORK_FORMATS, scheme, shown
from streamcorrect.media.opening import DECODER_OPTIONS, PIPE, TAG_HANDLING, main_video, open_video

OPEN_TIMEOUT = 5.0  # seconds
_TIMEOUTS = (OPEN_TIMEOUT, 3.0)  # to open, and to read
_NETWORK_OPTIONS = {
    "protocol_whitelist": "rtp,udp,tcp,tls,srtp,crypto,rtmp,rtmps",
    "rtsp_transport": "tcp",
    "analyzeduration": "1000000",
    "overrun_nonfatal": "1",
}
_CAMERA_FORMATS = {"darwin": "avfoundation", "win32": "dshow"}


@dataclass(frozen=True)
class Input:
    kind: Literal["camera", "network", "file", "pipe"]
    name: str  # safe to show
    address: str = field(repr=False)
    format: str | None = None
    options: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, capture: Size | None = None, platform: str = sys.platform) -> "Input":
        """`capture` is the size to ask of a camera."""
        if kind := scheme(text):
            if kind not in NETWORK_FORMATS:
                raise MediaError(f"cannot read {kind}:// addresses, only {', '.join(NETWORK_FORMATS)}")
            address = kind + text.strip()[len(kind) :]
            return cls("network", shown(text), address, NETWORK_FORMATS[kind], _NETWORK_OPTIONS)
        if Path(text) == PIPE or Path(text).is_fifo():
            return cls("pipe", "a pipe", text)
        if not text.isdecimal() and Path(text).is_file():
            return cls("file", Path(text).name, text)
        return _camera(text, capture, platform)

    @property
    def is_paced(self) -> bool:
        """Whether it could be read faster than it should be played."""
        return self.kind in ("file", "pipe")

    def open(self) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
        return open_video(Path(self.address)) if self.is_paced else self._connect()

    @contextmanager
    def _connect(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        options = self.options | DECODER_OPTIONS
        with av.open(
            self.address, "r", format=self.format, options=options, timeout=_TIMEOUTS, **TAG_HANDLING
        ) as opened:
            yield opened, main_video(opened, self.name)


def cameras(format_name: str) -> dict[str, str]:
    """Each camera's description, by the name that FFmpeg opens."""
    try:
        devices = av.enumerate_input_devices(format_name)
    except (av.FFmpegError, ValueError):
        return {}
    return {device.name: device.description for device in devices if device.media_types != ["audio"]}


def _camera(text: str, capture: Size | None, platform: str) -> Input:
    format_name = _CAMERA_FORMATS.get(platform, "v4l2")
    known, options = cameras(format_name), {"video_size": f"{capture[0]}x{capture[1]}"} if capture else {}
    named = [name for name, description in known.items() if text == name or text.casefold() in description.casefold()]
    if text.isdecimal():
        named = {"v4l2": [f"/dev/video{text}"], "avfoundation": [text]}.get(format_name, list(known)[int(text) :])
    elif Path(text).is_char_device():
        named = [text]
    if not named or not text.strip():
        listed = ", ".join(dict.fromkeys(known.values())) or "none"
        raise MediaError(
            f"{shown(text).rpartition('@')[2]} is no file, stream address or camera (cameras here: {listed})"
        )
    address = {"avfoundation": f"{named[0]}:none", "dshow": f"video={named[0]}"}.get(format_name, named[0])
    if format_name == "avfoundation":
        options["framerate"] = "30"  # its default, 29.97, is refused by most cameras
    elif format_name == "v4l2" and capture and capture[0] > 640:
        options["input_format"] = "mjpeg"  # uncompressed, USB 2 carries large frames only slowly
    return Input("camera", known.get(named[0], f"camera {text}"), address, format_name, options)
