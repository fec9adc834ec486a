"""Pairs a clip's frames with their meshes. A file is analysed and planned first; a pipe is corrected causally."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from streamcorrect.arrays import Size
from streamcorrect.errors import SettingsError
from streamcorrect.heap import give_back_freed
from streamcorrect.jobs.analyses import analysis_for
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.rendering import Meshed, meshed
from streamcorrect.lens.choose import is_auto, needs_pictures
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.frames import peek, source_frame
from streamcorrect.media.picture import from_frame
from streamcorrect.pipeline.analysing import lens_from_frames
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.instruments import student_threads
from streamcorrect.pipeline.picks import with_picks
from streamcorrect.pipeline.planning import plan
from streamcorrect.pipeline.recording import Recording, clip_footage
from streamcorrect.pipeline.session import STREAM_HORIZON, Session
from streamcorrect.plan.planned import Plan
from streamcorrect.plan.planner import Planner, import_solvers
from streamcorrect.plan.shots import Shot
from streamcorrect.threads import prefetch
from streamcorrect.warp.resample import compile_for

log = logging.getLogger(__name__)

_QUEUED = 2  # frames that may wait between two threads


@dataclass(frozen=True)
class PlannedClip:
    """A clip that is ready to render. Nothing is decoded until `frames` is read. A pipe has no `plan`."""

    planner: Planner
    frames: Meshed
    shots: list[Shot]  # those in the part that is corrected, in the clip's own seconds
    notes: list[str]
    plan: Plan | None = None
    starts: dict[Path, float] = field(default_factory=dict)  # the plan's time at the start of each file

    @property
    def changes_nothing(self) -> bool:
        return bool(self.plan and self.plan.changes_nothing)


@contextmanager
def planned_clip(clip: Clip, job: Job, size_step: Size = (1, 1)) -> Iterator[PlannedClip]:
    device_for(job.settings.device)  # a missing one is refused before any work
    with ExitStack() as stack:
        spare = stack.enter_context(ThreadPoolExecutor(1, "prepare"))
        spare.submit(compile_for, from_frame(clip.first_delivered))
        spare.submit(import_solvers, job.settings)  # finding the lens leaves a core half idle
        yield (_causal if is_stream(clip.path) else _offline)(clip, job, size_step, stack)


def _offline(clip: Clip, job: Job, size_step: Size, stack: ExitStack) -> PlannedClip:
    settings = job.settings
    recording = Recording(clip, settings, job.chapters.before, job.chapters.after)
    analysis, notes = analysis_for(job, recording)
    log.info("Lens: %s", analysis.lens)
    planner = Planner(analysis.footage, analysis.lens, settings, size_step, student_threads())
    starts = {path: analysis.start_of(chapter) for path, chapter in recording.chapters.items()}
    length = sum(recording.chapters[path].duration for path in (clip.path, *job.joined) if path in starts) or inf
    analysis = with_picks(analysis, recording, settings, starts[clip.path])
    whole = plan(planner, analysis, (starts[clip.path], starts[clip.path] + length))
    give_back_freed()
    frames = meshed(clip, stack.enter_context(closing(clip.frames(job.joined))), whole, starts)

    first, last = recording.observed if job.joined or recording.is_trimmed else recording.span_of(clip.path)
    offset = recording.starts[clip.path]
    shots = whole.shots_between(starts[clip.path], max(first - offset, 0), last - offset)
    return PlannedClip(planner, frames, shots, [*notes, *whole.notes], whole, starts)


def _causal(clip: Clip, job: Job, size_step: Size, stack: ExitStack) -> PlannedClip:
    settings, footage = job.settings, clip_footage(clip)
    if job.analysis:
        raise SettingsError("an analysis is of a file, and cannot be used for a pipe")
    decoded = stack.enter_context(closing(clip.frames()))
    frames = (source_frame(frame, frame.time or 0, siting=clip.siting) for frame in decoded)
    wait = STREAM_HORIZON if not job.lens and needs_pictures(settings.lens) else 0
    head, rest = peek(stack.enter_context(prefetch(frames, _QUEUED, "decode")), wait)
    lens = job.lens or lens_from_frames(footage, head, settings)
    del head  # otherwise its frames would stay in memory until the stream ends
    planner = Planner(footage, lens, settings, size_step, student_threads())
    log.info("Lens: %s", planner.lens)
    session = Session(planner, horizon=STREAM_HORIZON, screens=not job.lens and is_auto(settings.lens))
    pairs = stack.enter_context(closing(session)).meshes(rest)
    return PlannedClip(planner, pairs, [], [])
