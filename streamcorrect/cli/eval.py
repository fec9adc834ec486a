"""`streamcorrect eval`."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from streamcorrect.arrays import Array
from streamcorrect.atomic import atomic_path
from streamcorrect.cli.flags import add_settings, read_settings
from streamcorrect.errors import SettingsError, needs_extra
from streamcorrect.jobs.outputs import check_outputs
from streamcorrect.research.evaluation import people
from streamcorrect.research.evaluation.cases import read_cases
from streamcorrect.research.evaluation.tables import Row, markdown
from streamcorrect.settings import Settings

_SETTINGS = ("lens", "profiles", "weights", "device", "overwrite")
_MOST_SHOWN = 40


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FOLDER [-o OUTPUT] [flags]"
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="pictures; see docs/evaluation.md for their masks, lenses and faces"
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("eval"), help="a folder for the table and the sheet")
    parser.add_argument("--task", choices=("people", "rectangle", "downstream"), default="people")
    parser.add_argument("--method", action="append", choices=people.METHODS, help="people: only this; may be repeated")
    parser.add_argument("--count", type=int, default=60, help="rectangle, downstream: views to make (default 60)")
    parser.add_argument("--also", type=Path, action="append", default=[], help="rectangle: another ConBo-Net's weights")
    add_settings(parser, _SETTINGS)


def run(options: argparse.Namespace) -> None:
    settings = read_settings(options, _SETTINGS)
    if options.count < 1:
        raise SettingsError("--count is at least 1")
    options.output.mkdir(parents=True, exist_ok=True)
    table, picture = (options.output / f"{options.task}.{ending}" for ending in ("md", "jpg"))
    check_outputs([], [table, picture], settings.overwrite)
    rows, sheet = _measured(options, settings)
    print(markdown(rows), end="")
    with atomic_path(table, settings.overwrite) as partial:
        partial.write_text(markdown(rows), encoding="utf-8")
    if sheet:
        with atomic_path(picture, settings.overwrite) as partial:
            Image.fromarray(np.vstack(sheet[:_MOST_SHOWN])).save(partial, "JPEG", quality=88)


def _measured(options: argparse.Namespace, settings: Settings) -> tuple[list[Row], list[Array]]:
    if options.task == "people":
        cases = read_cases(options.folder, settings)
        return people.compare(cases, settings, options.method or people.METHODS)
    with needs_extra("train", f"--task {options.task}"):
        from streamcorrect.research.evaluation import rectangling
    if options.task == "rectangle":
        return rectangling.compare(options.folder, options.count, options.also)
    from streamcorrect.analysis.detr import shared_detector

    return rectangling.downstream(options.folder, options.count, settings.device, shared_detector(settings.device)), []
