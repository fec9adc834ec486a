"""The Gradio page. Its components pass what the visitor does to static/demo.js, and show what that tells them.

static/demo.css arranges them."""

import html
import json
from pathlib import Path
from typing import Any

import gradio as gr

from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web import widgets
from streamcorrect.web.controls import add_controls
from streamcorrect.web.visitors import Visitors

_HEADING = "# streamcorrect\nStraight lines, natural people and a steady view from any wide lens, with no calibration."
_EVENT: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "trigger_mode": "multiple"}


def build_page(visitors: Visitors, limit_mb: int) -> gr.Blocks:
    sweep = (max(round(visitors.nap), 1), round(visitors.kept_for))
    with gr.Blocks(title="streamcorrect", analytics_enabled=False, delete_cache=sweep, fill_width=True) as page:
        gr.Markdown(_HEADING)
        with gr.Row(elem_id="page"):
            with gr.Column(elem_id="left"):
                with gr.Column(elem_id="sources"):
                    parts = _add_sources(visitors, limit_mb)
                with gr.Column(elem_id="controls"):
                    parts |= add_controls()
            with gr.Column(elem_id="right"):
                stage = widgets.from_template("stage")
                with gr.Column(elem_id="viewing"):
                    widgets.from_template("timeline")
                    parts["overlays"] = gr.CheckboxGroup([(name.title(), name) for name in OVERLAYS], label="Overlays")
                with gr.Column(elem_id="results"):
                    parts |= _add_results()
        _wire(parts, stage)
    return page


def _add_sources(visitors: Visitors, limit_mb: int) -> dict[str, Any]:
    if visitors.local:
        widgets.from_template("files")
        gr.HTML(f"Edits and renders go to {html.escape(str(visitors.local.output))}", padding=False, elem_id="output")
        return {}
    _add_upload(visitors)
    widgets.from_template("files")
    minutes = visitors.kept_for / 60
    gr.Markdown(f"Up to {limit_mb} MB each. Deleted {minutes:g} minutes after your last upload, change or render.")
    with gr.Row():
        labels = {"example_clip": "Example clip", "example_photo": "Example photo", "webcam": "Webcam"}
        return {name: gr.Button(label, size="md", min_width=120) for name, label in labels.items()}


def _add_upload(visitors: Visitors) -> None:
    """The box hands its files to the visit and is emptied, so it is always ready for more."""
    # gr.Video might re-encode them, and lose their lens tags.
    box = gr.File(label="Clips and photos", file_count="multiple", elem_id="upload")
    secret, added = gr.Textbox(visible="hidden"), gr.Textbox(visible="hidden")

    def take(files: list[str] | None, tab: str) -> tuple[None, str]:
        benches = [visitors[tab].add(Path(file)) for file in files or ()]
        return None, benches[0].id if benches else ""

    with_secret = _script("[value, demo.TAB]")
    taken = box.upload(take, [box, secret], [box, added], js=with_secret, queue=False, **_EVENT)
    taken.then(None, added, None, js=_script("void demo.act('added', value)"), **_EVENT)


def _add_results() -> dict[str, Any]:
    with gr.Row():
        parts: dict[str, Any] = {
            "render": gr.Button("Render", variant="primary", interactive=False, min_width=100),
            "render_all": gr.Button("Render all", visible=False, min_width=100),
            "cancel": gr.Button("Cancel", interactive=False, min_width=100),
        }
    widgets.from_template("rendered")
    label = "The same on the command line"
    return parts | {"command": gr.Textbox(label=label, interactive=False, buttons=["copy"], elem_id="command")}


def _wire(parts: dict[str, Any], stage: gr.HTML) -> None:
    """These events run in the browser alone. The stage's `change` means that the components need updating."""
    for name, part in parts.items():
        script = _script(f"void demo.act('{name}', value)")
        if isinstance(part, gr.Slider):
            part.elem_id = f"slider-{name}"
        if isinstance(part, gr.Button):
            part.click(None, None, None, js=script, **_EVENT)
        elif name != "command":
            part.input(None, part, None, js=script, **_EVENT)
    stage.change(None, None, list(parts.values()), js=_script(f"demo.updates({json.dumps(list(parts))})"), **_EVENT)


def _script(expression: str) -> str:
    return f"(value) => {widgets.IMPORT}.then((demo) => {expression})"
