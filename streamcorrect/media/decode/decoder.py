"""Decoding one file's packets into progressive frames with rising times."""

from collections.abc import Generator, Iterator
from fractions import Fraction
from itertools import chain

import av
from av.codec.hwaccel import HWAccel

from streamcorrect.media.decode.demuxer import Demuxer
from streamcorrect.media.decode.filters import at_rate, deinterlaced
from streamcorrect.media.decode.opening import BARE_STREAMS, HardwareError
from streamcorrect.media.decode.timeline import Packet, start_of
from streamcorrect.media.metadata import sei


class Decoder:
    """`rate` and `time_base` are those of the frames, and are settled once the first has been decoded.

    Interlaced video gives a frame for each field, unless `interlaced_rate` asks for another rate. A file that is joined
    to an earlier one is given the earlier one's `time_base`."""

    def __init__(
        self, demuxer: Demuxer, hardware: HWAccel | None, interlaced_rate: Fraction | None, time_base: Fraction | None
    ) -> None:
        self._demuxer, self._damage, self._on_hardware = demuxer, demuxer.damage, bool(hardware)
        self._interlaced_rate, self._earlier_time_base = interlaced_rate, time_base
        self.rate, self.time_base = demuxer.rate, demuxer.time_base
        self.is_interlaced = False  # whether any frame so far has been
        self.stored_tags: dict[str, str] = {}  # found inside the frames
        demuxer.video.codec_context.thread_type = "SLICE" if hardware else "AUTO"  # a device has few surfaces

    def frames(self, packets: Iterator[Packet]) -> Generator[av.VideoFrame]:
        """Yield the frames that lie within the trim, and keep their captions for the writer."""
        demuxer, passthrough = self._demuxer, self._demuxer.passthrough
        for frame in self._progressive(packets):
            time, side_data = (frame.pts or 0) * self.time_base, sei.side_data_of(frame)
            self.stored_tags = sei.tags_in(side_data) | self.stored_tags
            demuxer.is_past_end = demuxer.until is not None and time >= demuxer.until
            if demuxer.is_past_end or (demuxer.skipped and time < 0):
                continue
            passthrough.side_data.update(kind for kind, _ in side_data)
            if messages := list(sei.messages_in(side_data)):
                passthrough.messages[frame.pts] = messages
            yield frame

    def notes(self) -> list[str]:
        if not self.is_interlaced:
            return []
        if self.rate == self._interlaced_rate:
            return [f"The source is interlaced, and becomes {float(self.rate):.5g} whole frames a second"]
        return ["The source is interlaced; each field becomes a frame, so all its motion is kept"]

    def _progressive(self, packets: Iterator[Packet]) -> Iterator[av.VideoFrame]:
        frames = (frame for packet in chain(packets, [None]) for frame in self._decode(packet))
        if (first := next(frames, None)) is None:
            return
        new_rate = self._interlaced_rate if first.interlaced_frame else None
        clock = self.time_base / 2 if first.interlaced_frame else self.time_base
        if new_rate:
            self.rate, self.time_base = new_rate, 1 / new_rate
        else:
            self.rate *= 2 if first.interlaced_frame else 1
            self.time_base = clock = self._earlier_time_base or clock
        progressive = deinterlaced(self._timed(chain([first], frames), clock), clock)
        del first  # or it would be held for the whole clip
        yield from at_rate(progressive, clock, new_rate) if new_rate else progressive

    def _decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        try:
            frames = self._demuxer.video.codec_context.decode(packet)
        except av.FFmpegError as error:
            if self._on_hardware:  # only the software can tell a damaged file from a failing device
                raise HardwareError("decoder", error.strerror) from error
            if isinstance(error, MemoryError):
                raise
            self._damage.note_broken(1)
            return []
        if (broken := sum(frame.is_corrupt for frame in frames)) and self._on_hardware:
            raise HardwareError("decoder", "a frame is damaged")
        self._damage.note_broken(broken)
        return frames

    def _timed(self, frames: Iterator[av.VideoFrame], time_base: Fraction) -> Iterator[av.VideoFrame]:
        """Put the frames' times into `time_base`. Only a missing or backward timestamp is replaced."""
        demuxer = self._demuxer
        scale, period = demuxer.time_base / time_base, 1 / demuxer.rate / time_base
        begins = (start_of(demuxer.video) - demuxer.shift) / time_base
        previous = None
        for count, frame in enumerate(frames):
            stored = frame.dts if demuxer.kind == "avi" else frame.pts
            if demuxer.kind in BARE_STREAMS:
                pts, frame.duration = round(begins + count * period), 0
            elif stored is None:
                pts = round(begins if previous is None else previous + period)
            else:
                pts = round(stored * scale)
            if previous is None:
                self._damage.note_late_start((pts - begins) * time_base)
            frame.pts = previous = pts if previous is None else max(pts, previous + 1)
            frame.time_base, frame.duration = time_base, max(1, round(frame.duration * scale or period))
            if frame.interlaced_frame:
                self.is_interlaced, self._damage.expects_every_frame = True, False
            is_wanted = not demuxer.is_past_end and (frame.pts > 0 or not demuxer.skipped)
            self._damage.note_frame(frame.time or 0, frame.pts - pts > 2 * period, is_wanted)
            yield frame
