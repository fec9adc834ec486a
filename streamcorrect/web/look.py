"""The page's theme, styles and scripts. Nothing is fetched from elsewhere."""

from importlib.resources import files
from typing import Any

import gradio as gr
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles


def look(visits: Starlette) -> dict[str, Any]:
    """Return keywords for `Blocks.launch`. The scripts talk to the `visits` application."""
    fonts = ["system-ui", "sans-serif"]
    theme = gr.themes.Default(primary_hue="sky", neutral_hue="slate", font=fonts, font_mono=["monospace"])
    # All text has a contrast of 4.5:1 or more.
    dim = ("body_text_color_subdued", "block_label_text_color", "block_info_text_color", "input_placeholder_color")
    fills = ("button_primary_background_fill", "button_primary_border_color")
    colours = dict.fromkeys(dim, ("*neutral_600", "*neutral_300")) | dict.fromkeys(fills, ("*primary_700",) * 2)
    colours |= dict.fromkeys(("color_accent", "link_text_color"), ("*primary_700", "*primary_300"))
    colours |= {"button_primary_background_fill_hover": ("*primary_800",) * 2}
    colours |= {"block_title_text_color": ("*neutral_800", "*neutral_100")}
    for name, (light, dark) in colours.items():
        setattr(theme, name, light)
        setattr(theme, f"{name}_dark", dark)
    static = files(__package__).joinpath("static")
    scripts = Mount("/page", StaticFiles(packages=[(__package__, "static")]))
    sheets = ("stage.css", "demo.css", "timeline.css")
    styles = "".join(f"<style>{static.joinpath(name).read_text('utf-8')}</style>" for name in sheets)
    return {
        "theme": theme,
        "head": styles,
        "footer_links": [],
        "app_kwargs": {"routes": [scripts, Mount("/visits", visits)]},
    }
