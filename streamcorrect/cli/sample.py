"""`streamcorrect sample`."""

import argparse
import logging
from pathlib import Path

import numpy as np
from PIL import Image

import streamcorrect
from streamcorrect.atomic import atomic_path
from streamcorrect.cli.progress import progress_bar
from streamcorrect.jobs.outputs import check_outputs
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.sample.clip import write_sample

log = logging.getLogger(__name__)

_SHOWN_AT = 1.0  # seconds


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path("sample"), help="where to write (default sample)")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier sample")


def run(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    before, after, both = (options.folder / name for name in ("before.mp4", "after.mp4", "before-after.png"))
    check_outputs([], [before, after, both], options.overwrite)
    log.info("Rendering %s", before)
    write_sample(before)
    with progress_bar(after.name) as progress:
        streamcorrect.correct(before, after, overwrite=True, progress=progress)
    pictures = []
    for path in (before, after):
        with open_clip(path, start=_SHOWN_AT) as clip:
            pictures.append(clip.first.to_ndarray(format="rgb24"))
    with atomic_path(both, options.overwrite) as partial:
        Image.fromarray(np.hstack(pictures)).save(partial, "PNG")
    log.info("Wrote %s, and both side by side in %s", after, both)
