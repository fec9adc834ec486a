"""`streamcorrect analyse`."""

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamcorrect.atomic import atomic_path
from streamcorrect.cli.flags import add_settings, given_settings
from streamcorrect.cli.progress import progress_bar
from streamcorrect.cli.stalls import ending_on_signals
from streamcorrect.errors import SettingsError, StreamcorrectError, UnsuitableError
from streamcorrect.settings import MEASURING, Settings

if TYPE_CHECKING:
    from streamcorrect.pipeline.analysis import Analysis
    from streamcorrect.pipeline.findings import Findings

log = logging.getLogger(__name__)

_SETTINGS = (*MEASURING, "device", "overwrite")
_COLUMNS = ("shot", "from", "to", "people", "shake", "tilt", "gyro", "lens")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CLIP|FOLDER... [-o OUTPUT] [flags]"
    parser.add_argument("inputs", nargs="+", type=Path, metavar="CLIP|FOLDER", help="videos, or folders of them")
    parser.add_argument("-o", "--output", help="a file, or a folder (default NAME.analysis beside each clip)")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the camera's path and the shots")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    add_settings(parser, _SETTINGS)


def add_analysis(parser: argparse.ArgumentParser) -> None:
    """Add --analysis to a command that can plan from a saved analysis."""
    text = "plan from this saved analysis, or a folder of them (default NAME.analysis beside the clip, if there is one)"
    parser.add_argument("--analysis", type=Path, metavar="FILE", help=text)


def run(options: argparse.Namespace) -> int:
    from streamcorrect.jobs.analysing import analysis_outputs, measuring_settings  # here, so that help is quick

    given = given_settings(options, _SETTINGS)
    outputs = analysis_outputs(options.inputs, options.output)
    is_one = len(options.inputs) == 1 and not options.inputs[0].is_dir()
    if options.plot and not is_one:
        raise SettingsError("--plot takes one clip")
    reports: list[dict[str, Any]] = []
    for clip, output in outputs.items():
        try:
            reports.append(_analysed(clip, output, measuring_settings(clip, **given), options))
        except StreamcorrectError as error:
            if is_one:
                raise
            status = "passed_over" if isinstance(error, UnsuitableError) else "failed"
            log.warning("%s: %s", status.replace("_", " ").capitalize(), error)
            reports.append({"input": str(clip), "status": status, "error": str(error)})
    if options.json:
        print(json.dumps(reports[0] if is_one else reports, indent=2))
    return int(any(report["status"] == "failed" for report in reports))


def _analysed(clip: Path, output: Path, settings: Settings, options: argparse.Namespace) -> dict[str, Any]:
    from streamcorrect.jobs.analysing import analyse_file, finished_analysis
    from streamcorrect.jobs.outputs import check_outputs, write_errors

    if options.plot:
        from streamcorrect.media.photos.stills import still_format

        plot_format = still_format(options.plot)
        check_outputs([clip, output], [options.plot], settings.overwrite)
    if analysis := None if settings.overwrite else finished_analysis(clip, output, settings):
        log.info("%s is up to date", output)
    else:
        check_outputs([clip, Path(settings.lens)], [output], settings.overwrite)
        with ending_on_signals(), progress_bar(clip.name) as progress:
            analysis = analyse_file(clip, settings, None, progress)
        analysis.save(output, settings.overwrite)
        log.info("Wrote %s", output)
    if options.plot:
        from streamcorrect.jobs.path_plot import plot_path

        with write_errors(options.plot), atomic_path(options.plot, settings.overwrite) as partial:
            plot_path(analysis).save(partial, plot_format)
    shots, notes = analysis.shots, _notes(analysis)
    if not options.json:
        print(clip, _table(shots), *notes, sep="\n")
    found = {"shots": [shot.as_json() for shot in shots], "notes": notes}
    return {"input": str(clip), "output": str(output), "status": "analysed", "chapters": len(analysis.chapters)} | found


def _notes(analysis: "Analysis") -> list[str]:
    chapters = [f"These are the times of a recording in {len(analysis.chapters)} chapters"] * (
        len(analysis.chapters) > 1
    )
    return [*chapters, *(analysis.frame_pass.motion.notes if analysis.frame_pass else ())]


def _table(shots: "list[Findings]") -> str:
    rows = [_COLUMNS] + [
        (
            str(number),
            _clock(shot.start),
            _clock(shot.end),
            f"{shot.people:.0%}" if shot.people else "none",
            f"{shot.shake:.1f} px",
            "unsure" if shot.tilt is None else f"{shot.tilt:+.1f}°",
            shot.gyro or "none",
            "graphics" if shot.is_graphics else str(shot.lens),
        )
        for number, shot in enumerate(shots, 1)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
