"""`streamcorrect export`."""

import argparse
import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from streamcorrect.cli.analyse import add_analysis
from streamcorrect.cli.flags import WARP_SETTINGS, add_settings, read_settings, size_flag
from streamcorrect.cli.progress import progress_bar
from streamcorrect.errors import SettingsError
from streamcorrect.export import maps, obs
from streamcorrect.export.ready import ready_warp
from streamcorrect.export.warps import Warps, planned_warps, still_warp
from streamcorrect.jobs.clip_settings import with_clip_settings
from streamcorrect.jobs.outputs import check_outputs, write_errors
from streamcorrect.jobs.sources import still_footage
from streamcorrect.lens.choose import is_auto
from streamcorrect.lens.footage import Footage
from streamcorrect.media.photos.stills import is_still, read_still
from streamcorrect.pipeline.passes import Progress
from streamcorrect.pipeline.pictures import picture_planner
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

_SETTINGS = (*WARP_SETTINGS, "start", "end", "overwrite", "range", "key")
_DEFAULT_NAMES = {"obs": "streamcorrect.lua", "stmap": "stmap.exr", "remap": "remap"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [INPUT] --obs|--stmap|--remap [-o OUTPUT] [flags]"
    parser.add_argument(
        "input", nargs="?", type=Path, metavar="INPUT", help="a clip or photo from the camera; or pass --lens alone"
    )
    kinds = parser.add_mutually_exclusive_group(required=True)
    kinds.add_argument("--obs", dest="kind", action="store_const", const="obs", help="a Lua script that adds a filter")
    kinds.add_argument("--stmap", dest="kind", action="store_const", const="stmap", help="EXR, for Resolve and Nuke")
    kinds.add_argument("--remap", dest="kind", action="store_const", const="remap", help="maps for FFmpeg's remap")
    parser.add_argument("-o", "--output", type=Path, help=f"default {', '.join(_DEFAULT_NAMES.values())}")
    sizes = "the camera's frame size, if there is no input (default 1920x1080)"
    parser.add_argument("--source-size", type=size_flag, default=(1920, 1080), metavar="WxH", help=sizes)
    add_settings(parser, _SETTINGS)
    add_analysis(parser)


def run(options: argparse.Namespace) -> None:
    settings, output = read_settings(options, _SETTINGS), options.output or Path(_DEFAULT_NAMES[options.kind])
    settings = with_clip_settings(options.input, settings) if options.input else settings
    if options.kind == "stmap":
        maps.check_st_map_name(output)
    if options.input:
        check_outputs([options.input], [output, output.with_suffix(".map.png")], overwrite=True)
    with write_errors(output), progress_bar("planning") as progress, _warps(options, settings, progress) as warps:
        if options.kind == "obs":
            paths = obs.write_obs_script(warps, output, settings.strength, settings.overwrite)
        else:
            paths = (maps.write_st_maps if options.kind == "stmap" else maps.write_remap)(
                warps, output, settings.overwrite
            )
    log.info("Wrote %s", " and ".join(map(str, paths)) if len(paths) < 3 else f"{paths[0]} to {paths[-1]}")


def _warps(options: argparse.Namespace, settings: Settings, progress: Progress) -> AbstractContextManager[Warps]:
    for_obs = options.kind == "obs"
    if options.analysis and (not options.input or is_still(options.input)):
        raise SettingsError("--analysis needs the video that it is of")
    if for_obs:
        settings = Settings.of(settings, strength=1)  # the filter has its own slider
    if options.input and for_obs and is_still(options.input):
        still = read_still(options.input)
        return nullcontext(ready_warp(picture_planner(still_footage(still), settings), still.pixels))
    if options.input:
        return planned_warps(options.input, settings, progress, for_obs, options.analysis)
    if is_auto(settings.lens):
        raise SettingsError("name a clip or photo from the camera, or pass --lens")
    footage = Footage(options.source_size)
    if for_obs:
        return nullcontext(ready_warp(picture_planner(footage, settings)))
    planner = picture_planner(footage, Settings.of(settings, people="off"))
    return nullcontext(still_warp(planner, np.zeros(options.source_size[::-1], np.uint8)))
