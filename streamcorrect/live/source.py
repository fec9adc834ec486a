"""Reading a live source: at its own pace, on one unbroken clock, reconnecting when it is lost."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import inf

import av
from av.container import InputContainer
from av.stream import Discard, Stream

from streamcorrect.errors import MediaError
from streamcorrect.live.addresses import back_off
from streamcorrect.live.clock import ArrivalClock
from streamcorrect.live.inputs import OPEN_TIMEOUT, Input, packets_of, reason_for
from streamcorrect.live.latest import Latest
from streamcorrect.media.decode.opening import kind_of
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.encode.upright import Uprighter
from streamcorrect.media.rationals import fraction_of

log = logging.getLogger(__name__)

_BLOCKED = 0.005  # seconds; a read that took this long had to wait, so nothing is queued behind it
_MOST_BACKLOG = 1.0  # seconds behind the source, after which decoding skips to the next keyframe
_JUMP = 2.0
_UNTIMED = ("mpjpeg", "mjpeg")  # FFmpeg makes up 25 frames a second for these


@dataclass(frozen=True)
class Arrival:
    frame: av.VideoFrame  # planar, upright, with square pixels
    time: float  # on the session's clock
    decoded_at: float  # by time.monotonic()


class Source:
    """`run` fills `frames`, and calls `hear` with each piece of sound and its time.

    With no `hear` the sound comes from a microphone, so the pictures are kept to the time at which they arrive."""

    def __init__(
        self, given: Input, stop: threading.Event, hear: Callable[[av.AudioFrame, float], None] | None, loop: bool
    ) -> None:
        self.input, self._stop, self._hear, self._loop = given, stop, hear, loop
        self.frames: Latest[Arrival] = Latest()
        self.status, self.has_audio, self.rate, self.skipped = "connecting", False, Fraction(30), 0
        self._began = time.monotonic()

    def now(self) -> float:
        return time.monotonic() - self._began

    def run(self) -> None:
        """Read until told to stop, or until a file, a pipe or a recording on the web ends."""
        pauses, was_live = back_off(), False
        while not self._stop.is_set():
            before, reason, tried_at = self.frames.number, "it ended", self.now()
            try:
                with self.input.open() as (container, video):
                    is_recording = self.input.is_web and bool(container.duration)
                    if is_recording and was_live:  # a playlist that has been closed; it would begin again
                        return
                    was_live = not is_recording
                    self._play(container, video, self.input.is_paced or is_recording or kind_of(container) == "hls")
                if is_recording and self.frames.number > before and not self._loop:
                    return
            except (av.FFmpegError, MediaError) as error:
                reason = reason_for(error)
                silent = self.frames.number == before and self.now() - tried_at >= OPEN_TIMEOUT
                reason = "it timed out" if silent or isinstance(error, av.ExitError) else reason
                if self.input.is_paced or (self.input.kind == "camera" and not self.frames.number):
                    raise MediaError(
                        reason if isinstance(error, MediaError) else f"cannot read {self.input.name}: {reason}"
                    ) from None
            if self.input.is_paced:
                if self.frames.number == before and not self._stop.is_set():
                    raise MediaError(f"{self.input.name} has no frames that can be decoded")
                if self._loop and self.input.kind == "file":
                    continue
                return
            pauses = back_off() if self.frames.number > before else pauses
            if self.status != (status := f"reconnecting: {reason}") and not self._stop.is_set():
                log.warning("No picture from %s: %s; trying again", self.input.name, reason)
            self.status = status
            self._stop.wait(next(pauses))

    def _play(self, container: InputContainer, video: av.VideoStream, is_paced: bool) -> None:
        streams = _only(container, video, with_sound=self._hear is not None)
        self.has_audio = len(streams) > 1
        by_arrival, clock = self.input.is_web and kind_of(container) in _UNTIMED, ArrivalClock()
        self.rate = min(fraction_of(video.guessed_rate or video.average_rate or 30), Fraction(240))
        video.codec_context.thread_type = (
            "AUTO" if self.input.kind == "file" else "SLICE"
        )  # frame threads would each hold one back
        upright, offset, behind = Uprighter(fraction_of(video.sample_aspect_ratio or 1)), None, False
        for packet, waited in _timed(packets_of(container, streams)):
            if self._stop.is_set():
                return
            if by_arrival:
                packet.pts = packet.dts = None
            if packet.stream is video and packet.dts is not None and offset is not None:
                lag = self.now() - offset - float(packet.dts * (packet.time_base or 0))
                if lag < -_JUMP or (lag > _MOST_BACKLOG and (waited or (behind and packet.is_keyframe))):
                    offset = None  # the source's clock jumped or paused
                behind = offset is not None and (lag > _MOST_BACKLOG or (behind and not packet.is_keyframe))
                if behind:
                    self.skipped += 1
                    continue
            for frame in _decoded(packet):
                if isinstance(frame, av.VideoFrame):
                    stamp = self.now() - (offset or 0) if frame.time is None else frame.time
                    if frame.time is None and self.frames.value and self.input.is_paced:  # a bare stream has no times
                        stamp = self.frames.value.time + float(1 / self.rate) - (offset or 0)
                    if offset is None:
                        offset, clock = self.now() - stamp, ArrivalClock()
                    if not self._hear and not is_paced:  # the first frames have waited while the source was opened
                        offset = clock.offset(stamp, self.now())
                    frame = upright(frame)
                    if is_paced:
                        self._stop.wait(min(max(stamp + offset - self.now(), 0), _JUMP))
                    self.frames.put(Arrival(frame, stamp + offset, time.monotonic()))
                    self.status = "live"
                elif isinstance(frame, av.AudioFrame) and self._hear and offset is not None and frame.time is not None:
                    self._hear(frame, frame.time + offset)


def _only(container: InputContainer, video: av.VideoStream, with_sound: bool) -> list[Stream]:
    """Choose the video and the first sound. Other streams, such as a playlist's other sizes, are not fetched."""
    sounds = [stream for stream in container.streams.audio if with_sound and stream.codec_context is not None]
    wanted: list[Stream] = [video, *sounds[:1]]
    for stream in container.streams:
        if stream not in wanted:
            stream.discard = Discard.all
    return wanted


def _timed(packets: Iterator[Packet]) -> Iterator[tuple[Packet, bool]]:
    """Yield each packet, and whether reading it had to wait for the source."""
    asked, waited_at = time.monotonic(), -inf
    for packet in packets:
        if (now := time.monotonic()) - asked > _BLOCKED:
            waited_at = now
        yield packet, now - waited_at < _BLOCKED
        asked = time.monotonic()


def _decoded(packet: Packet) -> list[object]:
    try:
        return list(packet.decode())
    except av.FFmpegError:
        return []  # joining a stream between keyframes, or losing a packet, is ordinary
