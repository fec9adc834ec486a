"""Decoding a clip: its frames with their times, and whatever travels with them."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from math import ceil
from pathlib import Path

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamcorrect.errors import MediaError
from streamcorrect.media.chroma import chroma_siting
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.decode.damage import Damage
from streamcorrect.media.decode.filters import deinterlaced, fitted
from streamcorrect.media.decode.opening import BARE_STREAMS, PIPE_ADVICE, HardwareError, is_stream, kind_of, open_video
from streamcorrect.media.decode.timeline import Packet, Timeline, origin_of, seam_offset, span_of, start_of
from streamcorrect.media.metadata import sei
from streamcorrect.media.metadata.marks import Mark, read_marks
from streamcorrect.media.metadata.quicktime import Extras, read_extras
from streamcorrect.media.metadata.riff import avi_extras
from streamcorrect.media.metadata.tags import source_tags
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import to_planar

_TRACK_LEAD = 2  # seconds by which other tracks may be stored before or after their video
_PRE_ROLL = Fraction(1, 20)  # seconds of sound before 0, which its decoder needs to settle


@dataclass
class Cargo:
    """All that has been read beside the pictures, of a clip and of any that are joined to it, on the output's clock."""

    packets: deque[Packet] = field(default_factory=deque)  # of other tracks, until the writer takes them
    messages: dict[int | None, list[sei.Message]] = field(default_factory=dict)  # by frame, likewise
    side_data: set[str] = field(default_factory=set)  # every kind that a frame has had
    marks: list[Mark] = field(default_factory=list)
    seams: list[Fraction] = field(default_factory=list)  # where the clock restarted, or the next file began
    ends: dict[int, Fraction] = field(default_factory=dict)  # of each track
    frames: int = 0
    last_duration: Fraction = Fraction(0)  # which not every container can store


