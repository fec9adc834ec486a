"""An open clip: what it is, and its frames with those of any files that are joined to it."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamcorrect.errors import MediaError
from streamcorrect.media.chroma import chroma_siting
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.cuda_frames import can_stay, in_memory, sample_format
from streamcorrect.media.decode.decoder import Decoder
from streamcorrect.media.decode.demuxer import Demuxer, exact_rate
from streamcorrect.media.decode.filters import fitted
from streamcorrect.media.decode.opening import BARE_STREAMS, PIPE_ADVICE, is_stream, open_video
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.metadata import sei
from streamcorrect.media.metadata.marks import read_marks
from streamcorrect.media.metadata.quicktime import Extras, read_extras
from streamcorrect.media.metadata.riff import avi_extras
from streamcorrect.media.metadata.tags import source_tags
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import to_planar
from streamcorrect.media.rationals import fraction_of


class Clip:
    """A video whose first frame has been decoded. It can be read once, either as `frames` or as `video_packets`.

    Frames come in time order, with the size and samples of `first`, which is planar YUV. Those that were decoded as
    NV12 or P010 stay so, on a GPU if they are there. Every track is on one clock, which begins at 0 and never breaks.
    `fps` sets the rate of a bare stream, which has no clock, or of interlaced video."""

    def __init__(
        self,
        demuxer: Demuxer,
        fps: float | None = None,
        hardware: HWAccel | None = None,
        grader: Grader | None = None,
        time_base: Fraction | None = None,
    ) -> None:
        self.demuxer, self._fps, self._hardware, self._grader = demuxer, fps, hardware, grader
        self.path, self.container, self.video, self.kind = demuxer.path, demuxer.container, demuxer.video, demuxer.kind
        self.skipped, self.shift, self.until = demuxer.skipped, demuxer.shift, demuxer.until
        self.passthrough, self.packets = demuxer.passthrough, demuxer.passthrough.packets
        self.codec = self.video.codec_context.codec.canonical_name
        self.pixel_aspect = fraction_of(self.video.sample_aspect_ratio or 1)
        self.extras = _extras_of(self.path, self.kind)
        self.passthrough.marks += read_marks(self.container, self.extras.hilights, self.shift, self.until)
        self.notes: list[str] = []  # complete once the last frame is read
        if demuxer.rate_is_a_guess:
            self.notes.append(f"The stream states no frame rate, so {float(demuxer.rate):g} is a guess; --fps sets it")

        interlaced_rate = exact_rate(fps) if fps and self.kind not in BARE_STREAMS else None
        self._decoder = Decoder(demuxer, hardware, interlaced_rate, time_base)
        self._being_read = demuxer
        self._unread_packets = demuxer.video_packets()
        self._opening_packets: list[Packet] = []  # those that the first frame needed
        self._is_opening = not self.skipped
        self._frames = self._decoder.frames(self._packets_to_decode())
        self._first_decoded = self._first_frame()
        first = in_memory(self._first_decoded)
        self._is_opening = False

        self.rate, self.time_base = self._decoder.rate, self._decoder.time_base
        self.size, self._first_pixel_aspect = (first.width, first.height), _coded_pixel_aspect(self.video)
        self.siting = chroma_siting(first)
        self.side_data = dict(sei.side_data_of(first))
        matrix = self.side_data.get("DISPLAYMATRIX")
        self.display_matrix: list[int] | None = np.frombuffer(matrix, np.int32).tolist() if matrix else None
        self.orientation = Orientation.from_display_matrix(self.display_matrix or (1, 0, 0, 0, 1))
        self.first = to_planar(first)
        self.first_delivered = self._graded(self.first)  # now, since the rest are graded on another thread
        self.tags = self.stored_tags | self.extras.tags | source_tags(self.container)
        self.comment = next((text for key, text in self.tags.items() if key.lower() == "comment"), "")

    @property
    def stored_tags(self) -> dict[str, str]:
        """The tags found inside the frames so far."""
        return self._decoder.stored_tags

    @property
    def expected_frames(self) -> int | None:
        frames_per_packet = self.rate / self.demuxer.rate  # not 1 for interlaced video
        if self.video.frames and not self.skipped and self.until is None:
            return round(self.video.frames * frames_per_packet)
        if not self.container.duration:
            return None
        left = Fraction(self.container.duration, av.time_base) - self.skipped
        rate = (self.video.average_rate or self.demuxer.rate) * frames_per_packet
        return max(1, round(min(left, self.until or left) * rate))

    @property
    def duration(self) -> float:
        """The length of the whole file's video, in seconds."""
        if self.video.duration:
            return float(self.video.duration * self.demuxer.time_base)
        return (self.container.duration or 0) / av.time_base

    def frames(self, joined: Sequence[Path] = ()) -> Generator[av.VideoFrame]:
        """Yield the clip's frames, and then those of the `joined` files."""
        with closing(self.parts(joined)) as parts:
            for part in parts:
                self._being_read = part.demuxer
                yield from self._delivered(part)

    def origin_of(self, frame: av.VideoFrame) -> tuple[Path, float]:
        """The file that the frame just yielded came from, and its time in that file when it is read whole and alone."""
        seconds = (frame.pts or 0) * self.time_base + self._being_read.start_in_file
        return self._being_read.path, float(seconds)

    def video_packets(self) -> Iterator[Packet]:
        """Yield this file's compressed frames, in decoding order."""
        return chain(self._opening_packets, self._unread_packets)

    def parts(self, joined: Sequence[Path]) -> Generator["Clip"]:
        """Yield this clip, and then each of the `joined` files. Read each to its end before taking the next."""
        yield self
        for path in joined:
            with open_video(path, self._hardware) as (container, video):
                if layout_of(container) != layout_of(self.container):
                    raise MediaError(f"{path} cannot be joined to {self.path}: their sizes or tracks differ")
                video.codec_context.thread_count = self.video.codec_context.thread_count
                demuxer = Demuxer(path, container, video, fps=self._fps, follows=self.demuxer)
                with closing(Clip(demuxer, self._fps, self._hardware, time_base=self.time_base)) as later:
                    if later.orientation != self.orientation:
                        raise MediaError(f"{path} cannot be joined to {self.path}: they are not the same way up")
                    yield later
                self.extras.held |= later.extras.held
                self.notes += [f"Joined {path.name}", *(note for note in later.notes if note not in self.notes)]

    def close(self) -> None:
        """Free the decoder and its frames now, without waiting for the garbage collector."""
        self._frames.close()

    def _packets_to_decode(self) -> Iterator[Packet]:
        for packet in self._unread_packets:
            if self._is_opening:
                self._opening_packets.append(packet)
            yield packet

    def _first_frame(self) -> av.VideoFrame:
        if (first := next(self._frames, None)) is not None:
            return first
        span = " between --start and --end" if self.skipped or self.until is not None else " that can be decoded"
        raise MediaError(f"{self.path} has no frames{span}" + (f"; {PIPE_ADVICE}" if is_stream(self.path) else ""))

    def _delivered(self, part: "Clip") -> Iterator[av.VideoFrame]:
        """Yield a part's frames, fitted to this clip's size and graded."""
        shapes = {(*self.size, Fraction(1))}
        part._opening_packets.clear()
        for frame in chain([part._first_decoded], part._frames):
            widening = _coded_pixel_aspect(part.video) / self._first_pixel_aspect
            if (shape := (frame.width, frame.height, widening)) not in shapes:
                shapes.add(shape)
                change = "The picture changes to {}x{} at {:.1f} s, and is fitted into {}x{} with its shape kept"
                self.notes.append(change.format(round(frame.width * widening), frame.height, frame.time, *self.size))
            self.passthrough.frames += 1
            self.passthrough.last_duration = frame.duration * part.time_base
            self.passthrough.ends[self.video.index] = ((frame.pts or 0) + frame.duration) * part.time_base
            if self._needs_no_change(frame, widening):
                yield frame
            elif frame is self._first_decoded:
                yield self.first_delivered
            else:
                yield self._graded(fitted(frame, self.first, widening))
        part.notes += part._decoder.notes() + part.demuxer.damage.notes() + part.demuxer.timeline.notes()

    def _needs_no_change(self, frame: av.VideoFrame, widening: Fraction) -> bool:
        """Whether this is a frame from a hardware decoder that can be resampled as it is."""
        name = sample_format(frame)
        is_like_first = name == sample_format(self._first_decoded) and (frame.width, frame.height) == self.size
        return can_stay(name, self.size) and is_like_first and widening == 1 and not self._grader

    def _graded(self, frame: av.VideoFrame) -> av.VideoFrame:
        return self._grader.video(frame, self.siting) if self._grader else frame


