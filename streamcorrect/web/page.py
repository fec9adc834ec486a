"""The page's layout and wiring. Whatever comes from a file is shown in text boxes, never as Markdown or HTML."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from streamcorrect.errors import StreamcorrectError
from streamcorrect.lens import catalogue
from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.sample.clip import sample_frames, write_sample
from streamcorrect.settings import Settings
from streamcorrect.web.workbench import Cancelled, Workbench

KEPT_FOR = 3600  # seconds
_SWEEP_EVERY = 300
_EXAMPLE_PHOTO_AT = 30  # frames into the sample


def build_page(root: Path, limit_mb: int) -> gr.Blocks:
    """Visitors' working folders are made under `root`."""

    @cache
    def example(name: str) -> Path:
        if name.endswith(".mp4"):
            write_sample(root / name)
        else:
            Image.fromarray(next(sample_frames([_EXAMPLE_PHOTO_AT], (1280, 720)))).save(root / name, quality=92)
        return root / name

    def load(path: str | Path | None, old: Workbench | None) -> tuple[Any, ...]:
        if not path:
            return (gr.skip(),) * 7
        with _told():
            bench = Workbench(Path(path), root)
        _close(old)
        position = gr.Slider(maximum=max(round(bench.duration, 2), 0.01), value=0, visible=bench.duration > 0)
        return bench, position, "auto", gr.Button(interactive=True), *_no_results()

    with gr.Blocks(title="streamcorrect", analytics_enabled=False, delete_cache=(_SWEEP_EVERY, KEPT_FOR)) as page:
        bench = gr.State(None, time_to_live=KEPT_FOR, delete_callback=_close)
        gr.Markdown("# streamcorrect\nStraight lines and natural people from an action camera, with no calibration.")
        with gr.Row():
            with gr.Column(scale=1, min_width=320):
                with gr.Tab("Upload"):
                    # gr.Video might re-encode it, and lose its lens tags.
                    label = f"A clip or photo, up to {limit_mb} MB; deleted after an hour"
                    upload = gr.File(label=label, height=150, elem_id="upload")
                with gr.Tab("Webcam"):
                    webcam = gr.Video(
                        sources=["webcam"], webcam_options=gr.WebcamOptions(mirror=False), show_label=False
                    )
                with gr.Row():
                    examples = {
                        name: gr.Button(f"Example {kind}", size="sm", min_width=120) for kind, name in _EXAMPLES.items()
                    }
                lenses = ["auto", "fisheye:120", "rectilinear:90", *catalogue.names()]
                lens = gr.Dropdown(lenses, value="auto", label="Lens", allow_custom_value=True)
                found = gr.Textbox(label="Lens found, and why", interactive=False, lines=2)
                people = gr.Radio([("Keep their shape", "student"), ("Off", "off")], value="student", label="People")
                frame = gr.Radio([(x.title(), x) for x in ("crop", "rectangle", "full")], value="crop", label="Framing")
                strength = gr.Slider(0, 1, 1, step=0.05, label="Strength")
                with gr.Accordion("Camera", open=False):
                    camera = _camera_controls()
            with gr.Column(scale=3):
                slider = gr.ImageSlider(
                    label="Before and after", interactive=False, format="jpeg", max_height=560, elem_id="slider"
                )
                position = gr.Slider(0, 1, 0, step=0.01, label="Time, seconds", visible=False)
                overlays = gr.CheckboxGroup([(name.title(), name) for name in OVERLAYS], label="Overlays")
                with gr.Row():
                    start, cancel = gr.Button("Render", variant="primary", interactive=False), gr.Button("Cancel")
                status = gr.Textbox(label="Render", interactive=False, lines=2)
                video = gr.Video(label="Preview", interactive=False, visible=False, buttons=[], elem_id="preview")
                download = gr.File(label="Full quality", interactive=False, visible=False, elem_id="download")
                command = gr.Textbox(
                    label="The same on the command line", interactive=False, buttons=["copy"], elem_id="command"
                )

        controls: list[Any] = [lens, people, frame, strength, *camera]
        results = [status, video, download]
        showing: dict[str, Any] = {
            "inputs": [bench, position, overlays, *controls],
            "outputs": [slider, found, command],
        }
        private: dict[str, Any] = {"api_visibility": "private"}
        loading = {"outputs": [bench, position, lens, start, *results], "show_progress_on": slider, **private}
        loads = [
            upload.upload(load, [upload, bench], **loading),
            webcam.stop_recording(load, [webcam, bench], **loading),
        ]
        loads += [
            button.click(lambda old, name=name: load(example(name), old), bench, **loading)
            for name, button in examples.items()
        ]
        for loaded in loads:
            loaded.success(_preview, **showing, **private)
        changes = [position.change, overlays.change, *(control.change for control in controls)]
        gr.on(
            changes,
            _preview,
            **showing,
            trigger_mode="always_last",
            show_progress="hidden",
            concurrency_limit=4,
            **private,
        )
        start.click(_render, [bench, *controls], results, show_progress_on=status, concurrency_limit=2, **private)
        cancel.click(lambda bench: bench and bench.cancel.set(), bench, queue=False, **private)
    return page


