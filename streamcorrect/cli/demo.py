"""`streamcorrect demo`."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from streamcorrect.errors import needs_extra


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="where to listen (default: this machine only)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--limit", type=int, default=500, metavar="MB", help="the largest upload (default 500)")
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="streamcorrect-", ignore_cleanup_errors=True) as scratch:
        # Gradio serves all that is in its own folder, so visitors' working folders are beside it.
        served, work = Path(scratch) / "served", Path(scratch) / "work"
        work.mkdir()
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=str(served))
        with needs_extra("demo", "The demo"):
            import gradio as gr

            from streamcorrect.web.page import build_page

        page = build_page(work, options.limit)
        try:
            page.launch(
                server_name=options.host,
                server_port=options.port,
                share=False,
                ssr_mode=False,
                quiet=True,
                prevent_thread_lock=True,
                inbrowser=not options.no_browser and sys.stdout.isatty(),
                max_file_size=f"{options.limit}mb",
                footer_links=[],
                theme=gr.themes.Soft(primary_hue="sky", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            )
            print(f"Demo: {page.local_url} Ctrl-C stops it.", file=sys.stderr, flush=True)
            page.block_thread()
        finally:
            page.close(verbose=False)
