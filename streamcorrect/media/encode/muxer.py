"""Writing a file around a video track, whether that is encoded or copied: other tracks, tags, marks and the check."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from av.stream import Disposition

from streamcorrect.atomic import atomic_path, copy_times
from streamcorrect.errors import MediaError
from streamcorrect.media.decode.opening import PIPE, TAG_HANDLING, file_url, is_stream
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.encode import readback
from streamcorrect.media.encode.encoders import QUICKTIME
from streamcorrect.media.encode.tracks import Tracks, is_blu_ray
from streamcorrect.media.metadata.labels import Labels
from streamcorrect.media.metadata.marks import chapters_of
from streamcorrect.media.metadata.quicktime import add_extras, end_first_track_at, muxed_tags


@dataclass(frozen=True)
class Destination:
    path: Path
    container: str
    comment: str
    strip_location: bool
    overwrite: bool
    tags: dict[str, str] = field(default_factory=dict)  # added to the source's, where it has none of the name
    for_browsers: bool = False  # the index comes first, so nothing can be added to it afterwards
    is_left_alone: bool = False  # the picture is the source's own, so what describes its lens is still true


class FailedCheckError(MediaError):
    """The file that was written does not match what was read."""

    def __init__(self, message: str, fault: str = "") -> None:
        super().__init__(message)
        self.fault = fault


class Muxer:
    """The caller adds the video track to `output`, calls `begin`, and then muxes each packet with `output.mux`."""

    def __init__(self, output: OutputContainer, file: Path, clip: Clip, destination: Destination) -> None:
        self.output, self.file, self._clip, self._destination = output, file, clip, destination
        self._container = destination.container
        self._labels = Labels(clip, destination.strip_location)
        self._tags = self._labels.file_tags(destination.tags, destination.comment, self._container)
        self.hides_last_frames = False  # set by a caller whose last packets are not to be shown
        self.notes: list[str] = []  # these two are complete after `finish`
        self.dropped: list[str] = []

    def begin(self, video: av.VideoStream, rate: Fraction) -> None:
        """Add the tags and the other tracks. `rate` is the video's, in which its timecode counts."""
        clip, output, labels = self._clip, self.output, self._labels
        output.metadata.update(muxed_tags(self._tags) if self._container in QUICKTIME else self._tags)
        video.metadata.update(labels.carried(clip.video.metadata))
        video.disposition = video.disposition & ~Disposition.default | clip.video.disposition & Disposition.default
        if timecode := labels.timecode(rate):
            (output if self._container == "avi" else video).metadata["timecode"] = timecode
        blu_ray = is_blu_ray(self._destination.path, clip)
        self._tracks = Tracks(clip, output, blu_ray, self._destination.strip_location, labels.carried)
        if self.file == PIPE:  # its header cannot be rewritten later
            self._set_chapters(Fraction(clip.until or clip.duration))

    def write_other_tracks(self) -> None:
        """Write as much of them as has been read."""
        while self._clip.packets:
            self.output.mux(list(self._tracks.convert(self._clip.packets.popleft())))

    def finish(self, begins: Fraction, lost_from_video: list[str], tags_in_frames: dict[str, str]) -> None:
        """Close the file, add what FFmpeg cannot write, read it back, and list what it lacks.

        `begins` is the time that was given to the first frame."""
        clip = self._clip
        self.write_other_tracks()
        self.output.mux(list(self._tracks.flush()))
        if self.file != PIPE:
            self._set_chapters(clip.passthrough.ends[clip.video.index])
        self.output.close()
        self.notes = self._tracks.notes()
        contents = self._sent_to_pipe() if self.file == PIPE else self._read_back(begins)

        dropped = self._tracks.dropped + lost_from_video
        if clip.comment and self._destination.strip_location:
            dropped.append("the comment")
        if clip.passthrough.marks and not contents.marks:
            dropped.append("the chapter marks" if clip.passthrough.marks[0].end else "the HiLight marks")
        tags = [*contents.tags, *tags_in_frames.items()]
        dropped += readback.lost_tags(clip.tags, [clip.video, *self._tracks.kept], tags)
        self.dropped = list(dict.fromkeys(dropped + sorted(clip.extras.held - contents.extras)))

    def _sent_to_pipe(self) -> readback.Contents:
        clip = self._clip
        tags = [*self._tags.items(), *(tag for track in clip.container.streams for tag in track.metadata.items())]
        return readback.Contents(tags, 0 if clip.passthrough.seams else len(clip.passthrough.marks))

    def _read_back(self, begins: Fraction) -> readback.Contents:
        if self._container in QUICKTIME and not self._destination.for_browsers:
            add_extras(self.file, self._labels.extras(self._tags, self._destination.is_left_alone))
        if self.hides_last_frames:
            end_first_track_at(self.file, self._clip.passthrough.ends[self._clip.video.index])
        contents = readback.read_contents(self.file, self._container)
        if fault := readback.discrepancy(self._clip, begins, self._tracks.broken_packets(), contents):
            raise FailedCheckError(
                f"the output of {self._clip.path} failed its check, and was not kept: {fault}", fault
            )
        return contents

    def _set_chapters(self, length: Fraction) -> None:
        if chapters := chapters_of(self._labels.marks(), length, self._container in QUICKTIME):
            self.output.set_chapters(chapters)


@contextmanager
def muxing(clip: Clip, destination: Destination) -> Iterator[Muxer]:
    """The file takes its name only if the block ends well. The block must end with `Muxer.finish`."""
    path = destination.path
    with nullcontext(PIPE) if path == PIPE else atomic_path(path, destination.overwrite) as partial:
        address = "pipe:1" if path == PIPE else file_url(partial)
        options = _options(clip, destination)
        output = av.open(address, "w", format=destination.container, container_options=options, **TAG_HANDLING)
        try:
            yield Muxer(output, partial, clip, destination)
        except BaseException as error:
            with suppress(av.FFmpegError):  # the first error is the one to report
                output.close()
            if isinstance(error, av.FFmpegError) and not isinstance(error, OSError | MemoryError):
                raise MediaError(f"cannot write {path}: {str(error.strerror).lower()}") from error
            raise
        if path != PIPE and not is_stream(clip.path):
            copy_times(clip.path, partial)


def _options(clip: Clip, destination: Destination) -> dict[str, str]:
    if destination.container == "mpegts":
        return {"mpegts_copyts": "1", "mpegts_m2ts_mode": str(int(is_blu_ray(destination.path, clip)))}
    if destination.container not in QUICKTIME:
        return {}
    options = {"strict": "unofficial"}  # or a copied track would lose its Dolby Vision box
    if destination.for_browsers:
        options["movflags"] = "faststart"
    if 1000 < clip.time_base.denominator <= 1_000_000:
        options["movie_timescale"] = str(clip.time_base.denominator)  # start offsets stay exact
    return options
