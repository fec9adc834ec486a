"""Corrects one frame of a clip into a photo, to try settings on. The frame is planned from the clip's saved analysis,
or else from the seconds around it."""

from dataclasses import replace

import av
from PIL import Image

from streamcorrect.arrays import Mesh
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.planning import planned_clip
from streamcorrect.jobs.rendering import Meshed
from streamcorrect.jobs.report import Report
from streamcorrect.jobs.sources import mark_of, second_correction
from streamcorrect.jobs.still import write_still
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.decode.flatness import check_clip
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.frames import SourceFrame
from streamcorrect.media.photos.stills import Still, encode_still, still_format
from streamcorrect.media.picture import from_frame
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.compose import share_kept
from streamcorrect.warp.thumbnail import as_shown

_REACH = 4.0  # seconds that are read on either side of the frame
_ROUNDING = 0.01  # a share of a frame's duration, as for a trim


def correct_one_frame(job: Job) -> Report:
    settings = job.settings
    if (time := settings.start) is None:
        raise SettingsError(f"{job.output.name} is a photo's name; add --start TIME for one frame, or name a video")
    around = settings.model_copy(update={"start": max(time - _REACH, 0), "end": time + _REACH, "join": False})
    grader = Grader(settings.lut) if settings.lut else None
    with open_clip(job.source, around.start, around.end, fps=settings.fps, grader=grader) as clip:
        check_clip(clip)
        with planned_clip(clip, replace(job, settings=around)) as planned:
            planner, (frame, mesh) = planned.planner, _frame_at(time, clip, planned.frames)
            picture = from_frame(render(frame, mesh, planner.layout, device_for(settings.device)), clip.siting)
    still = Still(as_shown(picture, clip.orientation, planner.layout.pixel_aspect), Image.Exif())
    content, _ = encode_still(still, still, still_format(job.output, with_heic=True), mark_of(planner), False)
    write_still(content, mesh, job)
    notes = second_correction(planner) + planned.notes
    shots = [shot for shot in planned.shots if shot.start <= time < shot.end]
    view_kept = share_kept(mesh, planner.lens.main)
    return Report(job.source, job.output, planner.lens, still.size, 1, notes, view_kept=view_kept, shots=shots)


def _frame_at(time: float, clip: Clip, frames: Meshed) -> tuple[SourceFrame[av.VideoFrame], Mesh]:
    """Return the frame with which a trim at this time would begin, and its mesh."""
    due = time - float(clip.skipped) - _ROUNDING / clip.rate
    for frame, mesh in frames:
        if frame.time >= due:
            return frame, mesh
    raise MediaError(f"{clip.path} has no frame at --start {time:g}")
