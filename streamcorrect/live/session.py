"""A live run: source, warp, encoder and sinks, each on a thread, each taking only the newest frame."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import av

from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.jobs.outputs import check_outputs
from streamcorrect.lens.tags import make_mark
from streamcorrect.live.encoder import Coded, Encoder
from streamcorrect.live.inputs import Input
from streamcorrect.live.latest import Latest
from streamcorrect.live.meter import Meter
from streamcorrect.live.microphone import Microphone
from streamcorrect.live.sinks import PacketSink
from streamcorrect.live.source import Source
from streamcorrect.live.switcher import Switcher
from streamcorrect.media.encode.encoders import live_encoding
from streamcorrect.plan.layout import Layout
from streamcorrect.settings import Settings

VIRTUAL_CAMERA = "virtualcam"
_POLL = 0.1
_STALL = 0.5  # seconds without a frame, after which the last one is repeated
_SOUNDS = 500  # pieces waiting for the encoder
_GOODBYE = 4.0  # seconds that a reader or a sender gets to end; a read from a pipe cannot be interrupted


@dataclass(frozen=True)
class Result:
    before: av.VideoFrame
    after: av.VideoFrame
    layout: Layout
    time: float
    decoded_at: float | None  # None for a repeated frame


class Session:
    """Use it in a `with` block, and `wait` in it."""

    def __init__(
        self,
        given: Input,
        settings: Settings,
        targets: Sequence[str] = (),
        loop: bool = False,
        microphone: Input | None = None,
    ) -> None:
        self._stop, self._source_ended, self._warp_ended = threading.Event(), threading.Event(), threading.Event()
        self._sounds: deque[tuple[av.AudioFrame, float]] = deque(maxlen=_SOUNDS)
        self.source = Source(given, self._stop, None if microphone else self._hear, loop)
        self._has_microphone = microphone is not None
        self.switcher, self.meter = Switcher(self.source, settings, keeps_size=bool(targets)), Meter()
        self.results: Latest[Result] = Latest()
        self.sinks = [PacketSink(target) for target in targets if target != VIRTUAL_CAMERA]
        read = [Path(given.address)] if given.kind == "file" else []
        check_outputs(read, [sink.path for sink in self.sinks if sink.path], settings.overwrite)
        live_encoding(settings)  # so that a bad quality setting is refused before anything is recorded
        self._dropped, self._errors = 0, list[BaseException]()
        work: list[Callable[[], None]] = [self._warp, *(sink.run for sink in self.sinks if sink.path)]
        waiting: list[Callable[[], None]] = [self._read, *(sink.run for sink in self.sinks if not sink.path)]
        if self.sinks:
            work.append(self._encode)
        if microphone:
            if not self.sinks:
                raise SettingsError("--microphone needs --to with an address, a recording or -, which carry sound")
            waiting.append(Microphone(microphone, self._stop, self._hear, self.source.now).run)
        if VIRTUAL_CAMERA in targets:
            from streamcorrect.live.virtual_camera import show_as_camera

            frames = (result.after for result in self._newest())
            waiting.append(lambda: show_as_camera(frames, float(self.source.rate)))
        self._workers, self._waiters = list(map(self._thread, work)), list(map(self._thread, waiting))

    def __enter__(self) -> Self:
        for thread in (*self._waiters, *self._workers):
            thread.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._stop.set()
        for thread in self._workers:  # one that is still inside OpenCV when Python ends aborts the process
            thread.join()
        deadline = time.monotonic() + _GOODBYE
        for thread in self._waiters:
            thread.join(max(deadline - time.monotonic(), _POLL))
        self.switcher.close()
        if self._errors and not kind:
            raise self._errors[0]

    def wait(self, seconds: float | None = None) -> None:
        """Wait until the source ends, something fails, or the time is up."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while not self._warp_ended.wait(_POLL) and time.monotonic() < deadline:
            pass

    def check_delivered(self) -> None:
        """Raise an error if the run has ended without giving anything."""
        if not self.results.number:
            raise MediaError(f"no picture came from {self.source.input.name}{_last_reason(self.source.status)}")
        if idle := [sink.name + _last_reason(sink.status) for sink in self.sinks if not sink.has_sent]:
            raise MediaError(f"nothing was sent to {', or to '.join(idle)}")

    def state(self) -> dict[str, Any]:
        settings = self.switcher.settings
        return self.meter.readings() | {
            "dropped": self._dropped + self.source.skipped,
            "source": self.source.input.name,
            "status": self.source.status,
            "lens": str(self.switcher.lens or "waiting for a picture"),
            "settings": settings.model_dump(include={"lens", "strength", "people", "frame"}),
            "sinks": [{"name": sink.name, "status": sink.status} for sink in self.sinks],
        }

    def _thread(self, job: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except BaseException as error:
                self._errors.append(error)
                self._stop.set()

        return threading.Thread(target=guarded, daemon=True)

    def _hear(self, sound: av.AudioFrame, time: float) -> None:
        self._sounds.append((sound, time))

    def _read(self) -> None:
        self.source.run()
        self._source_ended.set()

    def _warp(self) -> None:
        number, patience, shown_at = 0, _STALL, 0.0
        try:
            while not self._stop.is_set() and not (self._source_ended.is_set() and number == self.source.frames.number):
                if newest := self.source.frames.after(number, patience):
                    self._dropped += newest[0] - number - 1 if self.results.number > 1 else 0  # not while starting up
                    (number, arrival), patience = newest, _STALL
                    after = self.switcher.correct(arrival)
                    self.results.put(
                        Result(arrival.frame, after, self.switcher.layout, arrival.time, arrival.decoded_at)
                    )
                    if not self.sinks:
                        self.meter.count(arrival.decoded_at)
                elif (last := self.results.value) and not self._source_ended.is_set():
                    patience = max(float(1 / self.source.rate), 1 / 30)
                    self.results.put(replace(last, time=last.time + time.monotonic() - shown_at, decoded_at=None))
                shown_at = time.monotonic()
        finally:
            self._warp_ended.set()

    def _newest(self, counted: bool = False) -> Iterator[Result]:
        number = 0
        while not (self._warp_ended.is_set() and number == self.results.number):
            if newest := self.results.after(number, _POLL):
                self._dropped += newest[0] - number - 1 if counted and number > 1 else 0
                number = newest[0]
                yield newest[1]

    def _encode(self) -> None:
        encoder = None
        try:
            for result in self._newest(counted=True):
                if not encoder:
                    with_audio = self._has_microphone or self.source.has_audio
                    encoder = Encoder(result.after, self.source.rate, with_audio, self.switcher.settings)
                    mark = make_mark(None) if self.switcher.settings.strength > 0 else ""
                    for sink in self.sinks:
                        sink.comment = mark
                self._offer(encoder.encode(result.after, result.time, self._sounds), encoder)
                if result.decoded_at:
                    self.meter.count(result.decoded_at)
            if encoder:
                self._offer(encoder.flush(), encoder)
        finally:
            for sink in self.sinks:
                sink.end()

    def _offer(self, packets: list[Coded], encoder: Encoder) -> None:
        for packet in packets:
            for sink in self.sinks:
                sink.streams, sink.has_corrected = encoder.streams, self.switcher.has_corrected
                sink.offer(packet)


def _last_reason(status: str) -> str:
    return f" ({reason})" if (reason := status.partition("reconnecting: ")[2]) else ""
