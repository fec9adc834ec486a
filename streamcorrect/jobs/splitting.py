"""Decides whether a clip is corrected as keyframe ranges, and how many at once on which workers."""

import logging
from dataclasses import dataclass

from streamcorrect.jobs.job import Job
from streamcorrect.media.decode.opening import PIPE, is_stream
from streamcorrect.media.decode.ranges import KeyframeRange, keyframe_ranges
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.seeking import SEEKABLE
from streamcorrect.media.encode.encoders import Encoding
from streamcorrect.threads import cores
from streamcorrect.workers import Workers

log = logging.getLogger(__name__)

HD = 1920 * 1080
# In frames of 1080p: from the first, ranges repay opening the file again, and from the second, starting processes.
_WORTH_SPLITTING, LONG = 300, 1500


@dataclass(frozen=True)
class Split:
    ranges: list[KeyframeRange]
    workers: Workers
    at_once: int
    is_long: bool
    decodes_on_hardware: bool

    @classmethod
    def of(cls, clip: Clip, job: Job, encoding: Encoding, decodes_on_hardware: bool) -> "Split | None":
        """Split the clip if it can be split, and if that was asked for or pays."""
        asked, pixels = job.workers.count, clip.size[0] * clip.size[1]
        work = (clip.expected_frames or 0) * (1 + len(job.joined)) * pixels / HD
        if (asked or 1) == 1 and work < _WORTH_SPLITTING:
            return None
        obstacle, trim = _obstacle(clip, job, encoding), (job.settings.start, job.settings.end)
        files = () if obstacle else (clip.path, *job.joined)
        ranges = [span for path in files for span in keyframe_ranges(path, trim, asked or 1)]
        if len(ranges) < 2:
            level = logging.INFO if (asked or 1) > 1 else logging.DEBUG
            log.log(level, "Correcting in one piece, since %s", obstacle or "it has too few keyframes")
            return None
        # Few threads waste least, but each encoder holds many frames. So larger frames get fewer encoders.
        usual = min(max(max(cores(), 4) * HD // (2 * max(pixels, HD)), 1), cores())
        at_once, is_long = job.workers.at_once(len(ranges), usual), work >= LONG
        if at_once == 1 and not is_long:
            return None
        # On a GPU each process would need a context of its own, which takes half a gigabyte.
        uses_gpu = decodes_on_hardware or job.settings.device not in ("auto", "cpu")
        goes_apart = at_once > 1 and (asked or is_long) and not (uses_gpu and job.workers.are_local)
        return cls(ranges, job.workers if goes_apart else Workers(), at_once, is_long, decodes_on_hardware)


def _obstacle(clip: Clip, job: Job, encoding: Encoding) -> str | None:
    if job.output == PIPE or any(map(is_stream, (clip.path, *job.joined))):
        return "a pipe has no ranges"
    if clip.kind not in SEEKABLE or encoding.container == "avi":
        return "only MP4, MOV, Matroska and WebM files are split, and not into AVI"
    if clip.first.interlaced_frame:
        return "it is interlaced"
    return "each range would begin by guessing the quality that gives --bitrate" if job.settings.bitrate else None
