"""The page's wiring. One event, which a tab sends one at a time, writes all that is shown, so no answer comes late."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gradio as gr

from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web.examples import example_clip, example_photo
from streamcorrect.web.layout import Layout
from streamcorrect.web.screen import Screen, Wishes
from streamcorrect.web.visit import Visit
from streamcorrect.web.visitors import Visitors

Updates = dict[Any, dict[str, Any]]  # each part's new properties

_SEARCHING_TICK, _RENDERING_TICK = 0.2, 0.5  # seconds
_PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
# Unqueued, one visitor never waits for another. Unprocessed, a value just out of a new range is no error.
_DIRECT: dict[str, Any] = _PRIVATE | {"queue": False, "preprocess": False}


def build_page(visitors: Visitors, limit_mb: int) -> gr.Blocks:
    sweep = (max(round(visitors.nap), 1), round(visitors.kept_for))
    with gr.Blocks(title="streamcorrect", analytics_enabled=False, delete_cache=sweep, fill_width=True) as page:
        parts = Layout(limit_mb, visitors.kept_for)
        chosen_by_hand: list[Any] = [parts.files, parts.chosen, parts.time, parts.overlays, *parts.controls.inputs]
        inputs = {*chosen_by_hand, parts.receipt}

        def show(values: dict[Any, Any], request: gr.Request) -> dict[Any, Any]:
            updates = _answer(parts, visitors[str(request.session_hash)], values, visitors.nap)
            return {part: gr.update(**update) for part, update in updates.items()}

        def render(values: dict[Any, Any], request: gr.Request) -> float:
            visitors[str(request.session_hash)].render(_wishes(parts, values))
            return time.time()

        def cancel(request: gr.Request) -> float:
            visitors[str(request.session_hash)].cancel()
            return time.time()

        outputs = [parts.files, parts.receipt, *_updates(parts, Wishes(), Screen(), visitors.nap)]
        triggers = [page.load, parts.clock.tick, parts.nudge.change, *(part.change for part in chosen_by_hand)]
        gr.on(triggers, show, inputs, outputs, trigger_mode="always_last", **_DIRECT)
        parts.render.click(render, inputs, parts.nudge, **_DIRECT)
        parts.cancel.click(cancel, None, parts.nudge, **_DIRECT)
        _wire_shortcuts(parts, visitors.root)
    return page


def _wire_shortcuts(parts: Layout, root: Path) -> None:
    """These only set controls, as the visitor could. So every file goes through the one box, which names it."""
    controls = parts.controls
    example = [parts.files, controls.lens, controls.stabilise, controls.horizon]
    waiting: dict[str, Any] = _PRIVATE | {"show_progress": "full", "show_progress_on": parts.files}
    parts.example_clip.click(lambda: ([str(example_clip(root))], "", "smooth", True), None, example, **waiting)
    parts.example_photo.click(lambda: ([str(example_photo(root))], "", "off", False), None, example, **waiting)
    # In the browser alone: on its way to Python, Gradio would run an ffmpeg program on a recording.
    parts.webcam.stop_recording(None, parts.webcam, [parts.files, parts.webcam], js="(clip) => [[clip], null]")
    parts.files.change(None, None, parts.tabs, js="() => ({ __type__: 'update', selected: 'files' })")
    dragged = "() => JSON.parse(document.querySelector('#stage .stage').dataset.aim)"
    parts.stage.input(None, None, [controls.yaw, controls.pitch], js=dragged)


def _answer(parts: Layout, visit: Visit, values: Mapping[Any, Any], idle_tick: float) -> Updates:
    """Only what has changed; or all, if the last answer was lost, as when a phone goes to sleep."""
    wishes = _wishes(parts, values)
    screen = visit.screen(wishes)
    updates = _updates(parts, wishes, screen, idle_tick)
    changed = {part: update for part, update in updates.items() if visit.sent.get(part) != update}
    answer = dict(changed if values[parts.receipt] == visit.answers else updates)
    # What the visitor sets is written only when its range changes.
    for part, value in ((parts.time, 0), (parts.chosen, str(wishes.shown or "") or None)):
        if part in changed:
            answer[part] = changed[part] | {"value": value}
    if screen.has_expired:
        answer[parts.files] = {"value": None}
    visit.sent, visit.answers = updates, visit.answers + 1
    return answer | {parts.receipt: {"value": visit.answers}}


def _wishes(parts: Layout, values: Mapping[Any, Any]) -> Wishes:
    uploads = tuple(dict.fromkeys(Path(file["path"]) for file in values[parts.files] or ()))
    chosen = Path(values[parts.chosen]) if values[parts.chosen] else None
    overlays = tuple(name for name in OVERLAYS if name in (values[parts.overlays] or ()))
    return Wishes(uploads, chosen, float(values[parts.time] or 0), overlays, parts.controls.settings(values))


def _updates(parts: Layout, wishes: Wishes, screen: Screen, idle_tick: float) -> Updates:
    def shown(value: Any) -> dict[str, Any]:
        return {"value": value or None, "visible": bool(value)}

    count, rendered = len(wishes.uploads), screen.rendered
    tick = _SEARCHING_TICK if screen.is_searching else _RENDERING_TICK if screen.is_rendering else idle_tick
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
        parts.clock: {"value": tick, "active": count > 0},
        **{part: {"visible": is_on} for part, is_on in parts.controls.visibility(wishes.settings).items()},
    }
