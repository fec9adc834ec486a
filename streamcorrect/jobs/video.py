"""One clip: decoding, planning, warping and encoding, each on its own thread."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av

from streamcorrect.arrays import Field, on_host
from streamcorrect.corrector import Corrector
from streamcorrect.devices import device_for
from streamcorrect.errors import MediaError
from streamcorrect.jobs.chapters import Chapters
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import clip_footage, make_and_model, mark_of, read_footage, settled_lens
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.tags import with_mark
from streamcorrect.media.encoders import choose_encoding, container_for
from streamcorrect.media.flatness import check_clip
from streamcorrect.media.frames import Held
from streamcorrect.media.hardware import nvdec, with_nvenc
from streamcorrect.media.reader import Clip, open_clip
from streamcorrect.media.writer import Target, writing
from streamcorrect.settings import Settings
from streamcorrect.threads import ahead
from streamcorrect.warp.saved import recording

_QUEUED = 3  # frames between two threads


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
        footage = _recording_footage(clip, chapters)
        corrector = Corrector(footage, settings, lens=lens, size_step=encoding.size_step)
        if corrector.lens:
            corrector.settle([])  # or a bad setting would be found only after the first second's frames
        planned = stack.enter_context(ahead(_planned(clip, corrector, chapters, stack), _QUEUED, "plan"))
        planned = chain([next(planned)], planned)  # a pipe's lens is known only now
        lens, notes = settled_lens(corrector)
        layout = corrector.layout
        if layout.size != layout.wanted:
            sizes = (*clip.orientation.pair(layout.wanted), *clip.orientation.pair(layout.size))
            notes.append("Rounded {}x{} to {}x{}, as subsampled colour needs".format(*sizes))

        recorder = stack.enter_context(recording(save_warp)) if save_warp else None
        pixel_aspect = clip.pixel_aspect if layout.pixel_aspect != 1 else Fraction(1)
        comment = with_mark("" if settings.strip_location else clip.comment, mark_of(corrector, lens))
        if on_cuda and settings.crf is None and not settings.preset:  # those two mean the software encoder's
            encoding = with_nvenc(encoding, layout.canvas)
        camera = make_and_model(footage)
        target = Target(
            encoding, layout.canvas, pixel_aspect, comment, settings.strip_location, settings.overwrite, camera
        )
        writer = stack.enter_context(writing(output, clip, target))
        rendered = ((corrector.render(frame, mesh), mesh) for frame, mesh in planned)
        count, expected = 0, None if settings.join and chapters.after else clip.expected_frames
        for count, (frame, mesh) in enumerate(stack.enter_context(ahead(rendered, _QUEUED, "warp")), 1):
            writer.write(frame)
            if recorder:
                recorder.add(on_host(mesh))
            if progress:
                progress(count, expected)
    notes += writer.notes + clip.notes
    return Report(source, output, lens, clip.orientation.pair(layout.canvas), count, notes, writer.dropped)


def _recording_footage(clip: Clip, chapters: Chapters) -> Footage:
    """The first chapter's, so that all of them get one lens and one framing."""
    for path in chapters.before:
        with suppress(MediaError):
            if (footage := read_footage(path)).size == clip.size:
                return footage
    return clip_footage(clip)


def _planned(
    clip: Clip, corrector: Corrector, chapters: Chapters, stack: ExitStack
) -> Iterator[tuple[Held[av.VideoFrame], Field]]:
    """Neighbouring chapters' frames pass through the planner too, so that the warp does not jump at the seams."""
    settings, elapsed = corrector.settings, chapters.elapsed()
    own = stack.enter_context(closing(clip.frames(chapters.after if settings.join else ())))
    timed = ((frame, frame.time or 0) for frame in own)
    whole = not (settings.join or settings.start or settings.end)
    if whole and settings.people != "off":
        lead_in, lead_out = (stack.enter_context(closing(lead(clip))) for lead in (chapters.lead_in, chapters.lead_out))
        marked = chain(((*e, False) for e in lead_in), ((*e, True) for e in timed), ((*e, False) for e in lead_out))
    else:
        marked = chain((*entry, True) for entry in timed)
    decoded = stack.enter_context(ahead(marked, _QUEUED, "decode"))
    times, wanted = deque[float](), deque[bool]()

    def frames() -> Iterator[av.VideoFrame]:
        for frame, time, is_own in decoded:
            times.append(elapsed + time)
            wanted.append(is_own)
            yield frame

    return (entry for entry in corrector.plan(frames(), iter(times.popleft, None)) if wanted.popleft())
