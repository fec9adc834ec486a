"""Cameras and microphones: which one a name means, and the FFmpeg options that each system needs."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import av

from streamcorrect.arrays import Size
from streamcorrect.errors import MediaError
from streamcorrect.live.addresses import shown

Options = dict[str, str]

_FORMATS = {"darwin": "avfoundation", "win32": "dshow"}  # for pictures and sound alike
_ADDRESSES = {
    ("avfoundation", "video"): "{}:none",
    ("avfoundation", "audio"): "none:{}",
    ("dshow", "video"): "video={}",
    ("dshow", "audio"): "audio={}",
}
_RATES: tuple[Options, ...] = ({"framerate": "30"}, {"framerate": "25"}, {"framerate": "60"}, {})
_MICROPHONE_ATTEMPTS: dict[str, tuple[Options, ...]] = {
    "alsa": ({"channels": "2"}, {"channels": "1"}),
    "dshow": ({"audio_buffer_size": "20"}, {}),  # milliseconds; left alone, sound comes half a second at a time
    "avfoundation": ({},),
}


class Device(NamedTuple):
    name: str
    address: str
    format: str
    attempts: tuple[Options, ...]  # the options to open it with, in turn


def camera(text: str, capture: Size | None, platform: str) -> Device:
    format_name = _FORMATS.get(platform, "v4l2")
    known = listed(format_name, "video")
    named = _named(text, known)
    if text.isdecimal():
        named = {"v4l2": [f"/dev/video{text}"], "avfoundation": [text]}.get(format_name, list(known)[int(text) :])
    elif Path(text).is_char_device():
        named = [text]
    if not named:
        name = shown(text).rpartition("@")[2]
        raise MediaError(f"{name} is no file, stream address or camera (cameras here: {_descriptions(known)})")
    sizes = _size_attempts(format_name, capture)
    attempts = tuple(size | options for size in sizes for options in _camera_attempts(format_name, capture))
    address = _ADDRESSES.get((format_name, "video"), "{}").format(named[0])
    return Device(known.get(named[0], f"camera {text}"), address, format_name, attempts)


def microphone(text: str, platform: str) -> Device:
    format_name = _FORMATS.get(platform, "alsa")
    if format_name == "alsa":  # the copy in PyAV's wheel looks for its settings where it was built
        os.environ.setdefault("ALSA_CONFIG_DIR", "/usr/share/alsa")
    known = listed(format_name, "audio")
    # ALSA lists each card several times. Only its sysdefault entry converts formats and shares it with other programs.
    named = sorted(_named(text, known), key=lambda name: name != text and not name.startswith("sysdefault"))
    if not named:
        raise MediaError(f"no microphone is called {text} (microphones here: {_descriptions(known)})")
    address = _ADDRESSES.get((format_name, "audio"), "{}").format(named[0])
    return Device(known[named[0]], address, format_name, _MICROPHONE_ATTEMPTS[format_name])


def listed(format_name: str, medium: str) -> dict[str, str]:
    """Return each device's description, by the name that FFmpeg opens."""
    try:
        devices = av.enumerate_input_devices(format_name)
    except (av.FFmpegError, ValueError):
        return {}
    if format_name == "v4l2":  # they come in no order, and a camera's later nodes carry only its metadata
        devices.sort(key=lambda device: [int(number) for number in re.findall(r"\d+", device.name)])
    of_medium = (device for device in devices if medium in (device.media_types or [medium]))
    return {device.name: " ".join(device.description.split()) for device in of_medium}


def _size_attempts(format_name: str, capture: Size | None) -> tuple[Options, ...]:
    if capture:
        return ({"video_size": f"{capture[0]}x{capture[1]}"},)
    if format_name == "avfoundation":  # asked for no size, it takes the camera's last format, which is square
        return {"video_size": "1920x1080"}, {"video_size": "1280x720"}, {}
    return ({},)


def _camera_attempts(format_name: str, capture: Size | None) -> tuple[Options, ...]:
    """Prefer compressed modes, since USB 2 is too slow for large raw frames. Some grabbers offer only raw ones."""
    if format_name == "v4l2":
        return ({"input_format": "mjpeg"}, {}) if capture and capture[0] > 640 else ({},)
    if format_name == "dshow":
        # PyAV cannot choose a codec here, but a frame rate rules out slow modes. The default buffer is below 1080p.
        return tuple(rate | {"rtbufsize": "64M"} for rate in _RATES)
    return _RATES  # most cameras refuse AVFoundation's default of 29.97


def _named(text: str, known: dict[str, str]) -> list[str]:
    wanted = text.strip().casefold()
    return [
        name for name, description in known.items() if wanted and (text == name or wanted in description.casefold())
    ]


def _descriptions(known: dict[str, str]) -> str:
    return ", ".join(dict.fromkeys(known.values())) or "none"
