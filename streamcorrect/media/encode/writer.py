"""Writes corrected frames into a file that is otherwise like their source."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.stream import Disposition

from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.encode import readback
from streamcorrect.media.encode.muxer import Destination, FailedCheckError, Muxer, muxing
from streamcorrect.media.encode.video_track import Target, VideoTrack
from streamcorrect.media.picture import is_transparent


@dataclass(frozen=True)
class Written:
    frames: int
    notes: list[str]
    dropped: list[str]
    view_kept: float = 1


class ClipWriter:
    written: Written  # once the file is complete

    def __init__(self, muxer: Muxer, clip: Clip, target: Target) -> None:
        self._muxer, self._clip, self._target = muxer, clip, target
        self._video = VideoTrack(muxer.output, clip, target)
        muxer.begin(self._video.stream, clip.rate)
        self._video.open()

    def write(self, frame: av.VideoFrame) -> None:
        """Encode a frame, and pass on what has been read of the other tracks."""
        self._video.write(frame)
        if self._video.has_packets:  # sound would write the header, which a hardware encoder has not yet given
            self._muxer.write_other_tracks()

    def finish(self) -> None:
        self._video.flush()
        self.written = finish(self._muxer, self._clip, self._target, self._video.begins)


@contextmanager
def writing(path: Path, clip: Clip, target: Target) -> Iterator[ClipWriter]:
    """The file takes its name once every frame of the clip is in it, and it has been read back."""
    with muxing_for(path, clip, target) as muxer:
        writer = ClipWriter(muxer, clip, target)
        yield writer
        writer.finish()


def muxing_for(path: Path, clip: Clip, target: Target) -> AbstractContextManager[Muxer]:
    container, for_browsers = target.encoding.container, target.encoding.for_browsers
    destination = Destination(
        path, container, target.comment, target.strip_location, target.overwrite, target.tags, for_browsers
    )
    return muxing(clip, destination)


def finish(muxer: Muxer, clip: Clip, target: Target, begins: Fraction) -> Written:
    """Close and check a file whose video is complete. `begins` is the time that was given to its first frame."""
    has_tags_in_frames = target.encoding.container == "mpegts" and target.carries_messages
    try:
        muxer.finish(begins, _lost_from_video(clip, target), clip.stored_tags if has_tags_in_frames else {})
    except FailedCheckError as error:
        if target.encoding.is_hardware:
            raise HardwareError("encoder", error.fault) from error
        raise
    return Written(clip.passthrough.frames, muxer.notes + clip.notes, muxer.dropped)


def _lost_from_video(clip: Clip, target: Target) -> list[str]:
    encoding, lost = target.encoding, []
    if clip.video.disposition & Disposition.multilayer:
        lost.append("the second eye's view, so the output is flat")
    has_alpha = is_transparent(clip.first) or clip.passthrough.has_separate_alpha
    if has_alpha and not encoding.pixel_format.startswith("yuva"):
        lost.append("the transparency")
    carried = {*encoding.kept_hdr, *(["A53_CC"] if target.carries_messages else [])}
    return lost + readback.lost_side_data(clip.passthrough.side_data - carried)
