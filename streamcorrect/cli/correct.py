"""`streamcorrect correct`."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import streamcorrect
from streamcorrect.cli.analyse import add_analysis
from streamcorrect.cli.flags import RESEARCH, TUNING, add_settings, read_settings
from streamcorrect.cli.progress import progress_bar
from streamcorrect.cli.stalls import ending_on_signals
from streamcorrect.errors import SettingsError
from streamcorrect.settings import Settings

if TYPE_CHECKING:
    from streamcorrect.jobs.outcome import Outcome, Status

log = logging.getLogger(__name__)

_STATUS_WORDS: dict["Status", str] = {
    "corrected": "corrected",
    "skipped": "already done",
    "failed": "failed",
    "left_alone": "left alone",
    "passed_over": "passed over",
    "copied": "copied",
}
_MARGIN = 13
# A batch silences these loggers, since each file's own lines say the same.
_TOLD_PER_FILE = [
    f"streamcorrect.{name}" for name in ("jobs.planning", "jobs.files", "pipeline.pictures", "pipeline.analysing")
]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... [-o OUTPUT] [flags]"
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="videos, photos, folders, or - for a pipe"
    )
    outputs = "a file, a folder or -; a photo's name gets the video's frame at --start (default NAME_corrected)"
    parser.add_argument("-o", "--output", help=outputs)
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="files, or ranges of one file, at once (default: what pays)"
    )
    parser.add_argument("--json", action="store_true", help="print a report")
    groups = add_settings(parser)
    add_analysis(parser)
    groups[TUNING].add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask cluster for the files, or for one file's ranges"
    )
    groups[RESEARCH].add_argument("--save-warp", type=Path, metavar="FILE.npy", help="also save each frame's mesh")


def run(options: argparse.Namespace) -> int:
    settings, (source, *others) = read_settings(options), options.inputs
    new_folder = options.output and options.output.endswith(("/", "\\")) and not Path(options.output).exists()
    into_one = settings.join and _names_a_video(options.output) and not any(map(Path.is_dir, options.inputs))
    onto_cluster = options.scheduler and not _names_a_video(options.output)
    if (others and not into_one) or source.is_dir() or onto_cluster or new_folder:
        with _quiet(*_TOLD_PER_FILE):
            return _batch(options, settings)
    if options.json and options.output == "-":
        raise SettingsError("--json and -o - cannot both use standard output")
    with ending_on_signals(), progress_bar(source.name) as progress:
        extras = {
            "save_warp": options.save_warp,
            "progress": progress,
            "followed_by": others,
            "analysis": options.analysis,
            "jobs": options.jobs,
            "scheduler": options.scheduler,
        }
        report = streamcorrect.correct(source, options.output, settings, **extras)
    log.info("Wrote %s", report.output)
    if options.json:
        print(json.dumps(report.as_json(), indent=2))
    return 0


def _batch(options: argparse.Namespace, settings: Settings) -> int:
    if options.save_warp or options.output == "-":
        raise SettingsError("--save-warp and -o - take one input file")
    outcomes, where = [], {"jobs": options.jobs, "scheduler": options.scheduler, "analysis": options.analysis}
    batch = streamcorrect.correct_all(options.inputs, options.output, settings, watch=progress_bar, **where)
    with closing(batch):  # closing stops the workers, even after an error
        for outcome in batch:
            outcomes.append(outcome)
            log.info("%s", _described(outcome))
    for outcome in outcomes:
        if outcome.error:
            log.info("  failed: %s", outcome.input)
    log.info("%s", _summary(outcomes))
    if options.json:
        print(json.dumps([outcome.as_json() for outcome in outcomes], indent=2))
    return 1 if any(outcome.error for outcome in outcomes) else 0


@contextmanager
def _quiet(*names: str) -> Iterator[None]:
    for name in names:
        logging.getLogger(name).disabled = True
    try:
        yield
    finally:
        for name in names:
            logging.getLogger(name).disabled = False


def _names_a_video(output: str | None) -> bool:
    from streamcorrect.media.encode.encoders import CONTAINERS  # here, so that help need not wait for PyAV

    return output == "-" or Path(output or "").suffix.lower() in CONTAINERS


def _described(outcome: "Outcome") -> str:
    if outcome.status == "passed_over":
        lines = [f"{outcome.input}: {outcome.reason}"]
    else:
        lines = [outcome.error or f"{outcome.input.name} -> {outcome.output}"]
        if report := outcome.report:
            lines += [f"Lens: {report.lens}; kept {report.view_kept:.0%} of the view", *report.notes]
        elif outcome.reason:
            lines.append(f"Lens: {outcome.reason}")
    return f"{_STATUS_WORDS[outcome.status]:{_MARGIN}}" + f"\n{'':{_MARGIN}}".join(lines)


def _summary(outcomes: list["Outcome"]) -> str:
    counts = Counter(outcome.status for outcome in outcomes for _ in (outcome.input, *outcome.joined))
    shown = [status for status in _STATUS_WORDS if counts[status] or status != "copied"]
    return ", ".join(f"{counts[status]} {_STATUS_WORDS[status]}" for status in shown)
