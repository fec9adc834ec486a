"""Which requests a page on this machine may answer."""

import ipaddress
import socket

from starlette.requests import Request


def refusal(request: Request, host: str) -> str | None:
    """Return why a request to a server that listens on `host` may have come from another site, if it may."""
    own = socket.gethostname().lower()
    name = request.url.hostname or ""
    # A name that is not ours is a site that has pointed its DNS at this machine.
    if not _is_address(name) and name not in ("localhost", host.lower(), own, f"{own}.local"):
        return "unknown host"
    if request.method not in ("GET", "HEAD") and request.headers.get("origin") != f"http://{request.url.netloc}":
        return "controls work only from the preview page"
    return None


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
