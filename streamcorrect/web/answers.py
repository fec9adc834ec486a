"""From the values of a page's controls to the new properties of its parts."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web.layout import Layout
from streamcorrect.web.screen import Screen, Wishes
from streamcorrect.web.visit import Visit

Updates = dict[Any, dict[str, Any]]  # each part's new properties

_SOON, _WHILE_RENDERING = 0.2, 0.7  # seconds until the page asks again


def answer(parts: Layout, visit: Visit, values: Mapping[Any, Any], idle_tick: float) -> Updates:
    """Only what has changed. Gradio may send two questions at once, and their answers may cross. So the page asks again
    after every change, and gets everything if its receipt is not of the last answer."""
    wishes = wishes_of(parts, values)
    with visit.lock:
        screen = visit.screen(wishes)
        whole = updates_of(parts, wishes, screen)
        changed = {part: update for part, update in whole.items() if visit.sent.get(part) != update}
        updates = dict(changed if values[parts.receipt] == visit.answers else whole)
        visit.sent, visit.answers = whole, visit.answers + 1
        receipt = visit.answers
    # What the visitor sets is written only when its range changes.
    for part, value in ((parts.time, 0), (parts.chosen, str(wishes.shown or "") or None)):
        if part in changed:
            updates[part] = changed[part] | {"value": value}
    if screen.has_expired:
        updates[parts.files] = {"value": None}
    tick = _WHILE_RENDERING if screen.is_rendering else _SOON if updates or screen.is_searching else idle_tick
    clock = {"value": tick, "active": bool(updates or wishes.uploads)}
    return updates | {parts.receipt: {"value": receipt}, parts.clock: clock}


def wishes_of(parts: Layout, values: Mapping[Any, Any]) -> Wishes:
    uploads = tuple(dict.fromkeys(Path(file["path"]) for file in values[parts.files] or ()))
    chosen = Path(values[parts.chosen]) if values[parts.chosen] else None
    overlays = tuple(name for name in OVERLAYS if name in (values[parts.overlays] or ()))
    return Wishes(uploads, chosen, float(values[parts.time] or 0), overlays, parts.controls.settings(values))


def updates_of(parts: Layout, wishes: Wishes, screen: Screen) -> Updates:
    def shown(value: Any) -> dict[str, Any]:
        return {"value": value or None, "visible": bool(value)}

    count, rendered = len(wishes.uploads), screen.rendered
    return {
        parts.stage: {"value": asdict(screen.picture)},
        parts.controls.found: {"value": [screen.lens] if screen.lens else []},
        parts.notes: {"value": list(screen.notes)},
        parts.chosen: {"choices": [(path.name, str(path)) for path in wishes.uploads], "visible": count > 1},
        parts.time: {"maximum": max(round(screen.last_time, 2), 0.01), "visible": screen.last_time > 0},
        parts.render: {
            "value": f"Render {count} files" if count > 1 else "Render",
            "interactive": bool(screen.command),
        },
        parts.cancel: {"interactive": screen.is_rendering},
        parts.status: {"value": list(screen.status)},
        parts.original: shown(rendered and rendered.original),
        parts.clip: shown(rendered and rendered.clip),
        parts.photo: shown(rendered and rendered.photo),
        parts.downloads: shown(list(map(str, screen.downloads))),
        parts.command: {"value": screen.command},
        **{part: {"visible": is_on} for part, is_on in parts.controls.visibility(wishes.settings).items()},
    }
