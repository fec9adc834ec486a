"""What Gradio lacks. Their values are data, which static/demo.js writes into the page as text and never as HTML."""

import html
from collections.abc import Iterable
from typing import Any

import gradio as gr

_STAGE = """
<div class="stage">
  <img class="after" alt="After" hidden />
  <img class="before" alt="Before" hidden />
  <div class="divider" aria-hidden="true"><span>before</span><span>after</span></div>
  <input type="range" min="0" max="1" step="0.01" value="0.5" aria-label="Divider" />
</div>
<p class="caption"><b></b> <span role="status"></span></p>
"""


def stage() -> gr.HTML:
    """It shows a `Picture`. Dragging it fires `input`, with the aim in the element's data."""
    return _widget("stage", _STAGE, "showPictures", {})


def lines(name: str) -> gr.HTML:
    """It shows a list of the library's messages, in the page's words."""
    return _widget(name, '<ul class="lines" aria-live="polite"></ul>', "showLines", [])


def lens_field(suggestions: Iterable[str]) -> gr.HTML:
    """Gradio's dropdown would swap what was typed for its first suggestion."""
    options = "".join(f"<option>{html.escape(name)}</option>" for name in suggestions)
    field = '<input type="text" list="lenses" placeholder="auto" autocomplete="off" spellcheck="false" />'
    return _widget("lens", f'<label>Lens {field}</label><datalist id="lenses">{options}</datalist>', "takeText", "")


def _widget(name: str, template: str, function: str, value: Any) -> gr.HTML:
    script = f"import(new URL('page/demo.js', document.baseURI)).then((page) => page.{function}(WIDGET))"
    script = script.replace("WIDGET", "{ element, props, watch, trigger }")
    return gr.HTML(value, html_template=template, js_on_load=script, apply_default_css=False, elem_id=name)
