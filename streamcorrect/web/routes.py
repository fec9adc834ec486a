"""What the page's scripts ask of the server. Files are known by random ids, and no request ever holds a path."""

import json
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from streamcorrect.errors import StreamcorrectError
from streamcorrect.hosts import refusal
from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web.drafts import draft_from_toml
from streamcorrect.web.examples import EXAMPLES
from streamcorrect.web.frames import as_address
from streamcorrect.web.preview import preview_of
from streamcorrect.web.screen import screen_of
from streamcorrect.web.visit import Visit
from streamcorrect.web.visitors import Visitors
from streamcorrect.web.workbench import Workbench

_LONGEST_REQUEST = 1 << 18  # bytes
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}


class Call:
    """A request, with the visit and the file that it names."""

    def __init__(self, request: Request, body: bytes, visit: Visit) -> None:
        self.request, self.body, self.visit = request, body, visit

    def part(self, name: str) -> Any:
        return self.request.path_params[name]

    @property
    def json(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(self.body, parse_constant=str), dict):
                return value
        raise HTTPException(400, "send a JSON object")

    @property
    def any_bench(self) -> Workbench:
        return _found(self.visit.benches.get(self.part("file")))

    @property
    def bench(self) -> Workbench:
        return _found(not self.any_bench.unreadable and self.any_bench)


def application(visitors: Visitors, host: str) -> Starlette:
    def endpoint(answer: Callable[[Call], Any]) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            # An upload is guarded by its tab's secret, and may come through a proxy. Local files have no secret.
            if visitors.local and (reason := refusal(request, host)):
                return PlainTextResponse(reason, 403)
            body = b""
            async for piece in request.stream():
                if len(body := body + piece) > _LONGEST_REQUEST:
                    return PlainTextResponse("that is too large for settings", 413)
            call = Call(request, body, visitors[request.path_params["tab"]])
            try:
                result = await run_in_threadpool(answer, call)
            except StreamcorrectError as error:
                bench = call.visit.benches.get(request.path_params.get("file", ""))
                result = PlainTextResponse(bench.without_folders(str(error)) if bench else str(error), 400)
            response = result if isinstance(result, Response) else _as_json(result)
            response.headers.update(_HEADERS)
            return response

        return respond

    answers = [
        ("GET", "screen", _screen),
        ("POST", "settings", _change),
        ("POST", "examples/{name}", _add_example),
        ("POST", "render", _render),
        ("POST", "cancel", _cancel),
        ("GET", "corrected.zip", _archive),
        ("POST", "files/{file}/remove", _remove),
        ("POST", "files/{file}/load", _load),
        ("GET", "files/{file}/settings", _settings_file),
        ("GET", "files/{file}/source", lambda call: _file(call.bench.place.source, "video/mp4")),
        ("GET", "files/{file}/proxy", lambda call: _file(call.bench.proxy, "video/mp4")),
        ("GET", "files/{file}/times", lambda call: _found(call.bench.times)),
        ("GET", "files/{file}/frame/{time:float}", _frame),
        ("GET", "files/{file}/plans/{plan}", lambda call: _found(call.bench.playback(call.part("plan"))).described()),
        ("GET", "files/{file}/plans/{plan}/{chunk:int}", _meshes),
        ("GET", "files/{file}/copies/{name}", _copy),
        ("GET", "files/{file}/output", _output),
    ]
    return Starlette(routes=[Route(f"/{{tab}}/{path}", endpoint(each), methods=[verb]) for verb, path, each in answers])


def _as_json(value: object) -> Response:
    """Escaped to ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(value), media_type="application/json")


def _found(thing: Any) -> Any:
    if not thing:
        raise HTTPException(404)
    return thing


def _file(path: Path, kind: str, name: str | None = None) -> FileResponse:
    return FileResponse(_found(path.is_file() and path), media_type=kind, filename=name)


def _screen(call: Call) -> dict[str, Any]:
    with call.visit.lock:
        return screen_of(call.visit, call.request.query_params.get("file"))


def _change(call: Call) -> None:
    asked = call.json
    if not isinstance(asked.get("settings"), dict):
        raise HTTPException(400, "send the settings")
    with call.visit.lock:
        bench = _found(call.visit.benches.get(str(asked["file"]))) if asked.get("file") else None
        call.visit.change(bench, asked["settings"], bool(asked.get("for_all")))


def _add_example(call: Call) -> str:
    make, draft = _found(not call.visit.is_local and EXAMPLES.get(call.part("name")))
    return call.visit.add(make(call.visit.root), draft).id


def _render(call: Call) -> None:
    with call.visit.lock:
        wanted = call.json.get("file")
        call.visit.render([bench for bench in call.visit.benches.values() if wanted in (None, bench.id)])


def _cancel(call: Call) -> None:
    with call.visit.lock:
        call.visit.cancel()


def _remove(call: Call) -> None:
    with call.visit.lock:
        call.visit.remove(_found(not call.visit.is_local and call.any_bench))


def _load(call: Call) -> dict[str, Any]:
    """Only read the file. The page then makes the change, so that it can be undone."""
    call.bench.edits.check(draft := draft_from_toml(call.body))
    return draft


def _settings_file(call: Call) -> Response:
    return Response(call.bench.edits.settings.to_toml(), media_type="application/toml")


def _frame(call: Call) -> dict[str, Any]:
    """Return the original alone while its lens is unknown, or its settings are refused."""
    bench = call.bench
    time, measured = min(call.part("time"), bench.last_time), bench.measured
    frame = bench.frame(time)
    if not measured or bench.edits.problem:
        return {"before": as_address(frame)}
    overlays = [name for name in OVERLAYS if name in call.request.query_params.getlist("overlay")]
    try:
        preview = preview_of(frame, time, bench.footage, measured.lens, bench.edits.settings, overlays)
    except StreamcorrectError as error:
        return {"before": as_address(frame), "problem": bench.without_folders(str(error))}
    pictures = {"before": as_address(preview.before), "after": as_address(preview.after)}
    return pictures | {"view": preview.view, "notes": preview.notes}


def _meshes(call: Call) -> Response:
    playback = _found(call.bench.playback(call.part("plan")))
    return Response(playback.meshes(call.part("chunk")), media_type="application/octet-stream")


def _copy(call: Call) -> Response:
    """The name in the address only keeps a browser from showing an earlier copy."""
    return _file(_found(call.bench.rendered).copy, "image/jpeg" if call.bench.is_still else "video/mp4")


def _output(call: Call) -> Response:
    output = _found(call.bench.rendered).report.output
    return _file(output, "application/octet-stream", output.name)


def _archive(call: Call) -> Response:
    with call.visit.lock:
        outputs = [bench.rendered.report.output for bench in call.visit.benches.values() if bench.rendered]
    _found(outputs and not call.visit.is_local)
    folder = tempfile.TemporaryDirectory(dir=call.visit.root, ignore_cleanup_errors=True)
    with ZipFile(path := Path(folder.name) / "corrected.zip", "w", strict_timestamps=False) as archive:
        for number, file in enumerate(outputs, 1):
            is_taken = file.name.casefold() in map(str.casefold, archive.namelist())
            archive.write(file, f"{number}/{file.name}" if is_taken else file.name)
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))
