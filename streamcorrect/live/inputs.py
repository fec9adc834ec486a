"""What a live SOURCE names, and how it is opened and read."""

import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import av
from av.container import InputContainer
from av.stream import Stream

from streamcorrect.arrays import Size
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.live import devices
from streamcorrect.live.addresses import NETWORK_FORMATS, scheme, shown
from streamcorrect.media.decode.opening import DECODER_OPTIONS, PIPE, TAG_HANDLING, main_video, open_video
from streamcorrect.media.decode.timeline import Packet

OPEN_TIMEOUT, _READ_TIMEOUT = 5.0, 3.0  # seconds
_WEB_TIMEOUTS = (20.0, 30.0)  # HLS fetches several files to open, and waits for each new piece
_POLL = 0.002
_WEB = ("http", "https")
_NETWORK_OPTIONS = {
    "protocol_whitelist": "rtp,udp,tcp,tls,srtp,crypto,rtmp,rtmps",
    "rtsp_flags": "prefer_tcp",  # and UDP, if the camera refuses that
    "analyzeduration": "1000000",
    "overrun_nonfatal": "1",
}
_WEB_OPTIONS = {
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,crypto",  # so no playlist can name a file here
    "format_whitelist": "mpjpeg,mjpeg,hls,mpegts,mov,flv,matroska,aac,ac3,eac3,mp3,webvtt",
    "analyzeduration": "1000000",
    "rw_timeout": str(round(OPEN_TIMEOUT * 1e6)),
    "tls_verify": "1",
}


@dataclass(frozen=True)
class Input:
    kind: Literal["camera", "microphone", "network", "file", "pipe"]
    name: str  # safe to show
    address: str = field(repr=False)
    format: str | None = None
    attempts: tuple[dict[str, str], ...] = ({},)  # the options to open it with, in turn

    @classmethod
    def parse(cls, text: str, capture: Size | None = None, platform: str = sys.platform) -> "Input":
        """`capture` is the size to ask of a camera."""
        if kind := scheme(text):
            if kind not in (known := (*NETWORK_FORMATS, *_WEB)):
                raise MediaError(f"cannot read {kind}:// addresses, only {', '.join(known)}")
            options = _WEB_OPTIONS | _authorities(platform) if kind in _WEB else _NETWORK_OPTIONS
            return cls("network", shown(text), kind + text.strip()[len(kind) :], NETWORK_FORMATS.get(kind), (options,))
        if Path(text) == PIPE or Path(text).is_fifo():
            return cls("pipe", "a pipe", text)
        if not text.isdecimal() and Path(text).is_file():
            return cls("file", Path(text).name, text)
        return cls("camera", *devices.camera(text, capture, platform))

    def microphone(self, text: str, platform: str = sys.platform) -> "Input":
        """Return the microphone of that name, or this camera's own if the name is empty."""
        if not text and self.kind != "camera":
            raise SettingsError(f"{self.name} is not a camera on this machine, so give --microphone a name")
        return Input("microphone", *devices.microphone(text or self.name.partition(":")[0], platform))

    @property
    def is_paced(self) -> bool:
        """Whether it could be read faster than it should be played."""
        return self.kind in ("file", "pipe")

    @property
    def is_web(self) -> bool:
        return self.kind == "network" and scheme(self.address) in _WEB

    def open(self) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
        return open_video(Path(self.address)) if self.is_paced else self._with_video()

    def connect(self) -> InputContainer:
        """Open a device or an address, trying each set of options in turn."""
        for options in self.attempts[:-1]:
            with suppress(av.FFmpegError):
                return self._connect(options)
        return self._connect(self.attempts[-1])

    def _connect(self, options: dict[str, str]) -> InputContainer:
        timeouts = _WEB_TIMEOUTS if self.is_web else (OPEN_TIMEOUT, _READ_TIMEOUT)
        return av.open(self.address, "r", self.format, options | DECODER_OPTIONS, timeout=timeouts, **TAG_HANDLING)

    @contextmanager
    def _with_video(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        with self.connect() as opened:
            yield opened, main_video(opened, self.name)


def packets_of(container: InputContainer, streams: list[Stream]) -> Iterator[Packet]:
    """Yield packets, and retry when a macOS device says "try again" between two frames."""
    heard_at = time.monotonic()
    while time.monotonic() - heard_at < _READ_TIMEOUT:
        with suppress(av.BlockingIOError):
            for packet in container.demux(*streams):
                yield packet
                heard_at = time.monotonic()
            return
        time.sleep(_POLL)
    raise MediaError("it timed out")


def reason_for(error: av.FFmpegError | MediaError) -> str:
    """Describe an error without FFmpeg's own text, which holds the whole address."""
    return str(error) if isinstance(error, MediaError) else str(error.strerror).lower()


def _authorities(platform: str) -> dict[str, str]:
    """On Linux, the wheel's TLS library knows only where the machine that built it kept the certificates."""
    path = ssl.get_default_verify_paths().cafile if platform == "linux" else None
    return {"ca_file": path} if path else {}
