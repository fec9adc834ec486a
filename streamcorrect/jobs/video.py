"""Corrects one clip. It is planned first, and then decoded, warped and encoded, each on its own thread."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from streamcorrect.jobs.job import Job
from streamcorrect.jobs.planning import QUEUED, PlannedClip, planned_clip
from streamcorrect.jobs.report import Report
from streamcorrect.jobs.sources import make_and_model, mark_of, second_correction
from streamcorrect.lens.tags import find_mark, with_mark
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.copy.video import copy_video
from streamcorrect.media.decode.flatness import check_clip
from streamcorrect.media.decode.opening import PIPE, HardwareError, is_stream
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.encode.encoders import Encoding, choose_encoding, container_for
from streamcorrect.media.encode.hardware import decoder_for, with_hardware
from streamcorrect.media.encode.video_track import Target, form_of
from streamcorrect.media.encode.writer import writing
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.compose import ViewKept
from streamcorrect.settings import Settings
from streamcorrect.threads import prefetch, shared_cores
from streamcorrect.warp.saved import recording

log = logging.getLogger(__name__)


def correct_video(job: Job) -> Report:
    """Correct a video, and begin again in software if a hardware codec fails. A pipe cannot begin again, so it gets no
    hardware codec unless one is asked for."""
    settings = job.settings
    can_repeat = job.output != PIPE and not is_stream(job.source)
    hardware = {"encoder", "decoder"} if can_repeat and settings.encoder != "software" else set()
    hardware |= {"encoder"} if settings.encoder == "hardware" else set()
    notes = []
    while True:
        try:
            with _opened(job.source, settings, "decoder" in hardware) as clip:
                report = _corrected(clip, job, "encoder" in hardware)
        except HardwareError as error:
            if not can_repeat:
                raise
            log.info("Beginning again, since %s", error)
            notes.append(f"The software {error.part} was used, since {error}")
            hardware.remove(error.part)
        else:
            report.notes += notes
            return report


def _corrected(clip: Clip, job: Job, may_use_hardware: bool) -> Report:
    check_clip(clip)
    hdr = {} if job.settings.lut else clip.side_data
    encoding = choose_encoding(container_for(job.output), clip.codec, clip.first, hdr, job.settings)
    with planned_clip(clip, job, encoding.size_step) as planned:
        return _copied(clip, job, planned) or _encoded(clip, job, planned, encoding, may_use_hardware)


def _copied(clip: Clip, job: Job, planned: PlannedClip) -> Report | None:
    """Copy the packets, which loses nothing, if no pixel would move and no setting asks for encoding. Otherwise return
    None."""
    if not planned.plan or not planned.plan.changes_nothing:
        return None
    comment = with_mark("" if job.settings.strip_location else clip.comment, find_mark(clip.comment))
    tags = make_and_model(planned.planner.layout.footage)
    copy = copy_video(
        job.source, job.output, job.settings, later=job.joined, comment=comment, tags=tags, progress=job.progress
    )
    if not copy:
        return None
    if job.save_warp:
        with recording(job.save_warp) as recorder:
            recorder.add(planned.plan.identity)
    size, notes = clip.orientation.pair(clip.size), planned.notes + copy.notes
    return Report(
        clip.path,
        job.output,
        planned.plan.lens,
        size,
        copy.frames,
        notes,
        copy.dropped,
        shots=planned.shots,
        left_alone=True,
    )


def _encoded(clip: Clip, job: Job, planned: PlannedClip, encoding: Encoding, may_use_hardware: bool) -> Report:
    settings, planner, device = job.settings, planned.planner, device_for(job.settings.device)
    layout, notes, view_kept = planner.layout, second_correction(planner) + planned.notes, ViewKept(planner.lens.main)
    if layout.size != layout.wanted:
        sizes = (*clip.orientation.pair(layout.wanted), *clip.orientation.pair(layout.size))
        notes.append("Rounded {}x{} to {}x{}, as subsampled colour needs".format(*sizes))

    pixel_aspect = clip.pixel_aspect if layout.pixel_aspect != 1 else Fraction(1)
    comment = with_mark("" if settings.strip_location else clip.comment, mark_of(planner))
    camera = make_and_model(layout.footage)
    target = Target(encoding, layout.canvas, pixel_aspect, comment, settings.strip_location, settings.overwrite, camera)
    if may_use_hardware:
        target = replace(target, encoding=with_hardware(encoding, form_of(clip, target), settings))
    with ExitStack() as stack:
        recorder = stack.enter_context(recording(job.save_warp)) if job.save_warp else None
        writer = stack.enter_context(writing(job.output, clip, target))
        rendered = ((render(frame, mesh, layout, device, shared_cores()), mesh) for frame, mesh in planned.frames)
        count, expected = 0, None if job.joined else clip.expected_frames
        for count, (frame, mesh) in enumerate(stack.enter_context(prefetch(rendered, QUEUED, "warp")), 1):
            writer.write(frame)
            view_kept.add(mesh)
            if recorder:
                recorder.add(mesh)
            if job.progress:
                job.progress(count, expected)
    notes += writer.notes + clip.notes
    size = clip.orientation.pair(layout.canvas)
    report = Report(clip.path, job.output, planner.lens, size, count, notes, writer.dropped, shots=planned.shots)
    return replace(report, view_kept=view_kept.share, left_alone=planned.changes_nothing)


@contextmanager
def _opened(source: Path, settings: Settings, on_hardware: bool) -> Iterator[Clip]:
    grader = Grader(settings.lut) if settings.lut else None
    decoder = decoder_for(source) if on_hardware else None
    with open_clip(source, settings.start, settings.end, decoder, settings.fps, grader, shared_cores()) as clip:
        yield clip
