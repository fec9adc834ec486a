"""The preview page. Viewers fetch one frame at a time, always the newest, so none of them can fall behind."""

import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from streamcorrect.errors import StreamcorrectError
from streamcorrect.hosts import refusal
from streamcorrect.lens import catalogue
from streamcorrect.live.pictures import Pictures
from streamcorrect.live.session import Session

_CONTROLS = {
    "lens",
    "strength",
    "people",
    "frame",
    "size",
    "stabilise",
    "smoothness",
    "horizon",
    "aim",
    "zoom",
    "follow",
}
_LONGEST_REQUEST = 2000  # bytes
_PAGES = {
    "/": "live/pages/index.html",
    "/picture": "live/pages/picture.html",
    **{f"/{name}": f"live/pages/{name}" for name in ("live.css", "frames.js", "form.js", "controls.js")},
    **{f"/{name}": f"web/static/{name}" for name in ("stage.css", "stage.js", "wording.js")},  # the demo's too
}
_KINDS = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
# Other sites may not show, frame or script a page that shows someone's camera.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serving(session: Session, host: str, port: int) -> Iterator[str]:
    """Serve the page while the block lasts, and give its address. Port 0 is any free one."""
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
    pictures = Pictures()

    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if reason := refusal(request, host):
            return PlainTextResponse(reason, 403)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    def page(request: Request) -> Response:
        name = _PAGES[request.url.path]
        return Response(files("streamcorrect").joinpath(name).read_bytes(), media_type=_KINDS[name.split(".")[-1]])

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
        switcher = session.switcher
        controls = switcher.settings.model_dump(include=_CONTROLS)
        for_controls = {"settings": controls, "angles": switcher.angles, "keeps_size": switcher.keeps_size}
        return JSONResponse(session.state() | for_controls)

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
        return await run_in_threadpool(state, request)

    routes = [
        *(Route(path, page) for path in _PAGES),
        Route("/frame.jpg", frame),
        Route("/snapshot.png", snapshot),
        Route("/state", state),
        Route("/lenses", lambda request: JSONResponse(catalogue.names())),
        Route("/settings", settings, methods=["POST"]),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])
