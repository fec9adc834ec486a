"""Corrects a clip as keyframe ranges side by side, and joins them as they are finished."""

import errno
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from streamcorrect.atomic import rename
from streamcorrect.errors import MediaError
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.planning import PlannedClip
from streamcorrect.jobs.range_job import RangeJob, look_of
from streamcorrect.jobs.splitting import Split
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.encode.pieces import Piece, PieceJoiner
from streamcorrect.media.encode.video_track import Target
from streamcorrect.media.encode.writer import Written, finish, muxing_for
from streamcorrect.warp.saved import recording
from streamcorrect.workers import WorkerDiedError, Workers, awaited

log = logging.getLogger(__name__)

_ALIKE = 1.15  # the ratio of lengths within which ranges end about together
_HARDWARE_SESSIONS = 2  # a chip has few encoders, and a second session hides the pauses at the seams


def correct_in_ranges(
    clip: Clip, job: Job, planned: PlannedClip, target: Target, split: Split, folder: Path
) -> Written | None:
    """Write the job's output, with its pieces in `folder`. Return None if it must be written in one piece after all,
    for which `clip` is still unread."""
    plan, workers, at_once = planned.plan, split.workers, split.at_once
    assert plan
    if target.encoding.is_hardware and workers.are_local:
        if not split.is_long and not job.workers.count:  # the chip sets the pace, however the clip is fed to it
            return None
        workers, at_once = Workers(), job.workers.at_once(len(split.ranges), _HARDWARE_SESSIONS)
    look, jobs = look_of(clip, target), []
    for index, span in enumerate(split.ranges):
        start, tally = planned.starts.get(span.path, 0), folder / f"{index}.tally"
        jobs.append(RangeJob(span, plan, start, target, look, split.decodes_on_hardware, tally))
    if finished := len(list(folder.glob("*.json"))):
        log.info("Carrying on: %d of the %d ranges were finished", finished, len(jobs))
    tally_of_all = _Tally(job, [each.tally for each in jobs], None if job.joined else clip.expected_frames)
    try:
        try:
            return _joined(job, jobs, workers, at_once, tally_of_all)
        except (WorkerDiedError, MemoryError) as error:
            log.info("Carrying on with one range at a time, since a worker failed: %s", error)
            return _joined(job, jobs, Workers(), 1, tally_of_all)
    except HardwareError:
        raise
    except MediaError as error:  # if it is the file's fault, one piece will say so too
        log.info("Beginning again in one piece, since %s", error)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        log.info("Beginning again in one piece, since the disk has no room for the ranges and the output")
    for file in (*folder.glob("*.json"), *folder.glob("*.piece")):
        file.unlink()
    return None


def _joined(job: Job, jobs: list[RangeJob], workers: Workers, at_once: int, tally: "_Tally") -> Written:
    target, settings, staged = jobs[0].target, job.settings, jobs[0].tally.with_name(f"output{job.output.suffix}")
    kept, counts = list[float](), list[int]()
    with ExitStack() as stack:
        futures = stack.enter_context(workers.running(_sharing(jobs, at_once) if workers.are_local else jobs, at_once))
        clip = stack.enter_context(open_clip(job.source, settings.start, settings.end, threads=1))
        recorder = stack.enter_context(recording(job.save_warp)) if job.save_warp else None

        def pieces(own: Iterator[RangeJob]) -> Iterator[Piece]:
            for each in own:
                piece = awaited(futures.popleft(), tally.report)
                kept.append(piece.view_kept)
                counts.append(len(piece.times))
                for pts, _ in piece.times if recorder else ():
                    time = each.file_start + float(pts * clip.time_base + clip.skipped)
                    recorder.add(each.plan.mesh(time))  # type: ignore[union-attr]
                yield piece

        with muxing_for(staged, clip, replace(target, overwrite=True)) as muxer:
            joiner = PieceJoiner(muxer, clip, awaited(futures[0], tally.report))
            parts = stack.enter_context(closing(clip.parts(job.joined)))
            for part, (_, own) in zip(parts, groupby(jobs, lambda each: each.span.path), strict=True):
                joiner.write(part, pieces(own))
            tally.report(sum(counts))
            written = finish(muxer, clip, target, joiner.begins)
        rename(staged, job.output, target.overwrite)
    return replace(written, view_kept=float(np.average(kept, weights=counts)))


def _sharing(jobs: list[RangeJob], at_once: int) -> list[RangeJob]:
    """Share the cores out. The last ranges get twice their threads, to take over the cores of those that end sooner,
    unless all begin together and are about as long."""
    lengths = [each.span.end - each.span.start for each in jobs]
    end_together = len(jobs) <= at_once and max(lengths) < _ALIKE * min(lengths)
    early = len(jobs) if end_together else len(jobs) - at_once
    return [replace(each, sharing=at_once if index < early else max(at_once / 2, 1)) for index, each in enumerate(jobs)]


class _Tally:
    """Tells the job's `progress` of each frame that any range has done."""

    def __init__(self, job: Job, files: list[Path], expected: int | None) -> None:
        self._progress, self._files, self._expected, self._reported = job.progress, files, expected, 0

    def report(self, done: int | None = None) -> None:
        if not self._progress:
            return
        if done is None:
            done = 0
            with suppress(FileNotFoundError):  # they begin in order
                for file in self._files:
                    done += file.stat().st_size
        while self._reported < done:
            self._reported += 1
            self._progress(self._reported, self._expected)
