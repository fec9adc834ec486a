"""Sound from a device on this machine, timed by the source's clock."""

import logging
import threading
from collections.abc import Callable

import av
from av.container import InputContainer

from streamcorrect.errors import MediaError
from streamcorrect.live.addresses import back_off
from streamcorrect.live.clock import ArrivalClock
from streamcorrect.live.inputs import Input, packets_of, reason_for

log = logging.getLogger(__name__)

_PIECE = 0.02  # seconds; ALSA gives a few samples at a time


class Microphone:
    """`run` calls `hear` with each piece of sound and its time."""

    def __init__(
        self,
        given: Input,
        stop: threading.Event,
        hear: Callable[[av.AudioFrame, float], None],
        now: Callable[[], float],
    ) -> None:
        self._input, self._stop, self._hear, self._now = given, stop, hear, now
        self._pieces = 0

    def run(self) -> None:
        """Read until told to stop. A microphone that never opens ends the run, and a lost one is opened again."""
        pauses = back_off()
        while not self._stop.is_set():
            before, reason = self._pieces, "it ended"
            try:
                with self._input.connect() as container:
                    self._listen(container)
            except (av.FFmpegError, MediaError) as error:
                reason = reason_for(error)
            if self._stop.is_set():
                return
            if not self._pieces:
                raise MediaError(f"cannot read {self._input.name}: {reason}")
            if self._pieces > before:
                log.warning("No sound from %s: %s; trying again", self._input.name, reason)
                pauses = back_off()
            self._stop.wait(next(pauses))

    def _listen(self, container: InputContainer) -> None:
        clock, waiting = ArrivalClock(), av.AudioFifo()
        for packet in packets_of(container, [container.streams.audio[0]]):
            if self._stop.is_set():
                return
            for sound in packet.decode():
                assert isinstance(sound, av.AudioFrame)
                ends = (sound.time or 0) + sound.samples / sound.sample_rate
                ends += clock.offset(ends, self._now())
                sound.pts = None  # or the queue would insist that none is missing
                waiting.write(sound)
                if waiting.samples >= _PIECE * sound.sample_rate and (piece := waiting.read()):
                    self._pieces += 1
                    self._hear(piece, ends - piece.samples / piece.sample_rate)
