"""Corrects one photo."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array, Mesh
from streamcorrect.atomic import atomic_path, copy_times
from streamcorrect.errors import SettingsError
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.report import Report
from streamcorrect.jobs.sources import mark_of, second_correction, still_footage
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.copy.photo import copy_photo
from streamcorrect.media.decode.flatness import check_picture
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.frames import source_frame
from streamcorrect.media.photos.stills import STILL_FORMATS, Still, encode_still, read_still, still_format
from streamcorrect.media.picture import blank_picture, from_array, to_array
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.pictures import PicturePlanner, picture_planner
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.compose import share_kept
from streamcorrect.plan.planned import Plan
from streamcorrect.plan.planner import Planner
from streamcorrect.settings import Settings
from streamcorrect.warp.resample import resample
from streamcorrect.warp.saved import recording


@dataclass(frozen=True)
class PlannedPhoto:
    still: Still
    planner: Planner
    plan: Plan


def planned_photo(source: Path, settings: Settings, lens: LensChoice | None = None) -> PlannedPhoto:
    still = read_still(source)
    check_picture(source, from_array(np.ascontiguousarray(still.pixels[::4, ::4])), still.xmp)
    still = _graded(still, Grader(settings.lut)) if settings.lut else still
    planner = picture_planner(still_footage(still), settings, lens)
    return PlannedPhoto(still, planner, PicturePlanner(planner)(from_array(still.pixels)))


def correct_still(job: Job, photo: PlannedPhoto | None = None) -> Report:
    source, settings, kind = job.source, job.settings, still_format(job.output, with_heic=True)
    photo = photo or planned_photo(source, settings, job.lens)
    still, planner, plan = photo.still, photo.planner, photo.plan
    mesh, notes = plan.mesh(0), [*second_correction(planner), *plan.notes]
    if plan.changes_nothing and (copy := copy_photo(source, still, kind, settings, planner.layout.footage.tags.mark)):
        (content, dropped), size = copy, still.size
    else:
        pixels = render(source_frame(still.pixels, 0), mesh, plan.layout, device_for(settings.device))
        corrected = _warped_alike(still, pixels, mesh, settings.compare)
        content, dropped = encode_still(still, corrected, kind, mark_of(planner), settings.strip_location)
        if still.gain_map and kind == "JPEG" and STILL_FORMATS.get(source.suffix.lower()) == "HEIC":
            notes.append("Written as JPEG, which keeps the HDR gain map")
        notes, size = notes + still.notes, corrected.size
    write_still(content, mesh, job)
    size, frames = still.orientation.pair(size), 1 + len(still.later_frames)
    report = Report(source, job.output, plan.lens, size, frames, notes, dropped, shots=list(plan.shots))
    return replace(report, view_kept=share_kept(mesh, plan.lens.lens), left_alone=plan.changes_nothing)


def write_still(content: bytes, mesh: Mesh, job: Job) -> None:
    if job.progress:
        job.progress(1, 1)
    with atomic_path(job.output, job.settings.overwrite) as partial:
        partial.write_bytes(content)
        if not is_stream(job.source):
            copy_times(job.source, partial)
        if job.save_warp:
            with recording(job.save_warp) as recorder:
                recorder.add(mesh)


def _graded(still: Still, grader: Grader) -> Still:
    return replace(still, pixels=grader.photo(still.pixels), later_frames=list(map(grader.photo, still.later_frames)))


def _warped_alike(still: Still, pixels: Array, mesh: Array, compare: bool) -> Still:
    """Return the still with its corrected `pixels`, and with its gain map and later frames warped by the same mesh."""
    if compare and still.later_frames:
        raise SettingsError("--compare takes a photo or a video, and not an animated picture")
    corrected = replace(still, pixels=pixels, gain_map=None)

    def warped(layer: Array) -> Array:
        source = from_array(layer)
        scale = np.divide(source.size, still.size)
        width, height = np.maximum(np.rint(scale * corrected.size), 2).astype(int).tolist()
        target = blank_picture(source, (width, height))
        resample(source, target, (mesh + 0.5) * scale - 0.5)
        return to_array(target)

    corrected.later_frames = [warped(frame) for frame in still.later_frames]
    if still.gain_map and not compare:
        corrected.gain_map = replace(still.gain_map, pixels=warped(still.gain_map.pixels))
    return corrected
