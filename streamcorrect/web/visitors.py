"""Everyone's visits, and their deletion."""

import time
from pathlib import Path
from threading import Event, Lock, Semaphore, Thread
from typing import Self

from streamcorrect.web.places import Place
from streamcorrect.web.visit import Visit

_RENDERS_AT_ONCE = 2
_LONGEST_NAP = 30  # seconds


class Visitors:
    """Their files are under `root`, and are `kept_for` so many seconds after their last upload, change or render.

    With `local` files and their output folder, every tab shares one visit, which never expires."""

    def __init__(self, root: Path, kept_for: float, local: tuple[list[Place], Path] | None = None) -> None:
        self.root, self.kept_for = root, kept_for
        self.nap = min(kept_for / 4, _LONGEST_NAP)  # between checks for expiry
        self._visits: dict[str, Visit] = {}
        self._turns, self._lock, self._closing = Semaphore(_RENDERS_AT_ONCE), Lock(), Event()
        self.local = Visit(root, self._turns, *local) if local else None
        self._sweeper = Thread(target=self._sweep_on, name="expiry", daemon=True)

    def __enter__(self) -> Self:
        self._sweeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._sweeper.join()
        for visit in [self.local] if self.local else list(self._visits.values()):
            visit.expire()

    def __getitem__(self, tab: str) -> Visit:
        """A tab is known by a secret that it makes up, and keeps when it is reloaded."""
        if self.local:
            return self.local
        with self._lock:
            if tab not in self._visits:
                self._visits[tab] = Visit(self.root, self._turns)
            return self._visits[tab]

    def _sweep_on(self) -> None:
        while not self._closing.wait(self.nap):
            for tab, visit in list(self._visits.items()):
                now = time.monotonic()
                if visit.is_rendering:
                    visit.used_at = now
                if now - visit.used_at > self.kept_for:
                    visit.expire()
                if now - max(visit.used_at, visit.asked_at) > max(2 * self.kept_for, 2 * _LONGEST_NAP):
                    del self._visits[tab]
