"""The page's wiring. One event writes all that is shown, so the parts always agree."""

import time
from pathlib import Path
from typing import Any

import gradio as gr

from streamcorrect.web.answers import answer, updates_of, wishes_of
from streamcorrect.web.examples import example_clip, example_photo
from streamcorrect.web.layout import Layout
from streamcorrect.web.screen import Screen, Wishes
from streamcorrect.web.visitors import Visitors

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
            updates = answer(parts, visitors[str(request.session_hash)], values, visitors.nap)
            return {part: gr.update(**update) for part, update in updates.items()}

        def render(values: dict[Any, Any], request: gr.Request) -> float:
            visitors[str(request.session_hash)].render(wishes_of(parts, values))
            return time.time()

        def cancel(request: gr.Request) -> float:
            visitors[str(request.session_hash)].cancel()
            return time.time()

        outputs = [parts.files, parts.receipt, parts.clock, *updates_of(parts, Wishes(), Screen())]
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
