"""`streamcorrect demo`."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from streamcorrect.errors import SettingsError, needs_extra

_LONGEST_KEPT = 12 * 60  # minutes


def configure(parser: argparse.ArgumentParser) -> None:
    opened = "a clip or a folder to open where it is, with no upload"
    parser.add_argument("input", nargs="?", type=Path, metavar="CLIP|FOLDER", help=opened)
    outputs = "where its edits and renders go (default: beside a clip, or FOLDER_corrected)"
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help=outputs)
    parser.add_argument("--host", default="127.0.0.1", help="where to listen (default: this machine only)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--limit", type=int, default=500, metavar="MB", help="the largest upload (default 500)")
    kept = "how long a visitor's files outlast their last upload, change or render (default 60)"
    parser.add_argument("--keep", type=float, default=60, metavar="MINUTES", help=kept)
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")


def run(options: argparse.Namespace) -> None:
    if not 0 < options.keep <= _LONGEST_KEPT:
        raise SettingsError(f"--keep is above 0 and at most {_LONGEST_KEPT} minutes")
    if options.output and not options.input:
        raise SettingsError("-o needs a clip or a folder to open; renders of uploads are downloaded from the page")
    with tempfile.TemporaryDirectory(prefix="streamcorrect-", ignore_cleanup_errors=True) as scratch:
        # Gradio serves all that is in its own folder, so visitors' working folders are beside it.
        served, work = Path(scratch) / "served", Path(scratch) / "work"
        work.mkdir()
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=str(served))
        with needs_extra("demo", "The demo"):
            from streamcorrect.web.examples import warm_up
            from streamcorrect.web.look import look
            from streamcorrect.web.page import build_page
            from streamcorrect.web.places import local_places
            from streamcorrect.web.routes import application
            from streamcorrect.web.visitors import Visitors

        local = local_places(options.input, options.output) if options.input else None
        with Visitors(work, 60 * options.keep, local) as visitors:
            page = build_page(visitors, options.limit)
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
                    **look(application(visitors, options.host)),
                )
                print(f"Demo: {page.local_url} Ctrl-C stops it.", file=sys.stderr, flush=True)
                warm_up()
                page.block_thread()
            finally:
                page.close(verbose=False)
