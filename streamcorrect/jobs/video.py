"""One clip: planned first, then decoded, warped and encoded, each on its own thread."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from streamcorrect.jobs.chapters import Chapters
from streamcorrect.jobs.planning import QUEUED, planned_clip
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import lens_notes, make_and_model, mark_of
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.tags import with_mark
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.decode.flatness import check_clip
from streamcorrect.media.decode.opening import PIPE, HardwareError, is_stream
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.encode.encoders import choose_encoding, container_for
from streamcorrect.media.encode.hardware import decoder_for, with_hardware
from streamcorrect.media.encode.writer import Target, form_of, writing
from streamcorrect.plan.compose import ViewKept
from streamcorrect.settings import Settings
from streamcorrect.threads import prefetch, shared_cores
from streamcorrect.warp.saved import recording

log = logging.getLogger(__name__)


def correct_video(
    source: Path,
    output: Path,
    settings: Settings,
    lens: LensChoice | None = None,
    save_warp: Path | None = None,
    progress: Progress | None = None,
    chapters: Chapters = Chapters(),  # noqa: B008 (frozen)
) -> Report:
    """If a hardware codec fails, the clip is begun again without it. A pipe cannot be, so gets none unless asked."""
    can_repeat = output != PIPE and not is_stream(source)
    hardware = {"encoder", "decoder"} if can_repeat and settings.encoder != "software" else set()
    hardware |= {"encoder"} if settings.encoder == "hardware" else set()
    notes = []
    while True:
        try:
            with _opened(source, settings, "decoder" in hardware) as clip:
                report = _corrected(clip, output, settings, lens, save_warp, progress, chapters, "encoder" in hardware)
        except HardwareError as error:
            if not can_repeat:
                raise
            log.info("Beginning again, since %s", error)
            notes.append(f"The software {error.part} was used, since {error}")
            hardware.remove(error.part)
        else:
            report.notes += notes
            return report


def _corrected(
    clip: Clip,
    output: Path,
    settings: Settings,
    lens: LensChoice | None,
    save_warp: Path | None,
    progress: Progress | None,
    chapters: Chapters,
    may_use_hardware: bool,
) -> Report:
    with ExitStack() as stack:
        check_clip(clip)
        hdr = {} if settings.lut else clip.side_data
        encoding = choose_encoding(container_for(output), clip.codec, clip.first, hdr, settings)
        driver, planned = stack.enter_context(planned_clip(clip, settings, lens, chapters, encoding.size_step))
        layout, notes, view_kept = driver.layout, lens_notes(driver), ViewKept(driver.lens.lens)
        if layout.size != layout.wanted:
            sizes = (*clip.orientation.pair(layout.wanted), *clip.orientation.pair(layout.size))
            notes.append("Rounded {}x{} to {}x{}, as subsampled colour needs".format(*sizes))

        recorder = stack.enter_context(recording(save_warp)) if save_warp else None
        pixel_aspect = clip.pixel_aspect if layout.pixel_aspect != 1 else Fraction(1)
        comment = with_mark("" if settings.strip_location else clip.comment, mark_of(driver))
        camera = make_and_model(driver.footage)
        target = Target(
            encoding, layout.canvas, pixel_aspect, comment, settings.strip_location, settings.overwrite, camera
        )
        if may_use_hardware:
            target = replace(target, encoding=with_hardware(encoding, form_of(clip, target), settings))
        writer = stack.enter_context(writing(output, clip, target))
        rendered = ((driver.render(frame, mesh, shared_cores()), mesh) for frame, mesh in planned)
        count, expected = 0, None if settings.join and chapters.after else clip.expected_frames
        for count, (frame, mesh) in enumerate(stack.enter_context(prefetch(rendered, QUEUED, "warp")), 1):
            writer.write(frame)
            view_kept.add(mesh)
            if recorder:
                recorder.add(mesh)
            if progress:
                progress(count, expected)
    notes += writer.notes + clip.notes
    size = clip.orientation.pair(layout.canvas)
    return Report(clip.path, output, driver.lens, size, count, notes, writer.dropped, view_kept=view_kept.share)


@contextmanager
def _opened(source: Path, settings: Settings, on_hardware: bool) -> Iterator[Clip]:
    grader = Grader(settings.lut) if settings.lut else None
    decoder = decoder_for(source) if on_hardware else None
    with open_clip(source, settings.start, settings.end, decoder, settings.fps, grader, shared_cores()) as clip:
        yield clip
