"""Corrects one clip. It is planned first, and then copied, or encoded in one piece or in ranges."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from av.codec.hwaccel import HWAccel

from streamcorrect.jobs.in_ranges import correct_in_ranges
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.planning import PlannedClip, planned_clip
from streamcorrect.jobs.progress_folder import progress_folder
from streamcorrect.jobs.range_job import RangeJob
from streamcorrect.jobs.rendering import rendered
from streamcorrect.jobs.report import Report
from streamcorrect.jobs.sources import make_and_model, mark_of, second_correction
from streamcorrect.jobs.splitting import Split
from streamcorrect.lens.tags import find_mark, with_mark
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.copy.video import copy_video
from streamcorrect.media.decode.flatness import check_clip
from streamcorrect.media.decode.opening import PIPE, HardwareError, is_stream
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.encode.encoders import Encoding, choose_encoding, container_for
from streamcorrect.media.encode.hardware import decoder_for, with_hardware
from streamcorrect.media.encode.video_track import Target, form_of
from streamcorrect.media.encode.writer import Written, writing
from streamcorrect.pipeline.devices import device_for, keeping_frames
from streamcorrect.plan.compose import ViewKept
from streamcorrect.settings import Settings
from streamcorrect.threads import cores, shared_cores
from streamcorrect.warp.saved import recording

log = logging.getLogger(__name__)


def correct_video(job: Job) -> Report:
    """Correct a video, and begin again in software if a hardware codec fails. A pipe cannot begin again, and a
    cluster's machines may differ from this one, so those get no hardware codec unless one is asked for."""
    settings = job.settings
    can_repeat = job.output != PIPE and not is_stream(job.source)
    is_free = can_repeat and job.workers.are_local and settings.encoder != "software"
    hardware = {"encoder", "decoder"} if is_free else set()
    hardware |= {"encoder"} if settings.encoder == "hardware" else set()
    notes = []
    while True:
        try:
            decoder = decoder_for(job.source) if "decoder" in hardware else None
            with _opened(job.source, settings, decoder) as clip:
                report = _corrected(clip, job, bool(decoder), "encoder" in hardware)
        except HardwareError as error:
            if not can_repeat:
                raise
            log.info("Beginning again, since %s", error)
            notes.append(f"The software {error.part} was used, since {error}")
            hardware.remove(error.part)
        else:
            report.notes += notes
            return report


def _corrected(clip: Clip, job: Job, decodes_on_hardware: bool, may_encode_on_hardware: bool) -> Report:
    check_clip(clip)
    hdr = {} if job.settings.lut else clip.side_data
    encoding = choose_encoding(container_for(job.output), clip.codec, clip.first, hdr, job.settings)
    if split := Split.of(clip, job, encoding, decodes_on_hardware):
        split.workers.prepare(split.at_once, RangeJob.__module__)  # they start while the lens leaves cores idle
    with progress_folder(job) if split else nullcontext() as folder:
        if split and split.is_long and not job.shared_analyses:
            job = replace(job, shared_analyses=folder)
        with planned_clip(clip, job, encoding.size_step) as planned:
            if report := _copied(clip, job, planned):
                return report
            target = _target(clip, job, planned, encoding, may_encode_on_hardware)
            written = correct_in_ranges(clip, job, planned, target, split, folder) if split and folder else None
            return _report(clip, job, planned, written or _in_one_piece(clip, job, planned, target))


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


def _target(clip: Clip, job: Job, planned: PlannedClip, encoding: Encoding, may_use_hardware: bool) -> Target:
    settings, layout = job.settings, planned.planner.layout
    pixel_aspect = clip.pixel_aspect if layout.pixel_aspect != 1 else Fraction(1)
    comment = with_mark("" if settings.strip_location else clip.comment, mark_of(planned.planner))
    camera = make_and_model(layout.footage)
    target = Target(encoding, layout.canvas, pixel_aspect, comment, settings.strip_location, settings.overwrite, camera)
    if may_use_hardware:
        return replace(target, encoding=with_hardware(encoding, form_of(clip, target), settings))
    return target


def _in_one_piece(clip: Clip, job: Job, planned: PlannedClip, target: Target) -> Written:
    planner, device = planned.planner, device_for(job.settings.device)
    view_kept, expected = ViewKept(planner.lens.main), None if job.joined else clip.expected_frames
    with ExitStack() as stack:
        recorder = stack.enter_context(recording(job.save_warp)) if job.save_warp else None
        writer = stack.enter_context(writing(job.output, clip, target))
        frames = stack.enter_context(rendered(planned.frames, planner.layout, device, target, cores()))
        for count, (frame, mesh) in enumerate(frames, 1):
            writer.write(frame)
            view_kept.add(mesh)
            if recorder:
                recorder.add(mesh)
            if job.progress:
                job.progress(count, expected)
    return replace(writer.written, view_kept=view_kept.share)


def _report(clip: Clip, job: Job, planned: PlannedClip, written: Written) -> Report:
    planner, layout = planned.planner, planned.planner.layout
    notes = second_correction(planner) + planned.notes
    if layout.size != layout.wanted:
        sizes = (*clip.orientation.pair(layout.wanted), *clip.orientation.pair(layout.size))
        notes.append("Rounded {}x{} to {}x{}, as subsampled colour needs".format(*sizes))
    size, notes = clip.orientation.pair(layout.canvas), notes + written.notes
    report = Report(clip.path, job.output, planner.lens, size, written.frames, notes, written.dropped)
    return replace(report, shots=planned.shots, view_kept=written.view_kept, left_alone=planned.changes_nothing)


@contextmanager
def _opened(source: Path, settings: Settings, decoder: HWAccel | None) -> Iterator[Clip]:
    grader = Grader(settings.lut) if settings.lut else None
    decoder = keeping_frames(decoder, source, settings)
    with open_clip(source, settings.start, settings.end, decoder, settings.fps, grader, shared_cores()) as clip:
        yield clip
