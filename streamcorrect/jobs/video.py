"""One clip: planned first, then decoded, warped and encoded, each on its own thread."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

from streamcorrect.devices import device_for
from streamcorrect.jobs.chapters import Chapters
from streamcorrect.jobs.planning import QUEUED, planned_clip
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import lens_notes, make_and_model, mark_of
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.tags import with_mark
from streamcorrect.media.encoders import choose_encoding, container_for
from streamcorrect.media.flatness import check_clip
from streamcorrect.media.hardware import nvdec, with_nvenc
from streamcorrect.media.reader import open_clip
from streamcorrect.media.writer import Target, writing
from streamcorrect.plan.compose import ViewKept
from streamcorrect.settings import Settings
from streamcorrect.threads import ahead
from streamcorrect.warp.saved import recording


def correct_video(
    source: Path,
    output: Path,
    settings: Settings,
    lens: LensChoice | None = None,
    save_warp: Path | None = None,
    progress: Progress | None = None,
    chapters: Chapters = Chapters(),  # noqa: B008 (frozen)
) -> Report:
    with ExitStack() as stack:
        on_cuda = device_for(settings.device).name == "cuda"
        decoder = nvdec() if on_cuda else None
        clip = stack.enter_context(open_clip(source, settings.start, settings.end, decoder, settings.fps))
        check_clip(clip)
        encoding = choose_encoding(container_for(output), clip.codec, clip.first, clip.side_data, settings)
        driver, planned = stack.enter_context(planned_clip(clip, settings, lens, chapters, encoding.size_step))
        layout, notes, view_kept = driver.layout, lens_notes(driver), ViewKept(driver.lens.lens)
        if layout.size != layout.wanted:
            sizes = (*clip.orientation.pair(layout.wanted), *clip.orientation.pair(layout.size))
            notes.append("Rounded {}x{} to {}x{}, as subsampled colour needs".format(*sizes))

        recorder = stack.enter_context(recording(save_warp)) if save_warp else None
        pixel_aspect = clip.pixel_aspect if layout.pixel_aspect != 1 else Fraction(1)
        comment = with_mark("" if settings.strip_location else clip.comment, mark_of(driver))
        if on_cuda and settings.crf is None and not settings.preset:  # those two mean the software encoder's
            encoding = with_nvenc(encoding, layout.canvas)
        camera = make_and_model(driver.footage)
        target = Target(
            encoding, layout.canvas, pixel_aspect, comment, settings.strip_location, settings.overwrite, camera
        )
        writer = stack.enter_context(writing(output, clip, target))
        rendered = ((driver.render(frame, mesh), mesh) for frame, mesh in planned)
        count, expected = 0, None if settings.join and chapters.after else clip.expected_frames
        for count, (frame, mesh) in enumerate(stack.enter_context(ahead(rendered, QUEUED, "warp")), 1):
            writer.write(frame)
            view_kept.add(mesh)
            if recorder:
                recorder.add(mesh)
            if progress:
                progress(count, expected)
    notes += writer.notes + clip.notes
    size = clip.orientation.pair(layout.canvas)
    return Report(source, output, driver.lens, size, count, notes, writer.dropped, view_kept=view_kept.share)
