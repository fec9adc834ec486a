"""All that the page shows of a visit, as JSON for static/demo.js."""

from typing import Any

from streamcorrect.web.visit import Visit
from streamcorrect.web.workbench import Workbench

_WELCOME = "Add a clip or a photo, or try an example."
_EXPIRED = "Your files have expired and been deleted. Add them again to carry on."


def screen_of(visit: Visit, wanted: str | None) -> dict[str, Any]:
    shown, benches = visit.show(wanted), visit.benches.values()
    return {
        "is_local": visit.is_local,
        "files": [_file(bench) for bench in benches],
        "shown": _shown(shown) if shown else None,
        "settings": shown.edits.draft if shown and not shown.unreadable else visit.next_draft,
        "message": "" if shown else _EXPIRED if visit.has_expired else _WELCOME,
        "is_rendering": visit.is_rendering,
    }


def _file(bench: Workbench) -> dict[str, Any]:
    rendered = bench.rendered
    return {
        "id": bench.id,
        "name": bench.place.name,
        "is_rendering": bench.is_rendering,
        "is_up_to_date": bench.is_up_to_date,
        "status": [bench.without_folders(line) for line in _status(bench)],
        "output": rendered and rendered.report.output.name,
    }


def _status(bench: Workbench) -> list[str]:
    name, lines = bench.place.name, []
    if bench.rendering:
        settings, task = bench.rendering
        if not task.is_done:
            stage = f"Rendering {name}: {task.tally.percent}%" if task.has_begun else f"Waiting to render {name}"
            return [stage + ("" if settings == bench.edits.for_render else ", with the earlier settings")]
        if not task.result:
            lines.append(f"Could not render {name}: {task.error}" if task.error else f"Cancelled: {name}")
    if rendered := bench.rendered:
        report = rendered.report
        frames = f"{report.frames} frames of " if report.frames > 1 else ""
        done = f"Done: {name}, {frames}{report.size[0]}x{report.size[1]}, in {report.seconds:.1f} s"
        is_stale = rendered.settings != bench.edits.for_render
        lines += [f"The settings of {name} have changed since its render."] if is_stale else [done, *report.notes]
    if bench.left_out and (why := bench.unreadable or bench.edits.problem):
        lines.append(f"Left out {name}: {why}")
    return lines


def _shown(bench: Workbench) -> dict[str, Any]:
    if bench.unreadable:
        return {"id": bench.id, "name": bench.place.name, "problem": bench.unreadable}
    analysing, measured, rendered = bench.analysing, bench.measured, bench.rendered
    problem = bench.edits.problem or (analysing and analysing.error)
    return {
        "id": bench.id,
        "name": bench.place.name,
        "is_readable": True,
        "settings_name": bench.place.settings_file.name,
        "is_still": bench.is_still,
        "last_time": bench.last_time,
        "problem": problem and bench.without_folders(problem),
        "waiting": _waiting(bench),
        "lens": measured and str(measured.lens),
        "has_proxy": bool(bench.times),
        "plan": bench.plan_name,
        "command": "" if problem else bench.command,
        "copy": rendered.copy.name if rendered and bench.is_up_to_date else None,
    }


def _waiting(bench: Workbench) -> str:
    analysing, copying = bench.analysing, bench.copying
    if analysing and not analysing.is_done:
        percent = analysing.tally.percent
        return f"Analysing: {percent}%" if percent else "Analysing…" if bench.measured else "Looking for the lens…"
    if copying and not copying.is_done:
        return f"Making a small copy to play: {copying.tally.percent}%"
    return bench.without_folders(f"It cannot be played here: {copying.error}") if copying and copying.error else ""
