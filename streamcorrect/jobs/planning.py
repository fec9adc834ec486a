"""A clip's frames with their meshes. A file is surveyed first, together with the other chapters of its recording."""

import logging
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import av

from streamcorrect.arrays import Mesh, Size
from streamcorrect.errors import MediaError
from streamcorrect.heap import give_back_freed
from streamcorrect.jobs.chapters import Chapters
from streamcorrect.jobs.gyros import gyro_files, gyro_logs
from streamcorrect.jobs.sources import clip_footage, read_footage
from streamcorrect.lens.choose import choose_lens, needs_pictures
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.decode.sampling import Keyframes
from streamcorrect.media.decode.spans import Span, TimedPicture, every_frame, spans
from streamcorrect.media.frames import SourceFrame, peek, source_frame
from streamcorrect.media.picture import from_frame
from streamcorrect.pipeline.driver import Driver, Plan, import_solvers, lens_from_frames
from streamcorrect.pipeline.follower import STREAM_HORIZON, Follower
from streamcorrect.settings import Settings
from streamcorrect.threads import cores, prefetch, shared_cores
from streamcorrect.warp.resample import compile_for

log = logging.getLogger(__name__)

Planned = Iterator[tuple[SourceFrame[av.VideoFrame], Mesh]]

QUEUED = 2  # frames between two threads
_QUEUED_PIXELS = 10 * 1920 * 1080  # while tracking, so that decoding goes on through a look
_SURVEY_THREADS = 4  # at most; the student gains little from more
_LONG = 60  # seconds of footage whose survey is worth announcing

_last_recording: dict[object, Plan] = {}  # so that each of its chapters does not survey all of them again


def still_driver(footage: Footage, settings: Settings, lens: LensChoice | None = None) -> Driver:
    return _driver(footage, lens or choose_lens(settings.lens, footage, settings.profiles), settings, (1, 1), cores())


@contextmanager
def planned_clip(
    clip: Clip,
    settings: Settings,
    lens: LensChoice | None = None,
    chapters: Chapters = Chapters(),  # noqa: B008 (frozen)
    size_step: Size = (1, 1),
) -> Iterator[tuple[Driver, Planned]]:
    sampled: Keyframes = {}  # for the lens, and used again by the survey
    with ExitStack() as stack:
        spare = stack.enter_context(ThreadPoolExecutor(1, "prepare"))
        spare.submit(compile_for, from_frame(clip.first_delivered))
        footage = _recording_footage(clip, chapters, sampled)
        decoded = stack.enter_context(closing(clip.frames(chapters.after if settings.join else ())))
        frames = (source_frame(frame, frame.time or 0, siting=clip.siting) for frame in decoded)
        if is_stream(clip.path):
            head, rest = peek(stack.enter_context(prefetch(frames, QUEUED, "decode")), _lens_wait(settings, lens))
            driver = _driver(footage, lens or lens_from_frames(footage, head, settings), settings, size_step, cores())
            del head  # or its frames would be kept to the end
            follower = stack.enter_context(closing(Follower(driver, STREAM_HORIZON)))
            yield driver, follower.ahead(map(driver.uploaded, rest))
            return

        spare.submit(import_solvers, settings)  # finding the lens leaves a core half idle
        if settings.moves_view:
            spare.submit(import_module, "streamcorrect.plan.camera.offline")
        lens = lens or choose_lens(settings.lens, footage, settings.profiles)
        origin = float(clip.shift - clip.skipped)
        lens = replace(lens, changes=tuple((time - origin, changed) for time, changed in lens.changes))
        driver = _driver(footage, lens, settings, size_step, shared_cores())
        files = _recording(clip, chapters)
        plan = _surveyed(driver, clip, files, chapters.after if settings.join else (), sampled)
        sampled.clear()
        give_back_freed()
        driver.notes, offset = plan.notes, files[clip.path] + float(clip.skipped)
        uploaded = stack.enter_context(prefetch(map(driver.uploaded, frames), QUEUED, "decode"))
        yield driver, ((frame, driver.mesh(plan.geometry(offset + frame.time))) for frame in uploaded)


def _driver(footage: Footage, lens: LensChoice, settings: Settings, size_step: Size, threads: int) -> Driver:
    driver = Driver(footage, lens, settings, size_step, min(threads, _SURVEY_THREADS))
    log.info("Lens: %s", driver.lens)
    return driver


def _lens_wait(settings: Settings, lens: LensChoice | None) -> float:
    return STREAM_HORIZON if not lens and needs_pictures(settings.lens) else 0


def _recording_footage(clip: Clip, chapters: Chapters, sampled: Keyframes) -> Footage:
    """The first chapter's, so that all of them get one lens. Its changes would be on its clock alone."""
    for path in chapters.before:
        with suppress(MediaError):
            if (footage := read_footage(path)).size == clip.size:
                return replace(footage, frames=None)
    footage = clip_footage(clip, sampled)
    return replace(footage, frames=None) if chapters.before or chapters.after else footage


def _recording(clip: Clip, chapters: Chapters) -> dict[Path, float]:
    """Each file, and the seconds that the recording had run when it began. A broken one is passed over."""
    files, elapsed = {}, 0.0
    for path in (*chapters.before, clip.path, *chapters.after):
        if path == clip.path:
            files[path], elapsed = elapsed, elapsed + clip.duration
            continue
        with suppress(MediaError), open_clip(path) as chapter:
            if chapter.size == clip.size:
                files[path], elapsed = elapsed, elapsed + chapter.duration
    return files


def _surveyed(
    driver: Driver, clip: Clip, files: dict[Path, float], joined: tuple[Path, ...], sampled: Keyframes
) -> Plan:
    settings = driver.settings
    if settings.start or settings.end:
        files = {clip.path: files[clip.path]}
    offsets = {path: began + float(clip.skipped) for path, began in files.items()}

    def announce() -> None:
        if len(files) > 1 or min(clip.duration, settings.end or clip.duration) - (settings.start or 0) > _LONG:
            log.info("Looking through the footage first, so that each shot gets one steady warp")

    def all_spans(shortest: float) -> Iterator[Span]:
        announce()
        for path, offset in offsets.items():
            yield from spans(path, shortest, settings, offset, sampled if path == clip.path else None)

    def all_frames() -> Generator[TimedPicture]:
        """Joined files are read as they will be corrected, since a pose is for one very frame."""
        for path, offset in offsets.items():
            if path == clip.path:
                yield from every_frame(path, settings, offset, joined)
            elif path not in joined:
                with suppress(MediaError):
                    yield from every_frame(path, settings, offset)

    def planned() -> Plan:
        if not settings.moves_view:
            return driver.surveyed(all_spans)
        logs, notes = gyro_logs(files, settings) if settings.tracks_camera else ([], [])
        announce()
        depth = max(QUEUED, _QUEUED_PIXELS // (clip.size[0] * clip.size[1]))
        with closing(all_frames()) as frames, prefetch(frames, depth, "decode") as decoded:
            plan = driver.tracked(decoded, logs)
        return plan._replace(notes=[*notes, *plan.notes])

    if len(files) == 1:
        return planned()
    key = (*((path, path.stat().st_mtime_ns) for path in files), settings, driver.lens, driver.layout.size)
    key += tuple((path, path.stat().st_mtime_ns) for path in gyro_files(files, settings))
    if not (plan := _last_recording.get(key)):
        _last_recording.clear()
        plan = _last_recording[key] = planned()
    return plan