def _coded_pixel_aspect(video: av.VideoStream) -> Fraction:
    """The pixel aspect of the frame last decoded; a broadcast may change it."""
    return fraction_of(video.codec_context.sample_aspect_ratio or 1)


def _extras_of(path: Path, kind: str) -> Extras:
    if is_stream(path):
        return Extras()
    return read_extras(path) if kind == "mov" else Extras(avi_extras(path) if kind == "avi" else set())


def layout_of(container: InputContainer) -> list[tuple[object, ...]]:
    """What must be the same in files that are joined."""
    facts = ("name", "width", "height", "sample_rate", "channels")
    return [(s.type, *(getattr(s.codec_context, fact, None) for fact in facts)) for s in container.streams]


@contextmanager
def open_clip(
    path: Path,
    start: float | None = None,
    end: float | None = None,
    hardware: HWAccel | None = None,
    fps: float | None = None,
    grader: Grader | None = None,
    threads: int = 0,
) -> Iterator[Clip]:
    """Open a video from `start` to `end` seconds. With no number of `threads`, decoding takes every core."""
    with open_video(path, hardware) as (container, video):
        video.codec_context.thread_count = threads
        with closing(Clip(Demuxer(path, container, video, start, end, fps), fps, hardware, grader)) as clip:
            yield clip
