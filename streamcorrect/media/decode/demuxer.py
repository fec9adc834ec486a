"""Reading one file's packets, trimmed and moved onto the output's clock. Nothing is decoded here."""

from collections.abc import Iterator
from fractions import Fraction
from math import ceil
from pathlib import Path

import av
from av.container import InputContainer
from av.container.streams import StreamContainer

from streamcorrect.errors import MediaError
from streamcorrect.media.decode.damage import Damage
from streamcorrect.media.decode.opening import BARE_STREAMS, damaged_or_out_of_memory, is_stream, kind_of
from streamcorrect.media.decode.passthrough import Passthrough
from streamcorrect.media.decode.timeline import Packet, Timeline, origin_of, seam_offset, span_of, start_of
from streamcorrect.media.rationals import fraction_of

_TRACK_LEAD = 2  # seconds by which other tracks may be stored before or after their video
_PRE_ROLL = Fraction(1, 20)  # seconds of sound before 0, which its decoder needs to settle


class Demuxer:
    """Yields the video's packets, and queues those of the other tracks in `passthrough`.

    A file that `follows` another shares its passthrough data, and its times carry on where the other's ended."""

    def __init__(
        self,
        path: Path,
        container: InputContainer,
        video: av.VideoStream,
        start: float | None = None,
        end: float | None = None,
        fps: float | None = None,
        follows: "Demuxer | None" = None,
    ) -> None:
        self.path, self.container, self.video, self.kind = path, container, video, kind_of(container)
        self.passthrough: Passthrough = follows.passthrough if follows else Passthrough()
        self._streams: StreamContainer = (follows or self).container.streams
        self.time_base = fraction_of(video.time_base or Fraction(1, 90000))
        is_bare = self.kind in BARE_STREAMS
        self.rate = exact_rate(fps) if fps and is_bare else fraction_of(video.guessed_rate or video.average_rate or 30)
        self.rate_is_a_guess = is_bare and not fps and not video.codec_context.framerate

        origin = origin_of(container)
        self.skipped = self._next_frame_time(origin + Fraction(str(start))) - origin if start else Fraction(0)
        self.shift = self._shift_after(follows) if follows else origin + self.skipped  # taken off the file's times
        self.start_in_file = self.shift - origin  # the output's 0, on the clock of this file read whole and alone
        self.until = None if end is None else Fraction(str(end)) - self.skipped
        self.is_past_end = False  # the decoder sets this, since only it sees the frames in time order
        self.timeline = Timeline(video, self.shift, 1 / self.rate)
        self.damage = Damage(path, container, video, self.rate)
        self.damage.expects_every_frame &= not self.skipped and self.until is None
        if self.skipped and not is_stream(path):
            self._seek(self.shift - _TRACK_LEAD)

    def video_packets(self) -> Iterator[Packet]:
        breaks = 0
        claims_alpha = "alpha_mode" in map(str.lower, self.video.metadata)  # as browsers do for opaque recordings too
        for packet in self.timeline.retimed(self._stored_packets()):
            self.passthrough.seams += self.timeline.breaks[breaks:]
            breaks = len(self.timeline.breaks)
            if packet.stream_index != self.video.index:
                self._queue(packet)
            elif not self.is_past_end:
                self.passthrough.has_separate_alpha |= claims_alpha and packet.has_sidedata("matroska_block_additional")
                yield packet
            elif (span := span_of(packet)) is None or span[0] > (self.until or 0) + _TRACK_LEAD:
                break

    def shows(self, packet: Packet) -> bool:
        """Whether one of the `video_packets` is a frame of the trimmed clip."""
        time = (packet.pts or 0) * self.time_base
        return not (packet.is_discard or (self.skipped and time < 0) or (self.until is not None and time >= self.until))

    def _next_frame_time(self, time: Fraction) -> Fraction:
        """Round up to a frame's time, so that a trimmed clip does not open on a blank."""
        first = start_of(self.video)
        return time if time <= first else first + ceil((time - first) * self.rate - Fraction(1, 100)) / self.rate

    def _shift_after(self, earlier: "Demuxer") -> Fraction:
        ends = self.passthrough.ends
        sounds = (ends[sound.index] - start_of(sound) for sound in self.container.streams.audio if sound.index in ends)
        self.passthrough.seams.append(ends[earlier.video.index])
        return -seam_offset(ends[earlier.video.index] - start_of(self.video), sounds, 1 / self.rate)

    def _seek(self, seconds: Fraction) -> None:
        """Containers without an index may land after the keyframe that is needed, so they are read from the start."""
        if self.kind in ("mov", "matroska") and seconds > 0:
            self.container.seek(int(seconds / self.time_base), stream=self.video)

    def _stored_packets(self) -> Iterator[Packet]:
        size, readable = self.container.size or 0, True
        try:
            for packet in self.container.demux():
                if not packet.size:
                    continue
                if not self.is_past_end:
                    self.damage.note_packet(packet)
                yield packet
        except (av.InvalidDataError, av.EOFError):
            readable = False
        except MemoryError as error:
            raise damaged_or_out_of_memory(self.path, error) from error
        except av.FFmpegError as error:
            raise MediaError(f"cannot read {self.path}: {error.strerror}") from error
        if not is_stream(self.path) and (self.container.size or 0) < size:
            raise MediaError(f"{self.path} shrank while it was being read")
        if not self.is_past_end:
            self.damage.note_end(readable)

    def _queue(self, packet: Packet) -> None:
        if not (span := span_of(packet)) or (self.until is not None and span[0] >= self.until):
            return
        begins, ends = span
        index, track_ends = packet.stream_index, self.passthrough.ends
        is_sound = self.container.streams[index].type == "audio"
        cut_by_edit = packet.is_discard and begins >= 0
        if cut_by_edit or ends < (-_PRE_ROLL if is_sound else 0):
            return
        if ends > 0:
            track_ends[index] = max(track_ends.get(index, ends), min(ends, self.until or ends))
        packet.stream = self._streams[index]
        self.passthrough.packets.append(packet)


def exact_rate(fps: float) -> Fraction:
    """29.97 means 30000/1001."""
    ntsc = Fraction(round(fps * 1.001) * 1000, 1001)
    return ntsc if abs(ntsc / fps - 1) < 2e-4 else Fraction(fps).limit_denominator(1001)
