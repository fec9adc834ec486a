"""One visitor. What they see follows from their wishes alone, so it is always of one file and one set of settings."""

import time
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any

from streamcorrect.errors import MediaError, SettingsError, StreamcorrectError
from streamcorrect.settings import Settings
from streamcorrect.web.batch import Batch
from streamcorrect.web.frames import as_address
from streamcorrect.web.preview import preview_of
from streamcorrect.web.render import Rendered
from streamcorrect.web.screen import Picture, Screen, Wishes
from streamcorrect.web.workbench import Workbench

_PATIENCE = 1.0  # seconds that a repeated question waits for the lens, so that it is answered as soon as it can be
_WELCOME = "Add a clip or a photo, or try an example."
_EXPIRED = "Your files have expired and been deleted. Add them again to carry on."
_CHANGED = "The files or settings have changed since the last render."
_SEARCHING = "Looking for the lens…"
_STABILISED = "Stabilise shows in the render, and not in one frame"


class Visit:
    """No call waits long for a lens or a render; the page asks again while one is at work."""

    def __init__(self, root: Path, renderers: Executor) -> None:
        self._root, self._renderers, self.lock = root, renderers, RLock()
        self._benches: dict[Path, Workbench | str] = {}  # or why it cannot be read
        self._batch: Batch | None = None
        self._previewed: tuple[Wishes, Screen] | None = None
        self._expired: set[Path] | None = None
        self.used_at = self.asked_at = time.monotonic()
        #: What the page was last sent, and that answer's number.
        self.sent: dict[Any, Any] = {}
        self.answers = 0

    @property
    def is_rendering(self) -> bool:
        return bool((batch := self._batch) and batch.is_at_work)

    def screen(self, wishes: Wishes) -> Screen:
        with self.lock:
            self.asked_at = time.monotonic()
            if self._has_expired(wishes):
                return Screen(Picture(message=_EXPIRED, is_problem=True), has_expired=bool(wishes.uploads))
            self._keep(wishes.uploads)
            if not self._previewed or self._previewed[0] != wishes:
                self._previewed = wishes, self._preview(wishes)
            elif self._previewed[1].is_searching:
                for bench in self._readable(wishes):
                    bench.wait_for_lens(_PATIENCE)
                self._previewed = wishes, self._preview(wishes)
            return self._with_render(self._previewed[1], wishes)

    def render(self, wishes: Wishes) -> None:
        with self.lock:
            if not self.screen(wishes).command:
                return
            self._drop_batch()
            self._batch = Batch(self._readable(wishes), Settings.of(**wishes.settings), self._root, self._renderers)
            self.used_at = time.monotonic()

    def cancel(self) -> None:
        with self.lock:
            if self._batch:
                self._batch.cancel()

    def expire(self) -> None:
        with self.lock:
            if self._benches:
                self._expired = set(self._benches)
                self._keep(())

    def _has_expired(self, wishes: Wishes) -> bool:
        """From the deletion until the page has emptied its box and been given a file anew."""
        if any(path not in self._benches and not path.exists() for path in wishes.uploads):
            self._keep(())
            self._expired = set(wishes.uploads)
        if not wishes.uploads and self._expired:
            self._expired = set()
        elif wishes.uploads and not set(wishes.uploads) <= (self._expired or set()):
            self._expired = None
        return self._expired is not None

    def _keep(self, uploads: tuple[Path, ...]) -> None:
        for path in set(self._benches) - set(uploads):
            bench, self._previewed = self._benches.pop(path), None
            if self._batch and bench in self._batch.benches:
                self._drop_batch()
            if isinstance(bench, Workbench):
                bench.close()
        for path in set(uploads) - set(self._benches):
            try:
                self._benches[path] = Workbench(path, self._root)
            except MediaError as error:
                self._benches[path] = str(error)
            self.used_at = time.monotonic()

    def _drop_batch(self) -> None:
        if self._batch:
            self._batch.close()
        self._batch = None

    def _readable(self, wishes: Wishes) -> tuple[Workbench, ...]:
        return tuple(bench for path in wishes.uploads if isinstance(bench := self._benches[path], Workbench))

    def _preview(self, wishes: Wishes) -> Screen:
        if not wishes.shown:
            return Screen(Picture(message=_WELCOME))
        bench, benches = self._benches[wishes.shown], self._readable(wishes)
        for other in benches:
            if other is not bench:
                other.stop_searching()
        if isinstance(bench, str):
            screen = Screen(Picture(wishes.shown.name, message=bench, is_problem=True))
        elif (screen := _frame_screen(bench, wishes)).picture.is_problem:
            return screen
        settings = _valid_settings(wishes)
        return replace(screen, command="\n".join(each.command(settings) for each in benches) if settings else "")

    def _with_render(self, screen: Screen, wishes: Wishes) -> Screen:
        if not (batch := self._batch):
            return screen
        settings = _valid_settings(wishes)
        is_current = batch.benches == self._readable(wishes) and dict(batch.settings) == dict(settings or {})
        if batch.is_at_work:
            status = (batch.progress(),) if is_current else (batch.progress(), "It has the earlier files and settings.")
            return replace(screen, is_rendering=True, status=status)
        if not is_current:
            return replace(screen, status=(_CHANGED,))
        unread = [f"Left out: {why}" for why in self._benches.values() if isinstance(why, str)]
        shown = self._benches[wishes.shown] if wishes.shown else None
        outcome = batch.outcomes.get(shown) if isinstance(shown, Workbench) else None
        rendered = outcome if isinstance(outcome, Rendered) else None
        return replace(screen, status=(*batch.summary(), *unread), rendered=rendered, downloads=tuple(batch.downloads))


def _frame_screen(bench: Workbench, wishes: Wishes) -> Screen:
    """The original is shown at once, though its lens is yet to be found or the settings are refused."""
    picture, moment = Picture(bench.source.name), min(max(wishes.time, 0), bench.last_time)
    try:
        frame = bench.frame(moment)
        picture = replace(picture, before=as_address(frame))
        settings = Settings.of(**wishes.settings)
        if not (lens := bench.lens(settings.lens)):
            return Screen(replace(picture, message=_SEARCHING), last_time=bench.last_time, is_searching=True)
        preview = preview_of(frame, moment, bench.footage, lens, settings, wishes.overlays)
    except StreamcorrectError as error:
        message = str(error).replace(str(bench.source), bench.source.name)
        return Screen(replace(picture, message=message, is_problem=True), last_time=bench.last_time)
    view = {"aim": settings.aim or (0, 0), **preview.angles}
    before, after = as_address(preview.before), as_address(preview.after)
    picture = replace(picture, before=before, after=after, view=view if settings.frame == "crop" else None)
    notes = [_STABILISED] if settings.stabilise != "off" and not bench.is_still else []
    return Screen(picture, str(lens), (*notes, *preview.notes), bench.last_time)


def _valid_settings(wishes: Wishes) -> Settings | None:
    try:
        return Settings.of(**wishes.settings)
    except SettingsError:
        return None
