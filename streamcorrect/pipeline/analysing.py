"""Analyses a recording. Only the parts that are needed are measured, and each comes out the same whichever others are
measured with it."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamcorrect.analysis.lenses import shot_by_shot
from streamcorrect.lens.choose import choose_lens, is_auto
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.media.frames import SourceFrame
from streamcorrect.pipeline.analysis import Analysis, KeyframePass
from streamcorrect.pipeline.frame_pass import frame_pass, prepare_frame_pass
from streamcorrect.pipeline.instruments import Instruments, student_threads
from streamcorrect.pipeline.measuring import Measuring
from streamcorrect.pipeline.method import Method
from streamcorrect.pipeline.needs import Needs, needs_pytorch
from streamcorrect.pipeline.passes import EditFoundError, Progress, keyframe_pass
from streamcorrect.pipeline.recording import Recording
from streamcorrect.settings import Settings
from streamcorrect.threads import cores, shared_cores
from streamcorrect.workers import Processes, Workers

log = logging.getLogger(__name__)

_SPARE_CORES = 6  # with so many, some would be idle while each frame waits for the people in the one before
_LONG = 60  # seconds; the analysis of longer footage is announced


def analyse(
    recording: Recording,
    settings: Settings,
    lens: LensChoice | None = None,
    needs: Needs | None = None,
    progress: Progress | None = None,
    on_disk: bool = True,
    workers: Workers | None = None,
) -> Analysis:
    """Measure the parts in `needs`, which by default are those that the settings need.

    The times in a given `lens` are on the clip's own clock. With `on_disk` false, a lens's name is never taken for a
    path, as one that came from a web page must not be."""
    if not workers:
        with closing(Processes()) as own:
            return analyse(recording, settings, lens, needs, progress, on_disk, own)
    footage, (start, end) = recording.footage, recording.observed

    def choose(footage: Footage) -> LensChoice:
        return choose_lens(settings.lens, footage, settings.profiles, on_disk)

    def needs_of(lens: LensChoice) -> Needs:
        wanted = Needs.of(settings, lens) if needs is None else needs
        return replace(wanted, people=wanted.people or wanted.motion)  # the tracker distrusts points on people

    def keyframes(lens: LensChoice, watches: bool) -> KeyframePass | None:
        if needs_of(lens) and end - start > _LONG:
            log.info("Looking through the footage first, so that each shot gets one steady warp")
        looks_ahead = cores() >= _SPARE_CORES and not needs_pytorch(settings)
        instruments = Instruments(footage, lens, settings, 1 if looks_ahead else student_threads())
        return keyframe_pass(recording, instruments, lens, needs_of(lens), not settings.looks, watches, looks_ahead)

    reads_every_frame = Needs.reads_every_frame(settings) if needs is None else needs.camera or needs.cuts
    ranges = recording.keyframe_ranges() if reads_every_frame else []
    prepare_frame_pass(workers, ranges)  # they start while finding the lens leaves cores idle
    chosen = lens.fitted(footage).delayed(-recording.origin) if lens else choose(footage)
    try:
        if not lens and chosen.is_mixed:
            raise EditFoundError
        sparse = keyframes(chosen, watches=not lens and _could_spoil_an_edit(chosen, footage, settings))
    except EditFoundError:
        chosen = shot_by_shot(chosen, footage, choose)
        sparse = keyframes(chosen, watches=False)
    recording.forget_frames()

    dense = None
    if reads_every_frame:
        finds_graphics = not lens and is_auto(settings.lens) and not footage.tags.camera
        people = (sparse and sparse.people) or ()
        whole = Measuring(recording, chosen, needs_of(chosen), settings, people, finds_graphics, shared_cores())
        dense = frame_pass(whole, ranges, workers, progress)
    chapters, method = tuple(recording.chapters.values()), Method.of(settings, recording.starts)
    return Analysis(chapters, method, footage.facts, (start, end), chosen, sparse, dense)


def lens_from_frames(footage: Footage, head: Sequence[SourceFrame[Any]], settings: Settings) -> LensChoice:
    """Choose the lens of a stream from its first frames, which are all that is at hand."""
    seen = replace(footage, sample=lambda: [[frame.picture for frame in head]], weights=settings.weights)
    return choose_lens(settings.lens, seen, settings.profiles)


def _could_spoil_an_edit(lens: LensChoice, footage: Footage, settings: Settings) -> bool:
    """Whether this lens, found or named, would warp titles or another camera's shots if the file held any. A camera's
    own file holds none, and a profile's file or a formula is always taken as given."""
    is_named = lens.source in ("catalogue", "profile") and not Path(settings.lens).expanduser().is_file()
    return (is_auto(settings.lens) or is_named) and lens.restores_people and not footage.tags.camera
