"""Writes corrected frames into a file that is otherwise like their source."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.stream import Disposition

from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.encode import readback
from streamcorrect.media.encode.muxer import Destination, FailedCheckError, Muxer, muxing
from streamcorrect.media.encode.video_track import Target, VideoTrack
from streamcorrect.media.picture import (
    is_transparent,
)


class ClipWriter:
    def __init__(self, muxer: Muxer, clip: Clip, target: Target) -> None:
        self._muxer, self._clip, self._target = muxer, clip, target
        self.notes: list[str] = []  # these two are complete when the file is
        self.dropped: list[str] = []
        self._video = VideoTrack(muxer.output, clip, target)
        muxer.begin(self._video.stream, clip.rate)
        self._video.open()

    def write(self, frame: av.VideoFrame) -> None:
        """Encode a frame, and pass on what has been read of the other tracks."""
        self._video.write(frame)
        self._muxer.write_other_tracks()

    def finish(self) -> None:
        self._video.flush()
        encoding = self._target.encoding
        has_tags_in_frames = encoding.container == "mpegts" and self._target.carries_messages
        tags_in_frames = self._clip.stored_tags if has_tags_in_frames else {}
        try:
            self._muxer.finish(self._video.begins, self._lost_from_video(), tags_in_frames)
        except FailedCheckError as error:
            if encoding.is_hardware:
                raise HardwareError("encoder", error.fault) from error
            raise
        self.notes, self.dropped = self._muxer.notes, self._muxer.dropped

    def _lost_from_video(self) -> list[str]:
        clip, encoding, lost = self._clip, self._target.encoding, []
        if clip.video.disposition & Disposition.multilayer:
            lost.append("the second eye's view, so the output is flat")
        has_alpha = is_transparent(clip.first) or clip.passthrough.has_separate_alpha
        if has_alpha and not encoding.pixel_format.startswith("yuva"):
            lost.append("the transparency")
        carried = {*encoding.kept_hdr, *(["A53_CC"] if self._target.carries_messages else [])}
        return lost + readback.lost_side_data(clip.passthrough.side_data - carried)


@contextmanager
def writing(path: Path, clip: Clip, target: Target) -> Iterator[ClipWriter]:
    """The file takes its name once every frame of the clip is in it, and it has been read back."""
    container, for_browsers = target.encoding.container, target.encoding.for_browsers
    destination = Destination(
        path, container, target.comment, target.strip_location, target.overwrite, target.tags, for_browsers
    )
    with muxing(clip, destination) as muxer:
        writer = ClipWriter(muxer, clip, target)
        yield writer
        writer.finish()
