"""Decoding a clip: its frames with their times, and the packets of the tracks that travel with it."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import av.filter
import numpy as np
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Stream

from streamcorrect.errors import MediaError
from streamcorrect.media.chroma import chroma_siting
from streamcorrect.media.opening import PIPE_ADVICE, is_stream, open_video
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import to_planar

# Damage is skipped until it passes both this count and this share of the packets.
_DAMAGE_COUNT, _DAMAGE_SHARE = 30, 0.1
_TRACK_LEAD = 2  # seconds by which other tracks may be stored before or after their video


class Clip:
    """An open video, from `start` to `end` seconds. Frames come in one planar YUV format and size, in time order."""

    def __init__(
        self,
        path: Path,
        container: InputContainer,
        video: av.VideoStream,
        start: float | None,
        end: float | None,
        continues: "tuple[Clip, Fraction] | None" = None,
    ) -> None:
        self.path, self.container, self.video = path, container, video
        self.time_base = Fraction(video.time_base or Fraction(1, 90000))
        self.rate = Fraction(video.guessed_rate or video.average_rate or 30)
        self.pixel_aspect = Fraction(video.sample_aspect_ratio or 1)
        origin = Fraction(container.start_time or 0, av.time_base)
        self.shift = origin + Fraction(str(start)) if start else Fraction(0)  # taken off every timestamp
        self._from = self.shift if start else None
        self._until = None if end is None else origin + Fraction(str(end))
        self._damaged = 0
        self.notes: list[str] = []  # complete once the last frame is read
        self.codec = video.codec_context.codec.canonical_name
        self.comment = next((text for key, text in container.metadata.items() if key.lower() == "comment"), "")
        self.packets: deque[av.Packet[Stream]] = deque()  # of other tracks, as they are read
        self._bytes, self._streams, self._past_end = container.size, container.streams, False
        if continues:
            self.packets, self._streams = continues[0].packets, continues[0].container.streams
            self.shift = (video.start_time or 0) * self.time_base - continues[1]

        video.codec_context.thread_type = "AUTO"
        if self._from is not None and not is_stream(path):
            self._seek(self._from - _TRACK_LEAD)
        self._frames = self._timed(self._deinterlaced(self._decoded()))
        if (first := next(self._frames, None)) is None:
            span = " between --start and --end" if start or end else " that can be decoded"
            raise MediaError(f"{path} has no frames{span}" + (f"; {PIPE_ADVICE}" if is_stream(path) else ""))
        self.size = (first.width, first.height)
        self.siting = chroma_siting(first)
        self.side_data = {kind.name: bytes(data) for kind, data in first.side_data.items()}  # type: ignore[attr-defined]
        matrix = self.side_data.get("DISPLAYMATRIX")
        self.display_matrix: list[int] | None = np.frombuffer(matrix, np.int32).tolist() if matrix else None
        self.orientation = Orientation.from_display_matrix(self.display_matrix or (1, 0, 0, 0, 1))
        self.first = to_planar(first)

    @property
    def expected_frames(self) -> int | None:
        if self.video.frames and self._from is None and self._until is None:
            return self.video.frames
        if not self.container.duration:
            return None
        ends = Fraction((self.container.start_time or 0) + self.container.duration, av.time_base)
        begins = self._from or Fraction(self.container.start_time or 0, av.time_base)
        return max(1, round((min(ends, self._until or ends) - begins) * (self.video.average_rate or self.rate)))

    @property
    def duration(self) -> float:
        """Of the whole file's video, in seconds."""
        return float(
            self.video.duration * self.time_base
            if self.video.duration
            else (self.container.duration or 0) / av.time_base
        )

    def frames(self, joined: Sequence[Path] = ()) -> Generator[av.VideoFrame]:
        """The clip's, then those of any later chapters, whose times and packets carry on from its own."""
        last = self.first
        yield last
        for frame in self._frames:
            yield (last := self._conformed(frame))
        if self._damaged:
            self.notes.append(f"Skipped or patched {self._damaged} damaged frames")
        for path in joined:
            with open_video(path) as (container, video):
                if _layout(container) != _layout(self.container):
                    raise MediaError(f"{path} cannot be joined to {self.path}: their sizes or tracks differ")
                ends = ((last.pts or 0) + last.duration) * self.time_base
                chapter = Clip(path, container, video, None, None, continues=(self, ends))
                for frame in chapter.frames():
                    yield (last := self._conformed(frame))
                self.notes += [f"Joined {path.name}", *chapter.notes]

    def _conformed(self, frame: av.VideoFrame) -> av.VideoFrame:
        planar = to_planar(frame)
        if (planar.width, planar.height) == self.size and planar.format.name == self.first.format.name:
            return planar
        return planar.reformat(*self.size, self.first.format.name, dst_color_range=self.first.color_range)

    def _seek(self, seconds: Fraction) -> None:
        """Containers without an index may land after the keyframe that is needed, so they are read from the start."""
        indexed = self.container.format.name.startswith(("mov", "matroska"))
        if indexed and seconds > 0:
            self.container.seek(int(seconds / self.time_base), stream=self.video)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        count = 0
        for packet in self._demuxed():
            if packet is not None and packet.stream.index != self.video.index:
                self._carry(packet)
                continue
            dts = None if packet is None else packet.dts
            if self._until is not None and dts is not None and dts * self.time_base > self._until + _TRACK_LEAD:
                yield from self._decode(None, count)
                return
            count += packet is not None
            if not self._past_end:
                yield from self._decode(packet, count)
        if not is_stream(self.path) and (self.container.size or 0) < (self._bytes or 0):
            raise MediaError(f"{self.path} shrank while it was being read")
        indexed = len(self.video.index_entries) if self.container.format.name.startswith("mov") else 0
        if self._from is None and count < min(self.video.frames, indexed):
            self.notes.append(f"The file is cut short: it holds {count} of its {self.video.frames} frames")

    def _demuxed(self) -> Iterator["av.Packet[Stream] | None"]:
        try:
            yield from (packet for packet in self.container.demux() if packet.size)
        except (av.InvalidDataError, av.EOFError):
            self.notes.append("The end of the file is damaged, so the output ends early")
        except av.FFmpegError as error:
            raise MediaError(f"cannot read {self.path}: {error.strerror}") from error
        yield None

    def _decode(self, packet: "av.Packet[Stream] | None", count: int) -> list[av.VideoFrame]:
        frames = []
        try:
            frames = self.video.codec_context.decode(packet)
            self._damaged += sum(frame.is_corrupt for frame in frames)
        except av.FFmpegError:
            self._damaged += 1
        if self._damaged > max(_DAMAGE_COUNT, _DAMAGE_SHARE * max(count, self.video.frames)):
            raise MediaError(f"{self.path} is too damaged: {self._damaged} of its first {count} frames are broken")
        return frames

    def _carry(self, packet: "av.Packet[Stream]") -> None:
        time = packet.dts if packet.pts is None else packet.pts
        if time is None or not packet.time_base:
            return
        begins, ends = time * packet.time_base, (time + (packet.duration or 0)) * packet.time_base
        if (self._from is None or ends > self._from) and (self._until is None or begins < self._until):
            shift = round(self.shift / packet.time_base)
            packet.pts, packet.dts = time - shift, (time if packet.dts is None else packet.dts) - shift
            packet.stream = self._streams[packet.stream.index]
            self.packets.append(packet)

    def _deinterlaced(self, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Warping would shuffle the two fields of an interlaced frame together."""
        first = next(frames, None)
        if first is None or not first.interlaced_frame:
            yield from chain([first] if first else [], frames)
            return
        self.notes.append("The source is interlaced; the output is progressive, at the same frame rate")
        graph = av.filter.Graph()
        source = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=self.time_base)
        steps = graph.add("bwdif", "mode=send_frame"), graph.add("settb", str(self.time_base))
        graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
        for frame in chain([first], frames, [None]):
            graph.vpush(frame)
            try:
                while True:
                    yield graph.vpull()
            except (av.BlockingIOError, av.EOFError):
                pass

    def _timed(self, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Frames within the span. Only a missing or backward timestamp is replaced."""
        usual, shift = max(1, round(1 / self.rate / self.time_base)), round(self.shift / self.time_base)
        previous = None
        for frame in frames:
            pts = frame.dts if self.container.format.name == "avi" else frame.pts
            if pts is None:
                pts = 0 if previous is None else previous + usual
            elif previous is not None:
                pts = max(pts, previous + 1)
            previous, time = pts, pts * self.time_base
            self._past_end = self._until is not None and time >= self._until
            if (self._from is None or time >= self._from) and (self._until is None or time < self._until):
                frame.pts, frame.time_base, frame.duration = pts - shift, self.time_base, frame.duration or usual
                yield frame


def _layout(container: InputContainer) -> list[tuple[object, ...]]:
    facts = ("name", "width", "height", "sample_rate", "channels")
    return [(s.type, s.time_base, *(getattr(s.codec_context, fact, None) for fact in facts)) for s in container.streams]


@contextmanager
def open_clip(
    path: Path, start: float | None = None, end: float | None = None, hardware: HWAccel | None = None
) -> Iterator[Clip]:
    with open_video(path, hardware) as (container, video):
        yield Clip(path, container, video, start, end)
