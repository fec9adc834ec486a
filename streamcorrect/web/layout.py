"""The page's parts. static/demo.css arranges them."""

import gradio as gr

from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web import widgets
from streamcorrect.web.controls import Controls

_HEADING = "# streamcorrect\nStraight lines, natural people and a steady view from any wide lens, with no calibration."


class Layout:
    """Making it lays them out."""

    def __init__(self, limit_mb: int, kept_for: float) -> None:
        gr.Markdown(_HEADING)
        with gr.Row(elem_id="page"):
            with gr.Column(elem_id="left"):
                with gr.Column(elem_id="sources"):
                    self._add_sources(limit_mb, kept_for)
                with gr.Column(elem_id="controls"):
                    self.controls = Controls()
            with gr.Column(elem_id="right"):
                self.stage = widgets.stage()
                with gr.Column(elem_id="viewing"):
                    self._add_viewing()
                with gr.Column(elem_id="results"):
                    self._add_results()
        self.clock = gr.Timer(active=False)
        self.nudge = gr.Number(visible="hidden")  # a change of it has the page shown anew
        self.receipt = gr.Number(0, visible="hidden")  # the number of the last answer that arrived

    def _add_sources(self, limit_mb: int, kept_for: float) -> None:
        with gr.Tabs() as self.tabs:
            with gr.Tab("Files", id="files"):
                # gr.Video might re-encode them, and lose their lens tags.
                self.files = gr.File(label="Clips and photos", file_count="multiple", elem_id="upload")
            with gr.Tab("Webcam", id="webcam"):
                as_seen = gr.WebcamOptions(mirror=False)
                self.webcam = gr.Video(sources=["webcam"], webcam_options=as_seen, show_label=False, elem_id="webcam")
        gr.Markdown(f"Up to {limit_mb} MB each. Deleted {kept_for / 60:g} minutes after your last upload or render.")
        with gr.Row():
            self.example_clip = gr.Button("Example clip", size="md", min_width=120)
            self.example_photo = gr.Button("Example photo", size="md", min_width=120)

    def _add_viewing(self) -> None:
        self.notes = widgets.lines("notes")
        self.chosen = gr.Dropdown([], label="File shown", filterable=False, interactive=True, visible=False)
        self.time = gr.Slider(0, 1, 0, step=0.01, label="Time, seconds", visible=False)
        self.overlays = gr.CheckboxGroup([(name.title(), name) for name in OVERLAYS], label="Overlays")

    def _add_results(self) -> None:
        with gr.Row():
            self.render = gr.Button("Render", variant="primary", interactive=False, min_width=120)
            self.cancel = gr.Button("Cancel", interactive=False, min_width=120)
        self.status = widgets.lines("status")
        # These are reduced copies, so they have no button to save them.
        with gr.Row():
            self.original = gr.Video(label="Before", interactive=False, visible=False, buttons=[], elem_id="original")
            self.clip = gr.Video(label="After", interactive=False, visible=False, buttons=[], elem_id="preview")
        self.photo = gr.Image(label="After", interactive=False, visible=False, buttons=[], elem_id="photo")
        self.downloads = gr.File(
            label="Full quality", file_count="multiple", interactive=False, visible=False, elem_id="download"
        )
        self.command = gr.Textbox(
            label="The same on the command line", interactive=False, buttons=["copy"], elem_id="command"
        )
