"""Everyone's visits, and their deletion."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Self

from streamcorrect.web.visit import Visit

_RENDERS_AT_ONCE = 2
_LONGEST_NAP = 30  # seconds


class Visitors:
    """Their files are under `root`, and are `kept_for` so many seconds after their last upload or render."""

    def __init__(self, root: Path, kept_for: float) -> None:
        self.root, self.kept_for = root, kept_for
        self.nap = min(kept_for / 4, _LONGEST_NAP)  # between looks at the clock
        self._visits: dict[str, Visit] = {}
        self._renderers = ThreadPoolExecutor(_RENDERS_AT_ONCE, "render")
        self._lock, self._closing = Lock(), Event()
        self._sweeper = Thread(target=self._sweep_on, name="expiry", daemon=True)

    def __enter__(self) -> Self:
        self._sweeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._sweeper.join()
        self._renderers.shutdown(wait=False, cancel_futures=True)
        for visit in list(self._visits.values()):
            visit.expire()

    def __getitem__(self, tab: str) -> Visit:
        with self._lock:
            if tab not in self._visits:
                self._visits[tab] = Visit(self.root, self._renderers)
            return self._visits[tab]

    def _sweep_on(self) -> None:
        while not self._closing.wait(self.nap):
            for tab, visit in list(self._visits.items()):
                now = time.monotonic()
                if visit.is_rendering:
                    visit.used_at = now
                if now - visit.used_at > self.kept_for:
                    visit.expire()
                if now - max(visit.used_at, visit.asked_at) > 2 * self.kept_for:
                    del self._visits[tab]
