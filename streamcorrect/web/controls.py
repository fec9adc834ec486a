"""The page's settings."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from streamcorrect.lens import catalogue
from streamcorrect.web import widgets

_SIZES = ("16:9", "4:3", "1:1", "4:5", "9:16", "1080p", "720p")


class Controls:
    """Making it lays them out."""

    def __init__(self) -> None:
        self.lens = widgets.lens_field(["auto", "none", "fisheye:120", "rectilinear:90", *catalogue.names()])
        self.found = widgets.lines("found")
        self.people = gr.Radio([("Keep shape", "student"), ("Off", "off")], value="student", label="People")
        self.frame = gr.Radio([(x.title(), x) for x in ("crop", "rectangle", "full")], value="crop", label="Framing")
        self.strength = gr.Slider(0, 1, 1, step=0.05, label="Strength")
        ways = [("No", "off"), ("Smooth", "smooth"), ("Locked", "locked")]
        self.stabilise = gr.Radio(ways, value="off", label="Stabilise")
        self.smoothness = gr.Slider(0.05, 10, 1, step=0.05, label="Calm, seconds", visible=False)
        self.horizon = gr.Checkbox(label="Level the horizon")
        sizes = [("As shot", "source"), *((size, size) for size in _SIZES)]
        self.size = gr.Dropdown(sizes, value="source", label="Size", filterable=False)
        self.zoom = gr.Slider(1, 6, 1, step=0.1, label="Zoom")
        self.yaw = gr.Slider(-135, 135, 0, step=0.5, label="Aim right, degrees", info="Or drag the picture")
        self.pitch = gr.Slider(-135, 135, 0, step=0.5, label="Aim up, degrees")
        self.follow = gr.Checkbox(label="Follow people", info="In a narrower size, or zoomed in")

    @property
    def inputs(self) -> list[Any]:
        plain = [self.lens, self.people, self.frame, self.strength, self.stabilise, self.horizon, self.size]
        return [*plain, self.smoothness, *self.of_the_view]

    @property
    def of_the_view(self) -> list[Any]:
        return [self.zoom, self.yaw, self.pitch, self.follow]

    def settings(self, values: Mapping[Any, Any]) -> dict[str, Any]:
        """Those that are hidden do not count."""
        names = ("people", "frame", "strength", "stabilise", "horizon")
        settings = {name: values[getattr(self, name)] for name in names}
        settings["lens"] = str(values[self.lens] or "").strip() or "auto"
        settings["size"] = values[self.size] if values[self.size] in _SIZES else None
        if settings["stabilise"] != "off":
            settings["smoothness"] = values[self.smoothness]
        if settings["frame"] == "crop":
            aim = (values[self.yaw] or 0, values[self.pitch] or 0)
            settings |= {"zoom": values[self.zoom], "aim": aim if any(aim) else None, "follow": values[self.follow]}
        return settings

    def visibility(self, settings: Mapping[str, Any]) -> dict[Any, bool]:
        return {self.smoothness: "smoothness" in settings} | dict.fromkeys(self.of_the_view, "zoom" in settings)
