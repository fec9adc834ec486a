"""The preview page. Viewers fetch one frame at a time, always the newest, so none of them can fall behind."""

import ipaddress
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

import cv2
import uvicorn
from av.video.reformatter import VideoReformatter
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from streamcorrect.arrays import Array
from streamcorrect.errors import StreamcorrectError
from streamcorrect.lens import catalogue
from streamcorrect.live.session import Result, Session

_CONTROLS = {"lens", "strength", "people", "frame", "stabilise", "horizon", "aim", "zoom", "follow"}
_LONGEST_REQUEST = 2000  # bytes
_PAGES = {
    "/": ("index.html", "text/html"),
    "/picture": ("picture.html", "text/html"),
    "/live.css": ("live.css", "text/css"),
    "/frames.js": ("frames.js", "text/javascript"),
    "/controls.js": ("controls.js", "text/javascript"),
}
# Other sites may not show, frame or script a page that shows someone's camera.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serving(session: Session, host: str, port: int) -> Iterator[str]:
    """The page's address, for as long as the block lasts. Port 0 is any free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise StreamcorrectError(f"cannot listen on {host} port {port}: {error}; pass another --port") from error
    config = uvicorn.Config(_application(session, host), log_config=None, access_log=False, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="page", daemon=True)
    thread.start()
    try:
        reached = "localhost" if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        yield f"http://{reached}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(3)
        listener.close()


def _application(session: Session, host: str) -> Starlette:
    names = {"localhost", host.lower(), socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"}
    pictures = _Pictures()

    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        # A name that is not ours is a site that has pointed its DNS at this machine.
        if not _is_address(request.url.hostname or "") and request.url.hostname not in names:
            return PlainTextResponse("unknown host", 403)
        if request.method not in ("GET", "HEAD") and request.headers.get("origin") != f"http://{request.url.netloc}":
            return PlainTextResponse("controls work only from the preview page", 403)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    def page(request: Request) -> Response:
        name, kind = _PAGES[request.url.path]
        return Response(files(__package__).joinpath("pages", name).read_bytes(), media_type=kind)

    def frame(request: Request) -> Response:
        try:
            seen, split = int(request.query_params.get("after", 0)), float(request.query_params.get("split", 0))
        except ValueError:
            return PlainTextResponse("after and split are numbers", 400)
        if not (newest := session.results.after(seen, 1)):
            return Response(status_code=204)
        content = pictures.jpeg(newest[1], min(1.0, max(0.0, split)))
        return Response(content, media_type="image/jpeg", headers={"Frame-Number": str(newest[0])})

    def snapshot(request: Request) -> Response:
        if not (result := session.results.value):
            return PlainTextResponse("there is no picture yet", 409)
        download = {"Content-Disposition": 'attachment; filename="snapshot.png"'}
        return Response(pictures.png(result), media_type="image/png", headers=download)

    def state(request: Request) -> Response:
        return JSONResponse(session.state() | {"settings": session.switcher.settings.model_dump(include=_CONTROLS)})

    async def settings(request: Request) -> Response:
        changes = None
        with suppress(ValueError):
            changes = (
                await request.json() if 0 < int(request.headers.get("content-length", 0)) <= _LONGEST_REQUEST else None
            )
        if not isinstance(changes, dict) or not changes.keys() <= _CONTROLS:
            return PlainTextResponse(f"send a JSON object of {', '.join(sorted(_CONTROLS))}", 400)
        try:
            await run_in_threadpool(session.switcher.update, **changes)
        except StreamcorrectError as error:
            return PlainTextResponse(str(error), 400)
        return state(request)

    routes = [
        *(Route(path, page) for path in _PAGES),
        Route("/frame.jpg", frame),
        Route("/snapshot.png", snapshot),
        Route("/state", state),
        Route("/lenses", lambda request: JSONResponse(catalogue.names())),
        Route("/settings", settings, methods=["POST"]),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class _Pictures:
    """Viewers of one frame share its JPEG."""

    def __init__(self) -> None:
        self._lock, self._before, self._after = threading.Lock(), VideoReformatter(), VideoReformatter()
        self._last: tuple[object, dict[float, bytes]] = (None, {})

    def jpeg(self, result: Result, split: float) -> bytes:
        with self._lock:
            if self._last[0] is not result.after or len(self._last[1]) > 8:
                self._last = (result.after, {})
            if split not in self._last[1]:
                encoded = cv2.imencode(".jpg", self._bgr(result, split), [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
                self._last[1][split] = encoded.tobytes()
            return self._last[1][split]

    def png(self, result: Result) -> bytes:
        with self._lock:
            picture = self._bgr(result, 0)
        return cv2.imencode(".png", picture)[1].tobytes()

    def _bgr(self, result: Result, split: float) -> Array:
        """The original on the left of `split`, a share of the width."""
        picture = self._after.reformat(result.after, format="bgr24").to_ndarray()
        if edge := round(split * picture.shape[1]):
            before = self._before.reformat(result.before, result.after.width, result.after.height, "bgr24")
            picture[:, :edge] = before.to_ndarray()[:, :edge]
        return picture
