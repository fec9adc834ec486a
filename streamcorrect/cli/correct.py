"""`streamcorrect correct`."""

import argparse
import json
import logging
from pathlib import Path

import streamcorrect
from streamcorrect.cli.flags import add_settings, read_settings

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a video, JPEG or PNG")
    parser.add_argument(
        "-o", "--output", type=Path, help="a file or a folder (default NAME_corrected, beside the input)"
    )
    parser.add_argument("--save-warp", type=Path, metavar="FILE.npy", help="also save each frame's mesh")
    parser.add_argument("--json", action="store_true", help="print a report")
    add_settings(parser)


def run(options: argparse.Namespace) -> None:
    from streamcorrect.cli.progress import progress_bar

    settings = read_settings(options)
    with progress_bar(options.input.name) as progress:
        report = streamcorrect.correct(
            options.input, options.output, settings, save_warp=options.save_warp, progress=progress
        )
    log.info("Wrote %s", report.output)
    if options.json:
        print(json.dumps(report.as_json(), indent=2))
