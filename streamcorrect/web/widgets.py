"""The parts that Gradio lacks. The scripts in static/ fill them in, always with text and never with HTML."""

import html
from collections.abc import Iterable
from importlib.resources import files

import gradio as gr

IMPORT = "import(new URL('page/demo.js', document.baseURI))"


def from_template(name: str) -> gr.HTML:
    return _widget(name, files(__package__).joinpath("static", f"{name}.html").read_text("utf-8"))


def lens_field(suggestions: Iterable[str]) -> gr.HTML:
    """Gradio's dropdown would swap what was typed for its first suggestion."""
    options = "".join(f"<option>{html.escape(name)}</option>" for name in suggestions)
    field = '<input type="text" list="lenses" placeholder="auto" autocomplete="off" spellcheck="false" />'
    return _widget("lens", f'<label>Lens {field}</label><datalist id="lenses">{options}</datalist><p id="found"></p>')


def _widget(name: str, template: str) -> gr.HTML:
    script = f"{IMPORT}.then((demo) => demo.mount('{name}', element, trigger))"
    return gr.HTML(html_template=template, js_on_load=script, apply_default_css=False, elem_id=name)
