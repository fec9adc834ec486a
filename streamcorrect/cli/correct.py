"""`streamcorrect correct`."""

import argparse
import json
import logging
from collections import Counter
from pathlib import Path

import streamcorrect
from streamcorrect.cli.flags import add_settings, read_settings
from streamcorrect.cli.progress import progress_bar
from streamcorrect.errors import SettingsError
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="videos, photos, folders, or - for a pipe"
    )
    parser.add_argument("-o", "--output", help="a file, a folder or - (default NAME_corrected, beside the input)")
    parser.add_argument("--save-warp", type=Path, metavar="FILE.npy", help="also save each frame's mesh")
    parser.add_argument("--json", action="store_true", help="print a report")
    parser.add_argument("--jobs", type=int, default=1, help="files to correct side by side")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to correct them on")
    add_settings(parser)


def run(options: argparse.Namespace) -> int:
    settings, (source, *others) = read_settings(options), options.inputs
    new_folder = options.output and options.output.endswith(("/", "\\")) and not Path(options.output).exists()
    if others or source.is_dir() or options.scheduler or new_folder:
        announcer = logging.getLogger("streamcorrect.jobs.sources")
        announcer.disabled = True  # each file's own line names its lens
        try:
            return _batch(options, settings)
        finally:
            announcer.disabled = False
    if options.json and options.output == "-":
        raise SettingsError("--json and -o - cannot both use standard output")
    with progress_bar(source.name) as progress:
        report = streamcorrect.correct(source, options.output, settings, save_warp=options.save_warp, progress=progress)
    log.info("Wrote %s", report.output)
    if options.json:
        print(json.dumps(report.as_json(), indent=2))
    return 0


def _batch(options: argparse.Namespace, settings: Settings) -> int:
    if options.save_warp or options.output == "-":
        raise SettingsError("--save-warp and -o - take one input file")
    outcomes, where = [], {"jobs": options.jobs, "scheduler": options.scheduler}
    for outcome in streamcorrect.correct_all(options.inputs, options.output, settings, watch=progress_bar, **where):
        outcomes.append(outcome)
        details = [f"Lens: {outcome.report.lens}", *outcome.report.notes] if outcome.report else []
        summary = outcome.error or f"{outcome.input.name} -> {outcome.output}"
        log.info("%s", "\n          ".join([f"{outcome.status:9} {summary}", *details]))
    counts = Counter(outcome.status for outcome in outcomes)
    log.info("%d corrected, %d already done, %d failed", counts["corrected"], counts["skipped"], counts["failed"])
    for outcome in outcomes:
        if outcome.error:
            log.info("  failed: %s", outcome.input)
    if options.json:
        print(json.dumps([outcome.as_json() for outcome in outcomes], indent=2))
    return 1 if counts["failed"] else 0
