"""One frame of a clip as a photo, to try settings on. It is planned as a clip is, from the seconds around it."""

from pathlib import Path

import av
from PIL import Image

from streamcorrect.arrays import Mesh
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.jobs.chapters import Chapters
from streamcorrect.jobs.planning import Planned, planned_clip
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import lens_notes, mark_of
from streamcorrect.jobs.still import write_still
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.decode.flatness import check_clip
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.frames import SourceFrame
from streamcorrect.media.photos.stills import Still, encode_still, still_format
from streamcorrect.media.picture import from_frame
from streamcorrect.plan.compose import share_kept
from streamcorrect.settings import Settings
from streamcorrect.warp.thumbnail import as_shown

_REACH = 4.0  # seconds either side
_ROUNDING = 0.01  # of a frame, as for a trim


def correct_one_frame(
    source: Path,
    output: Path,
    settings: Settings,
    lens: LensChoice | None,
    save_warp: Path | None,
    progress: Progress | None,
    chapters: Chapters,
) -> Report:
    if (time := settings.start) is None:
        raise SettingsError(f"{output.name} is a photo's name; add --start TIME for one frame, or name a video")
    around = settings.model_copy(update={"start": max(time - _REACH, 0), "end": time + _REACH, "join": False})
    grader = Grader(settings.lut) if settings.lut else None
    with open_clip(source, around.start, around.end, fps=settings.fps, grader=grader) as clip:
        check_clip(clip)
        with planned_clip(clip, around, lens, chapters) as (driver, planned):
            frame, mesh = _frame_at(time, clip, planned)
            picture = from_frame(driver.render(frame, mesh), driver.footage.siting)
    still = Still(as_shown(picture, driver.footage.orientation, driver.layout.pixel_aspect), Image.Exif())
    content, _ = encode_still(still, still, still_format(output, with_heic=True), mark_of(driver), False)
    if progress:
        progress(1, 1)
    write_still(content, mesh, source, output, settings, save_warp)
    view_kept = share_kept(mesh, driver.lens.lens)
    return Report(source, output, driver.lens, still.size, 1, lens_notes(driver), view_kept=view_kept)


def _frame_at(time: float, clip: Clip, planned: Planned) -> tuple[SourceFrame[av.VideoFrame], Mesh]:
    """The one with which a trim would begin."""
    due = time - float(clip.skipped) - _ROUNDING / clip.rate
    for frame, mesh in planned:
        if frame.time >= due:
            return frame, mesh
    raise MediaError(f"{clip.path} has no frame at --start {time:g}")
