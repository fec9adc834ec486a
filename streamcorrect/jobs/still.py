"""One photo."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array, Mesh
from streamcorrect.atomic import atomic_path, copy_times
from streamcorrect.errors import SettingsError
from streamcorrect.jobs.planning import still_driver
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import lens_notes, mark_of, still_footage
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.decode.flatness import check_picture
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.frames import source_frame
from streamcorrect.media.photos.stills import STILL_FORMATS, Still, encode_still, read_still, still_format
from streamcorrect.media.picture import blank_picture, from_array, to_array
from streamcorrect.plan.compose import share_kept
from streamcorrect.settings import Settings
from streamcorrect.warp.resample import resample
from streamcorrect.warp.saved import recording


def correct_still(
    source: Path,
    output: Path,
    settings: Settings,
    lens: LensChoice | None,
    save_warp: Path | None,
    progress: Progress | None,
) -> Report:
    kind, still = still_format(output, with_heic=True), read_still(source)
    check_picture(source, from_array(np.ascontiguousarray(still.pixels[::4, ::4])), still.xmp)
    still = _graded(still, Grader(settings.lut)) if settings.lut else still
    driver, frame = still_driver(still_footage(still), settings, lens), source_frame(still.pixels, 0)
    mesh, notes = driver.still(frame.picture).mesh, lens_notes(driver)
    corrected = _warped_alike(still, driver.render(frame, mesh), mesh, settings.compare)
    content, dropped = encode_still(still, corrected, kind, mark_of(driver), settings.strip_location)
    if progress:
        progress(1, 1)
    write_still(content, mesh, source, output, settings, save_warp)
    if still.gain_map and kind == "JPEG" and STILL_FORMATS.get(source.suffix.lower()) == "HEIC":
        notes.append("Written as JPEG, which keeps the HDR gain map")
    size, frames = still.orientation.pair(corrected.size), 1 + len(still.later_frames)
    view_kept = share_kept(mesh, driver.lens.lens)
    return Report(source, output, driver.lens, size, frames, notes + still.notes, dropped, view_kept=view_kept)


def write_still(
    content: bytes, mesh: Mesh, source: Path, output: Path, settings: Settings, save_warp: Path | None
) -> None:
    with atomic_path(output, settings.overwrite) as partial:
        partial.write_bytes(content)
        if not is_stream(source):
            copy_times(source, partial)
        if save_warp:
            with recording(save_warp) as recorder:
                recorder.add(mesh)


def _graded(still: Still, grader: Grader) -> Still:
    return replace(still, pixels=grader.photo(still.pixels), later_frames=list(map(grader.photo, still.later_frames)))


def _warped_alike(still: Still, pixels: Array, mesh: Array, compare: bool) -> Still:
    """The still with its corrected `pixels`, and its gain map and any later frames through the same mesh."""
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
