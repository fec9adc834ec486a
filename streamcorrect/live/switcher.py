"""A live correction whose settings, lens and frame size may change while frames flow."""

import logging
import threading
from dataclasses import replace
from typing import Any

import av

from streamcorrect.arrays import Size
from streamcorrect.errors import LensError, SettingsError, StreamcorrectError
from streamcorrect.jobs.sources import mark_of
from streamcorrect.lens.choose import is_auto
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.live.lens_finder import find_live_lens, first_live_lens
from streamcorrect.live.source import Arrival, Source
from streamcorrect.media.frames import source_frame
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.rendering import render
from streamcorrect.pipeline.session import Session
from streamcorrect.plan.aim_zoom import aim_zoom
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.planner import Planner
from streamcorrect.settings import Settings
from streamcorrect.settings.camera import STABILISER_TUNING
from streamcorrect.settings.values import keyword
from streamcorrect.threads import lower_priority

log = logging.getLogger(__name__)

_CONTROL_EASE, _LENS_EASE = 0.15, 1.5  # seconds
_EVEN = (2, 2)


class Switcher:
    """Hands each change to the session, which keeps its state and eases over. Only a new frame size restarts it.

    A sink cannot change its size, so the output `keeps_size` whenever there is a sink."""

    def __init__(self, source: Source, settings: Settings, keeps_size: bool) -> None:
        self.keeps_size = keeps_size
        self.settings, self._source, self._given_lens = settings, source, settings.lens
        self._tuning = settings.model_dump(include=set(STABILISER_TUNING))
        self.lens: LensChoice | None = None
        self._lock, self._cancel_search = threading.RLock(), threading.Event()
        self._session: Session | None = None
        self._planner: Planner | None = None  # the newest, which the session takes up at its next frame
        self._device = device_for(settings.device)
        self._searches: list[threading.Thread] = []
        self._found: dict[str, LensChoice] = {}
        self._output_size: Size | None = None
        self.has_corrected = False  # whether any frame so far would earn a file the corrected mark

    @property
    def angles(self) -> dict[str, Any] | None:
        """What the page needs to aim the view by dragging, and to say how much that magnifies."""
        if not (planner := self._planner):
            return None
        return planner.angles | {"aim_zoom": aim_zoom(planner.layout, planner.lens.main)}

    @property
    def layout(self) -> Layout:
        """The layout of the frame that was corrected last."""
        assert self._session
        return self._session.planner.layout

    def correct(self, arrival: Arrival) -> av.VideoFrame:
        size = (arrival.frame.width, arrival.frame.height)
        if not (session := self._session) or session.planner.layout.footage.size != size:
            session = self._resized(arrival)
        frame = source_frame(arrival.frame, arrival.time)
        mesh = session.mesh(frame.picture, frame.time)
        self.has_corrected = self.has_corrected or bool(mark_of(session.planner))
        return render(frame, mesh, session.planner.layout, self._device)

    def update(self, **changes: Any) -> None:
        """Apply changes, or raise and change nothing. Only the lens that the run began with may be a path."""
        with self._lock:
            # The stabiliser's tuning is put aside while it is off.
            is_off = keyword(changes.get("stabilise", self.settings.stabilise)) == "off"
            tuning = Settings().model_dump(include=set(STABILISER_TUNING)) if is_off else self._tuning
            settings, arrival = Settings.of(self.settings, **tuning | changes), self._source.frames.value
            if not arrival:
                raise StreamcorrectError("there is no picture yet")
            if self.keeps_size and settings.size != self.settings.size:
                raise SettingsError("the size cannot change while the picture is sent or recorded")
            same_lens = settings.lens == self.settings.lens
            self._switch(settings, self.lens if same_lens else None, arrival, _CONTROL_EASE)
            self._tuning = self._tuning if is_off else settings.model_dump(include=set(STABILISER_TUNING))

    def close(self) -> None:
        self._cancel_search.set()
        for search in self._searches:  # one that is still inside OpenCV when Python ends aborts the process
            search.join()
        if self._session:
            self._session.close()

    def _resized(self, arrival: Arrival) -> Session:
        with self._lock:
            try:
                return self._switch(self.settings, None, arrival, _CONTROL_EASE)
            except LensError as error:
                if not self._session:
                    raise
                log.warning("The source changed shape, and %s", error)
                return self._switch(Settings.of(self.settings, lens="auto"), None, arrival, _CONTROL_EASE)

    def _switch(self, settings: Settings, lens: LensChoice | None, arrival: Arrival, ease: float) -> Session:
        footage, search = Footage((arrival.frame.width, arrival.frame.height)), False
        is_new = not (lens and lens.lens.fitted(footage.size))
        if not lens or is_new:
            lens = self._found.get(settings.lens)
            if not (lens and lens.lens.fitted(footage.size)):
                lens, search = first_live_lens(self._source, settings, footage.size, settings.lens == self._given_lens)
        assert lens
        is_sized = self._output_size and settings.size == self.settings.size
        sized = Settings.of(settings, size=self._output_size) if is_sized else settings
        # A file's changes of lens are on its own clock, which a live run does not keep.
        planner = Planner(footage, replace(lens, changes=(), shots=()), sized, _EVEN)
        session, screens = self._session, is_auto(settings.lens) and lens.source == "pictures"
        if session and session.planner.layout.footage.size == footage.size:
            session.change(planner, source_frame(arrival.frame, arrival.time).picture, ease, screens)
        else:
            session = Session(planner, hurried=True, screens=screens)
        self._output_size = planner.layout.size
        if lens.reason != (self.lens and self.lens.reason):
            log.info("Lens: %s", lens)
        self.settings, self.lens, self._planner, self._session = settings, lens, planner, session
        if is_new:
            self._cancel_search.set()
        if search:
            self._cancel_search = threading.Event()
            thread = threading.Thread(
                target=self._search, args=(settings, self._cancel_search), name="lens", daemon=True
            )
            thread.start()
            self._searches = [*filter(threading.Thread.is_alive, self._searches), thread]
        return session

    def _search(self, settings: Settings, cancel: threading.Event) -> None:
        def found(choice: LensChoice) -> None:
            with self._lock:
                arrival = self._source.frames.value
                if cancel.is_set() or not arrival:
                    return
                if choice.source != "none":
                    self._found[settings.lens] = choice
                    self._switch(self.settings, choice, arrival, _LENS_EASE)
                elif self.lens and self.lens.reason != choice.reason:
                    self.lens = replace(self.lens, reason=choice.reason)
                    log.warning("Lens: %s", choice)

        lower_priority()
        try:
            find_live_lens(self._source, settings, cancel, found)
        except StreamcorrectError as error:
            log.warning("The lens is left alone: %s", error)
