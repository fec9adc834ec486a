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

from streamcorrect.errors import MediaError
from streamcorrect.live.addresses import back_off
from streamcorrect.live.inputs import OPEN_TIMEOUT, Input
from streamcorrect.live.latest import Latest
from streamcorrect.media.upright import Uprighter

log = logging.getLogger(__name__)

_BLOCKED = 0.005  # seconds; a read that took this long had to wait, so nothing is queued behind it
_MOST_BACKLOG = 1.0  # seconds behind the source, after which decoding skips to the next keyframe
_JUMP = 2.0


@dataclass(frozen=True)
class Arrival:
    frame: av.VideoFrame  # planar, upright, with square pixels
    time: float  # on the session's clock
    decoded_at: float  # by time.monotonic()


class Source:
    """`run` fills `frames`, and calls `hear` with each piece of sound and its time."""

    def __init__(
        self, given: Input, stop: threading.Event, hear: Callable[[av.AudioFrame, float], None], loop: bool
    ) -> None:
        self.input, self._stop, self._hear, self._loop = given, stop, hear, loop
        self.frames: Latest[Arrival] = Latest()
        self.status, self.has_audio, self.rate, self.skipped = "connecting", False, Fraction(30), 0
        self._began = time.monotonic()

    def now(self) -> float:
        return time.monotonic() - self._began

    def run(self) -> None:
        """Until told to stop, or a file or pipe ends."""
        pauses = back_off()
        while not self._stop.is_set():
            before, reason, tried_at = self.frames.number, "it ended", self.now()
            try:
                with self.input.open() as (container, video):
                    self._play(container, video)
            except (av.FFmpegError, MediaError) as error:
                # FFmpeg's own text for an error holds the whole address.
                reason = str(error) if isinstance(error, MediaError) else str(error.strerror).lower()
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

    def _play(self, container: InputContainer, video: av.VideoStream) -> None:
        audio = next((stream for stream in container.streams.audio if stream.codec_context is not None), None)
        self.has_audio = audio is not None
        self.rate = min(Fraction(video.guessed_rate or video.average_rate or 30), Fraction(240))
        video.codec_context.thread_type = (
            "AUTO" if self.input.kind == "file" else "SLICE"
        )  # frame threads would each hold one back
        upright, offset, behind = Uprighter(Fraction(video.sample_aspect_ratio or 1)), None, False
        for packet, waited in _timed(container.demux(*filter(None, [video, audio]))):
            if self._stop.is_set():
                return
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
                    offset = self.now() - stamp if offset is None else offset
                    frame = upright(frame)
                    if self.input.is_paced:
                        self._stop.wait(min(max(stamp + offset - self.now(), 0), _JUMP))
                    self.frames.put(Arrival(frame, stamp + offset, time.monotonic()))
                    self.status = "live"
                elif isinstance(frame, av.AudioFrame) and offset is not None and frame.time is not None:
                    self._hear(frame, frame.time + offset)


def _timed(packets: Iterator["av.Packet[av.stream.Stream]"]) -> Iterator[tuple["av.Packet[av.stream.Stream]", bool]]:
    """Each packet, and whether the source has just kept us waiting."""
    asked, waited_at = time.monotonic(), -inf
    for packet in packets:
        if (now := time.monotonic()) - asked > _BLOCKED:
            waited_at = now
        yield packet, now - waited_at < _BLOCKED
        asked = time.monotonic()


def _decoded(packet: "av.Packet[av.stream.Stream]") -> list[object]:
    try:
        return list(packet.decode())
    except av.FFmpegError:
        return []  # joining a stream between keyframes, or losing a packet, is ordinary
