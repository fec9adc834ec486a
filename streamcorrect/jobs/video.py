"""One clip: decoding, planning, warping and encoding, each on its own thread."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

from streamcorrect.atomic import atomic_path
from streamcorrect.corrector import Corrector
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import clip_footage, mark_of, settled_lens
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.tags import with_mark
from streamcorrect.media.encoders import choose_encoding, container_for
from streamcorrect.media.reader import open_clip
from streamcorrect.media.writer import writing
from streamcorrect.settings import Settings
from streamcorrect.threads import ahead
from streamcorrect.warp.saved import recording

_QUEUED = 3  # frames between two threads


def correct_video(
    source: Path,
    output: Path,
    settings: Settings,
    lens: LensChoice | None,
    save_warp: Path | None,
    progress: Progress | None,
) -> Report:
    with ExitStack() as stack:
        clip = stack.enter_context(open_clip(source, settings.start, settings.end))
        encoding = choose_encoding(container_for(output), clip.codec, clip.first.format, clip.side_data, settings)
        footage = clip_footage(clip)
        corrector = Corrector(footage, settings, lens=lens, size_step=encoding.size_step)
        lens, notes = settled_lens(corrector, footage)
        layout = corrector.layout
        if layout.size != layout.wanted:
            sizes = (*clip.orientation.pair(layout.wanted), *clip.orientation.pair(layout.size))
            notes.append("Rounded {}x{} to {}x{}, as subsampled colour needs".format(*sizes))
        if encoding.lost_hdr:
            notes.append(f"Kept the HDR picture and its colour tags, but not: {', '.join(encoding.lost_hdr)} metadata")

        recorder = stack.enter_context(recording(save_warp)) if save_warp else None
        partial = stack.enter_context(atomic_path(output))
        comment = with_mark(clip.comment, mark_of(corrector, lens))
        pixel_aspect = clip.pixel_aspect if layout.pixel_aspect != 1 else Fraction(1)
        writer = stack.enter_context(writing(partial, clip, encoding, layout.canvas, pixel_aspect, comment))
        decoded = stack.enter_context(ahead(clip.frames(), _QUEUED, "decode"))
        planned = stack.enter_context(ahead(corrector.plan(decoded), _QUEUED, "plan"))
        rendered = ((corrector.render(frame, mesh), mesh) for frame, mesh in planned)
        count, expected = 0, clip.expected_frames
        for count, (frame, mesh) in enumerate(stack.enter_context(ahead(rendered, _QUEUED, "warp")), 1):
            writer.write(frame)
            if recorder:
                recorder.add(mesh)
            if progress:
                progress(count, expected)
    notes += writer.notes + clip.notes
    return Report(source, output, lens, clip.orientation.pair(layout.canvas), count, notes)
