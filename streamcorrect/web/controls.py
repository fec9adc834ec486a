"""The page's settings. static/controls.js reads and writes them by these names."""

from typing import Any

import gradio as gr

from streamcorrect.lens import catalogue
from streamcorrect.web import widgets

_SIZES = ("16:9", "4:3", "1:1", "4:5", "9:16", "1080p", "720p")


def add_controls() -> dict[str, Any]:
    widgets.lens_field(["auto", "none", "fisheye:120", "rectilinear:90", *catalogue.names()])
    framings = [(name.title(), name) for name in ("crop", "rectangle", "full")]
    ways = [("No", "off"), ("Smooth", "smooth"), ("Locked", "locked")]
    controls: dict[str, Any] = {
        "people": gr.Radio([("Keep shape", "student"), ("Off", "off")], value="student", label="People"),
        "frame": gr.Radio(framings, value="crop", label="Framing"),
        "strength": gr.Slider(0, 1, 1, step=0.05, label="Strength"),
        "stabilise": gr.Radio(ways, value="off", label="Stabilise"),
        "smoothness": gr.Slider(0.05, 10, 1, step=0.05, label="Calm, seconds", visible=False),
        "horizon": gr.Checkbox(label="Level the horizon"),
        # Gradio's dropdown stays open when the focus is tabbed past it.
        "size": gr.Radio([("As shot", ""), *((size, size) for size in _SIZES)], value="", label="Size"),
        "zoom": gr.Slider(1, 6, 1, step=0.1, label="Zoom"),
        "yaw": gr.Slider(-135, 135, 0, step=0.5, label="Aim right, degrees", info="Or drag the picture"),
        "pitch": gr.Slider(-135, 135, 0, step=0.5, label="Aim up, degrees"),
        "follow": gr.Checkbox(label="Follow people", info="In a narrower size, or zoomed in"),
    }
    with gr.Row():
        controls["centre"] = gr.Button("Centre", size="md", min_width=100)
        controls["pick"] = gr.Button("Pick someone", size="md", min_width=120, interactive=False)
    return controls
