"""Stream addresses, and how they are shown."""

import re
from collections.abc import Iterator

NETWORK_FORMATS = {"rtsp": "rtsp", "rtsps": "rtsp", "rtmp": "flv", "rtmps": "flv", "udp": "mpegts", "tcp": "mpegts"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0


def scheme(address: str) -> str:
    """Return the scheme, or an empty string if the text is not an address."""
    return found[1].lower() if (found := re.match(r"\s*([A-Za-z][\w+.-]+)://", address)) else ""


def shown(address: str) -> str:
    """Return only the scheme, host and port, since any other part may hold a password or a stream key."""
    if not (kind := scheme(address)):
        return address
    rest = address.split("://", 1)[1]
    authority = re.split(r"[/?#\s]", rest, maxsplit=1)[0]
    if "@" in rest[len(authority) :]:  # a password with a slash in it, or a path with an @: no part is safe to show
        return f"{kind}://…"
    return f"{kind}://{authority.rpartition('@')[2]}" + ("/…" if rest[len(authority) :].strip("/") else "")


def back_off() -> Iterator[float]:
    """Give the seconds to wait before each new attempt."""
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(2 * pause, _LONGEST_PAUSE)
