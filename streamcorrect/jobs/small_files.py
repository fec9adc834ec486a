"""Picks the files of a batch that are corrected side by side unasked, since one alone would leave cores idle."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from streamcorrect.errors import MediaError
from streamcorrect.jobs.card import Task
from streamcorrect.jobs.listing import looks_still
from streamcorrect.jobs.splitting import HD, LONG
from streamcorrect.media.decode.opening import open_video, stated_frames
from streamcorrect.threads import cores

_SMALL_PHOTO = 12 << 20  # bytes; a larger one may need gigabytes
_FRAMES_A_CORE = 150  # of 1080p; a longer clip's analysis is a small share of its time
_PHOTOS_A_WORKER, _CLIPS_A_WORKER = 6, 3  # fewer do not repay its start
_MOST_CLIPS = 4  # each holds an encoder's frames, or one of a chip's few sessions


def small_files(tasks: Sequence[Task]) -> Iterator[tuple[list[Task], int]]:
    """Yield the small photos and then the short clips, each with how many to take at once."""
    workers = min(cores(), max(cores() // 2, 2))
    kinds = (_is_small_photo, _PHOTOS_A_WORKER, workers), (_is_short_clip, _CLIPS_A_WORKER, min(workers, _MOST_CLIPS))
    for is_of_kind, a_worker, most in kinds:
        chosen = [task for task in tasks if task.source.is_file() and is_of_kind(task)]
        if (at_once := min(most, len(chosen) // a_worker)) > 1:
            yield chosen, at_once


def _is_small_photo(task: Task) -> bool:
    return looks_still(task.source) and task.source.stat().st_size < _SMALL_PHOTO


def _is_short_clip(task: Task) -> bool:
    if looks_still(task.source) or task.joined or task.chapters.before or task.chapters.after:
        return False
    with suppress(MediaError), open_video(task.source) as (container, video):  # its own turn reports a fault
        frames = stated_frames(container, video)
        share = video.codec_context.width * video.codec_context.height / HD
        return share <= 1 and 0 < frames * share < min(_FRAMES_A_CORE * cores(), LONG)
    return False
