"""Splits an indexed file at keyframes into ranges, each of which can be read without the others."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import ceil, log2
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamcorrect.errors import MediaError
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.decode.demuxer import Demuxer
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.seeking import SEEKABLE, nearest_keyframe
from streamcorrect.media.decode.timeline import Packet

Trim = tuple[float | None, float | None]  # --start and --end

_USUAL_FRAMES = 240  # about as many as an encoder leaves between keyframes, so a seam costs few bytes
_MANY, _MOST_FRAMES = 32, 1800  # in a long file, ranges grow once there are so many, up to so many frames
_FEWEST_FRAMES = 8


class IrregularError(MediaError):
    """The file's ranges do not add up to the whole, as when it is damaged. Reading it from its start will work."""


@dataclass(frozen=True)
class KeyframeRange:
    path: Path
    trim: Trim
    keyframe: int | None  # the stored timestamp of its first frame, unless it is the file's first range
    following: int | None  # that of the next range's
    start: float  # seconds into the untrimmed file
    end: float


def range_count(frames: float, at_least: int = 1) -> int:
    """Return how many ranges so many frames make. It does not depend on the machine, so results do not. A power of two
    keeps the usual numbers of workers busy to the end."""
    usual = 2 ** round(log2(max(frames / _USUAL_FRAMES, 1)))
    return max(min(usual, _MANY), ceil(frames / _MOST_FRAMES), at_least)


def keyframe_ranges(path: Path, trim: Trim = (None, None), at_least: int = 1) -> list[KeyframeRange]:
    """Split the file about evenly. There are fewer ranges where keyframes are far apart, and one if it has no index."""
    with open_video(path) as (container, video):
        demuxer = Demuxer(path, container, video, *trim)
        tick, begins = demuxer.time_base, demuxer.shift
        left = Fraction(container.duration or 0, av.time_base) - demuxer.skipped
        seconds = min(left, demuxer.until or left)
        count = range_count(float(seconds * demuxer.rate), at_least) if demuxer.kind in SEEKABLE else 1
        shortest = max(seconds / count / 4, _FEWEST_FRAMES / demuxer.rate)
        keyframes, earliest = list[int](), begins + shortest
        for index in range(1, count):
            found = nearest_keyframe(video, round((begins + seconds * index / count) / tick))
            if found is not None and earliest <= found * tick <= begins + seconds - shortest:
                keyframes.append(found)
                earliest = found * tick + shortest
    since_start = [Fraction(0), *(ticks * tick - begins for ticks in keyframes), seconds]
    times = [float(demuxer.skipped + time) for time in since_start]
    edges = zip(pairwise([None, *keyframes, None]), pairwise(times), strict=True)
    return [KeyframeRange(path, trim, *stamps, *span) for stamps, span in edges]


class RangeDemuxer(Demuxer):
    """Begins at a range's keyframe, on the clock of the whole clip. It reads on past the range's end."""

    def __init__(self, span: KeyframeRange, container: InputContainer, video: av.VideoStream) -> None:
        super().__init__(span.path, container, video, *span.trim)
        moved = round(-self.shift / self.time_base)
        self.first, self.end = (None if ticks is None else ticks + moved for ticks in (span.keyframe, span.following))
        self.listed = 0  # how many of the packets read so far should give the range a frame
        if span.keyframe is not None:
            container.seek(span.keyframe, stream=video)

    def video_packets(self) -> Iterator[Packet]:
        has_begun = self.first is None
        for packet in super().video_packets():
            if packet.pts is None:
                raise IrregularError("some of its frames have no time")
            has_begun |= packet.pts == self.first
            # In an open GOP, the frames that are shown just before a keyframe are stored after it.
            if not has_begun or (self.first is not None and packet.pts < self.first):
                continue
            self.listed += self.shows(packet) and (self.end is None or packet.pts < self.end)
            yield packet


@contextmanager
def open_range(
    span: KeyframeRange, threads: int, hardware: HWAccel | None = None, grader: Grader | None = None
) -> Iterator[Clip]:
    """Open a clip whose frames begin with the range's, and go on to the end of the trimmed file."""
    with open_video(span.path, hardware) as (container, video):
        video.codec_context.thread_count = threads
        with closing(Clip(RangeDemuxer(span, container, video), None, hardware, grader)) as clip:
            yield clip


def frames_of_range(clip: Clip) -> Iterator[av.VideoFrame]:
    """Yield the frames of an `open_range`, up to the next range. They must prove to be as many as the file lists,
    undamaged and all of one form."""
    demuxer, delivered = clip.demuxer, 0
    assert isinstance(demuxer, RangeDemuxer)
    if demuxer.first is not None and not clip.first.key_frame:
        raise IrregularError("its index lists a keyframe that is none")
    with closing(clip.frames()) as frames:
        for frame in frames:
            clip.packets.clear()
            if demuxer.end is not None and (frame.pts or 0) >= demuxer.end:
                if frame.pts != demuxer.end:
                    raise IrregularError("a keyframe is not where its index says")
                break
            if demuxer.damage.broken or clip.notes:
                raise IrregularError("it is damaged, or its picture changes size")
            delivered += 1
            yield frame
    if demuxer.damage.broken or demuxer.damage.backward > 1 or delivered != demuxer.listed:
        raise IrregularError("its frames are not those that its index lists")