class Clip:
    """An open video, from `start` to `end` seconds. Frames come in one planar YUV format and size, in time order.

    Every track is on one clock, which begins at 0 and never breaks. `fps` is for a bare stream, which has no clock."""

    def __init__(
        self,
        path: Path,
        container: InputContainer,
        video: av.VideoStream,
        start: float | None = None,
        end: float | None = None,
        fps: float | None = None,
        follows: "Clip | None" = None,
        hardware: HWAccel | None = None,
        grader: Grader | None = None,
    ) -> None:
        self.path, self.container, self.video, self._fps = path, container, video, fps
        self._hardware, self._grader = hardware, grader
        self.kind, self.codec = kind_of(container), video.codec_context.codec.canonical_name
        self.notes: list[str] = []  # complete once the last frame is read
        self.cargo: Cargo = follows.cargo if follows else Cargo()
        self.packets = self.cargo.packets
        self.extras = _extras_of(path, self.kind)
        self.pixel_aspect = Fraction(video.sample_aspect_ratio or 1)
        self.rate = self._stored_rate = self._read_rate()
        self.time_base = self._stored_time_base = Fraction(video.time_base or Fraction(1, 90000))

        origin = origin_of(container)
        self.skipped = self._on_a_frame(origin + Fraction(str(start))) - origin if start else Fraction(0)
        self.shift = self._shift_after(follows) if follows else origin + self.skipped  # taken off the file's times
        self.until = None if end is None else Fraction(str(end)) - self.skipped
        self.cargo.marks += read_marks(container, self.extras.hilights, self.shift, self.until)
        self._timeline = Timeline(video, self.shift, 1 / self.rate)
        self._damage = Damage(path, container, video, self.rate)
        self._streams, self._past_end = (follows or self).container.streams, False
        self.stored_tags: dict[str, str] = {}  # found inside the frames

        video.codec_context.thread_type = "SLICE" if hardware else "AUTO"  # a device has few surfaces to lend
        if self.skipped and not is_stream(path):
            self._seek(self.shift - _TRACK_LEAD)
        self._damage.expects_every_frame &= not self.skipped and self.until is None
        self._frames = self._within_span(self._progressive(follows))
        if (first := next(self._frames, None)) is None:
            span = " between --start and --end" if start or end else " that can be decoded"
            raise MediaError(f"{path} has no frames{span}" + (f"; {PIPE_ADVICE}" if is_stream(path) else ""))
        self.size, self._first_pixel_aspect = (first.width, first.height), _coded_pixel_aspect(video)
        self.siting = chroma_siting(first)
        self.side_data = dict(sei.side_data_of(first))
        matrix = self.side_data.get("DISPLAYMATRIX")
        self.display_matrix: list[int] | None = np.frombuffer(matrix, np.int32).tolist() if matrix else None
        self.orientation = Orientation.from_display_matrix(self.display_matrix or (1, 0, 0, 0, 1))
        self.first = to_planar(first)
        self.first_delivered = self._graded(self.first)  # now, since the rest are graded on another thread
        self.tags = self.stored_tags | self.extras.tags | source_tags(container)
        self.comment = next((text for key, text in self.tags.items() if key.lower() == "comment"), "")

    @property
    def fields_a_frame(self) -> int:
        """2 where each stored frame is interlaced, and comes out as two."""
        return round(self.rate / self._stored_rate)

    @property
    def expected_frames(self) -> int | None:
        if self.video.frames and not self.skipped and self.until is None:
            return self.video.frames * self.fields_a_frame
        if not self.container.duration:
            return None
        left = Fraction(self.container.duration, av.time_base) - self.skipped
        rate = (self.video.average_rate or self._stored_rate) * self.fields_a_frame
        return max(1, round(min(left, self.until or left) * rate))

    @property
    def duration(self) -> float:
        """Of the whole file's video, in seconds."""
        return float(
            self.video.duration * self._stored_time_base
            if self.video.duration
            else (self.container.duration or 0) / av.time_base
        )

    def frames(self, joined: Sequence[Path] = ()) -> Generator[av.VideoFrame]:
        """The clip's, then those of any later files, whose times and packets carry on from its own."""
        yield from self._delivered(self)
        for path in joined:
            with open_video(path, self._hardware) as (container, video):
                if layout_of(container) != layout_of(self.container):
                    raise MediaError(f"{path} cannot be joined to {self.path}: their sizes or tracks differ")
                video.codec_context.thread_count = self.video.codec_context.thread_count
                later = Clip(path, container, video, fps=self._fps, follows=self, hardware=self._hardware)
                if later.orientation != self.orientation:
                    raise MediaError(f"{path} cannot be joined to {self.path}: they are not the same way up")
                yield from self._delivered(later)
                self.extras.held |= later.extras.held
                self.notes += [f"Joined {path.name}", *(note for note in later.notes if note not in self.notes)]

    def close(self) -> None:
        """Or the decoder and all its frames would wait for the garbage collector."""
        self._frames.close()

    def _delivered(self, clip: "Clip") -> Iterator[av.VideoFrame]:
        shapes = {(*self.size, Fraction(1))}
        for frame in chain([clip.first], clip._frames):
            widening = _coded_pixel_aspect(clip.video) / self._first_pixel_aspect
            if (shape := (frame.width, frame.height, widening)) not in shapes:
                shapes.add(shape)
                change = "The picture changes to {}x{} at {:.1f} s, and is fitted into {}x{} with its shape kept"
                self.notes.append(change.format(round(frame.width * widening), frame.height, frame.time, *self.size))
            self.cargo.frames += 1
            self.cargo.last_duration = frame.duration * self.time_base
            self.cargo.ends[self.video.index] = ((frame.pts or 0) + frame.duration) * self.time_base
            yield self.first_delivered if frame is self.first else self._graded(fitted(frame, self.first, widening))
        clip.notes += clip._damage.notes()
        if breaks := clip._timeline.breaks:
            times = ", ".join(f"{float(time):.1f}" for time in breaks[:5]) + (" and on" if breaks[5:] else "")
            clip.notes.append(f"The source's clock breaks at {times} s; the pieces follow on in the output")

    def _graded(self, frame: av.VideoFrame) -> av.VideoFrame:
        return self._grader.video(frame, self.siting) if self._grader else frame

    def _read_rate(self) -> Fraction:
        rate = Fraction(self.video.guessed_rate or self.video.average_rate or 30)
        if self.kind not in BARE_STREAMS:
            return rate
        if self._fps:
            ntsc = Fraction(round(self._fps * 1.001) * 1000, 1001)
            return ntsc if abs(ntsc / self._fps - 1) < 2e-4 else Fraction(self._fps).limit_denominator(1001)
        if not self.video.codec_context.framerate:
            self.notes.append(f"The stream states no frame rate, so {float(rate):g} is a guess; --fps sets it")
        return rate

    def _on_a_frame(self, time: Fraction) -> Fraction:
        """The next time at which a frame is due, so that a trimmed clip does not open on a blank."""
        first = start_of(self.video)
        return time if time <= first else first + ceil((time - first) * self.rate - Fraction(1, 100)) / self.rate

    def _shift_after(self, earlier: "Clip") -> Fraction:
        ends = self.cargo.ends
        sounds = (ends[sound.index] - start_of(sound) for sound in self.container.streams.audio if sound.index in ends)
        self.cargo.seams.append(ends[earlier.video.index])
        return -seam_offset(ends[earlier.video.index] - start_of(self.video), sounds, 1 / self.rate)

    def _seek(self, seconds: Fraction) -> None:
        """Containers without an index may land after the keyframe that is needed, so they are read from the start."""
        if self.kind in ("mov", "matroska") and seconds > 0:
            self.container.seek(int(seconds / self._stored_time_base), stream=self.video)

    def _demuxed(self) -> Iterator[Packet]:
        size, readable = self.container.size or 0, True
        try:
            for packet in self.container.demux():
                if not packet.size:
                    continue
                if not self._past_end:
                    self._damage.note_packet(packet)
                yield packet
        except (av.InvalidDataError, av.EOFError):
            readable = False
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise MediaError(f"cannot read {self.path}: {error.strerror}") from error
        if not is_stream(self.path) and (self.container.size or 0) < size:
            raise MediaError(f"{self.path} shrank while it was being read")
        if not self._past_end:
            self._damage.note_end(readable)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        breaks = 0
        for packet in self._timeline.retimed(self._demuxed()):
            self.cargo.seams += self._timeline.breaks[breaks:]
            breaks = len(self._timeline.breaks)
            if packet.stream.index != self.video.index:
                self._carry(packet)
            elif not self._past_end:
                yield from self._decode(packet)
            elif (span := span_of(packet)) is None or span[0] > (self.until or 0) + _TRACK_LEAD:
                break
        yield from self._decode(None)

    def _decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        try:
            frames = self.video.codec_context.decode(packet)
        except av.FFmpegError as error:
            if self._hardware:  # only the software can tell a damaged file from a failing device
                raise HardwareError("decoder", error.strerror) from error
            if isinstance(error, MemoryError):
                raise
            self._damage.note_broken(1)
            return []
        if (broken := sum(frame.is_corrupt for frame in frames)) and self._hardware:
            raise HardwareError("decoder", "a frame is damaged")
        self._damage.note_broken(broken)
        return frames

    def _carry(self, packet: Packet) -> None:
        if not (span := span_of(packet)) or (self.until is not None and span[0] >= self.until):
            return
        begins, ends = span
        is_sound = packet.stream.type == "audio"
        cut_by_edit = packet.is_discard and begins >= 0
        if cut_by_edit or ends < (-_PRE_ROLL if is_sound else 0):
            return
        index = packet.stream.index
        if ends > 0:
            self.cargo.ends[index] = max(self.cargo.ends.get(index, ends), min(ends, self.until or ends))
        packet.stream = self._streams[index]
        self.packets.append(packet)

    def _progressive(self, follows: "Clip | None") -> Iterator[av.VideoFrame]:
        frames = self._decoded()
        if (first := next(frames, None)) is None:
            return
        if first.interlaced_frame:
            self.rate, self.time_base = 2 * self.rate, self.time_base / 2
        self.time_base = follows.time_base if follows else self.time_base
        timed = self._timed(chain([first], frames))
        del first
        yield from deinterlaced(timed, self.time_base)

    def _timed(self, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Only a missing or backward timestamp is replaced."""
        scale, period = self._stored_time_base / self.time_base, 1 / self._stored_rate / self.time_base
        begins = (start_of(self.video) - self.shift) / self.time_base
        previous, interlaced = None, False
        for count, frame in enumerate(frames):
            stored = frame.dts if self.kind == "avi" else frame.pts
            if self.kind in BARE_STREAMS:
                pts, frame.duration = round(begins + count * period), 0
            elif stored is None:
                pts = round(begins if previous is None else previous + period)
            else:
                pts = round(stored * scale)
            if previous is None:
                self._damage.note_late_start((pts - begins) * self.time_base)
            frame.pts = previous = pts if previous is None else max(pts, previous + 1)
            frame.time_base, frame.duration = self.time_base, max(1, round(frame.duration * scale or period))
            if frame.interlaced_frame and not interlaced:
                interlaced, self._damage.expects_every_frame = True, False
                self.notes.append("The source is interlaced; each field becomes a frame, so all its motion is kept")
            is_wanted = not self._past_end and (frame.pts > 0 or not self.skipped)
            self._damage.note_frame(frame.time, frame.pts - pts > 2 * period, is_wanted)
            yield frame

    def _within_span(self, frames: Iterator[av.VideoFrame]) -> Generator[av.VideoFrame]:
        for frame in frames:
            time, side_data = (frame.pts or 0) * self.time_base, sei.side_data_of(frame)
            self.stored_tags = sei.tags_in(side_data) | self.stored_tags
            self._past_end = self.until is not None and time >= self.until
            if self._past_end or (self.skipped and time < 0):
                continue
            self.cargo.side_data.update(kind for kind, _ in side_data)
            if messages := list(sei.messages_in(side_data)):
                self.cargo.messages[frame.pts] = messages
            yield frame


def _coded_pixel_aspect(video: av.VideoStream) -> Fraction:
    """Of the frame last decoded; a broadcast may change it."""
    return Fraction(video.codec_context.sample_aspect_ratio or 1)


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
    """With no number of `threads`, decoding takes every core."""
    with open_video(path, hardware) as (container, video):
        video.codec_context.thread_count = threads
        with closing(Clip(path, container, video, start, end, fps, hardware=hardware, grader=grader)) as clip:
            yield clip