_EXAMPLES = {"clip": "courtyard.mp4", "photo": "courtyard.jpg"}


def _camera_controls() -> list[Any]:
    ways = [("No", "off"), ("Smooth", "smooth"), ("Locked", "locked")]
    shapes = [("As shot", ""), *((shape, shape) for shape in ("16:9", "1:1", "4:5", "9:16"))]
    return [
        gr.Radio(ways, value="off", label="Stabilise", info="It shows in the render"),
        gr.Checkbox(label="Level the horizon"),
        gr.Dropdown(shapes, value="", label="Shape"),
        gr.Slider(1, 6, 1, step=0.1, label="Zoom"),
        gr.Slider(-90, 90, 0, step=1, label="Aim right, degrees"),
        gr.Slider(-90, 90, 0, step=1, label="Aim up, degrees"),
        gr.Checkbox(label="Follow people", info="In a narrower shape, or zoomed in"),
    ]


def _settings(lens: str, people: str, frame: str, strength: float, *camera: Any) -> Settings:
    stabilise, horizon, shape, zoom, yaw, pitch, follow = camera
    plain = Settings.of(lens=lens or "auto", people=people, frame=frame, strength=strength)
    view = {"size": shape or None, "zoom": zoom, "aim": (yaw, pitch) if yaw or pitch else None}
    return Settings.of(plain, stabilise=stabilise, horizon=horizon, follow=follow, **view)


def _command(bench: Workbench, settings: Settings) -> str:
    """A switch's flag takes no value."""
    switches = {name: False for name in ("horizon", "follow") if getattr(settings, name)}
    return " ".join([bench.command(Settings.of(settings, **switches)), *(f"--{name}" for name in switches)])


def _preview(bench: Workbench | None, time: float, overlays: list[str], *controls: Any) -> Any:
    if not bench:
        return gr.skip()
    with _told():
        settings = _settings(*controls)
        return bench.preview(settings, time, overlays), str(bench.lens(settings.lens)), _command(bench, settings)


def _render(
    bench: Workbench | None,
    progress: gr.Progress = gr.Progress(),  # noqa: B008 (Gradio's way)
    *controls: Any,
) -> tuple[Any, ...]:
    if not bench:
        raise gr.Error("The file has been deleted; upload it again.", print_exception=False)
    with _told():
        try:
            render = bench.render(_settings(*controls), progress)
        except Cancelled:
            return _no_results("Cancelled")
    report = render.report
    summary = "Done: {} frames of {}x{} in {:.1f} s".format(report.frames, *report.size, report.seconds)
    preview = gr.Video(render.preview, visible=render.preview is not None)
    return "\n".join([summary, *report.notes]), preview, gr.File(str(report.output), visible=True)


def _no_results(status: str = "") -> tuple[Any, ...]:
    return status, gr.Video(None, visible=False), gr.File(None, visible=False)


def _close(bench: Workbench | None) -> None:
    if bench:
        bench.close()


@contextmanager
def _told() -> Iterator[None]:
    """Gradio shows an error's text as HTML."""
    try:
        yield
    except StreamcorrectError as error:
        raise gr.Error(html.escape(str(error)), print_exception=False) from error
