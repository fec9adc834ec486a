"""`streamcorrect lens`."""

import argparse
import io
import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from PIL import Image

from streamcorrect.arrays import Array
from streamcorrect.atomic import atomic_path
from streamcorrect.cli.flags import add_settings, read_settings
from streamcorrect.errors import LensError, SettingsError
from streamcorrect.jobs.analysing import lens_of_file
from streamcorrect.jobs.lens_plot import plot_lens
from streamcorrect.jobs.outputs import check_outputs, write_errors
from streamcorrect.jobs.sources import read_footage
from streamcorrect.lens import catalogue, checkerboard, download, names
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.profiles import profile_json
from streamcorrect.media.photos.stills import still_format

_BOARD_STRIDE = 10  # frames


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [INPUT...] [-o PROFILE.json] [flags]"
    parser.add_argument("inputs", nargs="*", type=Path, metavar="INPUT", help="a clip or photo; several for a board")
    parser.add_argument("-o", "--output", type=Path, metavar="PROFILE.json", help="save it, for us and for Gyroflow")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the edges, before and after")
    parser.add_argument("--checkerboard", metavar="8x6", help="calibrate from a board with so many inner corners")
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    parser.add_argument("--list", action="store_true", help="list the cameras in our catalogue")
    parser.add_argument("--download-profiles", action="store_true", help="fetch Gyroflow's collection, for --lens NAME")
    parser.add_argument("--from", dest="address", default=download.COLLECTION, help="another copy of that archive")
    add_settings(parser, ("lens", "profiles", "overwrite"))


def run(options: argparse.Namespace) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack degree signs, or a name's letters
    if options.download_profiles:
        folder = names.downloaded_profiles()
        print(f"Saved {download.download_profiles(folder, options.address)} profiles in {folder}")
    if options.list:
        for camera in dict.fromkeys(entry.camera for entry in catalogue.entries()):
            modes = dict.fromkeys(entry.mode for entry in catalogue.entries() if entry.camera == camera)
            print(f"{camera}: {', '.join(modes)}")
    if options.inputs:
        _describe(options)
    elif not options.download_profiles and not options.list:
        raise SettingsError("name a clip or photo, or pass --list or --download-profiles")


def _describe(options: argparse.Namespace) -> None:
    settings, plot_format = read_settings(options), options.plot and still_format(options.plot)
    check_outputs(
        [*options.inputs, Path(settings.lens)], [*filter(None, [options.output, options.plot])], settings.overwrite
    )
    if len(options.inputs) > 1 and not options.checkerboard:
        raise SettingsError("only --checkerboard takes several inputs")
    footage = read_footage(options.inputs[0])
    if options.checkerboard:
        board = checkerboard.parse_board(options.checkerboard)
        choice = checkerboard.calibrate(_board_views(options.inputs, footage), board, footage.size)
    else:
        choice = lens_of_file(options.inputs[0], settings)
    print(json.dumps(choice.as_json(), indent=2) if options.json else f"Lens: {choice}")
    if options.plot:
        with write_errors(options.plot), atomic_path(options.plot, settings.overwrite) as partial:
            Image.fromarray(plot_lens(footage, choice.main)).save(partial, plot_format)
    if options.output:
        if choice.source == "none" or choice.reshaped:
            raise LensError("no lens was found, so no profile was saved")
        with write_errors(options.output), atomic_path(options.output, settings.overwrite) as partial:
            partial.write_text(profile_json(choice.main, options.output.stem), encoding="utf-8")


def _board_views(paths: list[Path], first: Footage) -> Iterator[Array]:
    for path in paths:
        footage = read_footage(path)
        if footage.size != first.size:
            raise LensError(f"{path} is not the size of {paths[0]}")
        for frames in footage.sample() if footage.sample else ():
            yield from (picture.grey(footage.size) for picture in islice(frames, 0, None, _BOARD_STRIDE))
