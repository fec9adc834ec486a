"""One visitor's files, settings and queue of renders. All of it outlasts a reload of the page."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import RLock, Semaphore

from streamcorrect.web.drafts import SHARED, Draft
from streamcorrect.web.places import Place, uploaded
from streamcorrect.web.workbench import Workbench

_UNWATCHED = 3  # seconds after which a file that no page has asked about stops being prepared


class Visit:
    """Hold its `lock` while using it. Renders of all visitors share the `turns`."""

    def __init__(self, root: Path, turns: Semaphore, places: Iterable[Place] = (), output: Path | None = None) -> None:
        self.root, self.output, self.lock = root, output, RLock()
        self._turns, self._queue = turns, ThreadPoolExecutor(1, "render")
        self.benches = {bench.id: bench for bench in (Workbench(place, root) for place in places)}
        self.next_draft: Draft = {}  # the settings that the next upload starts with
        self._examples: set[str] = set()
        self.has_expired = False
        self.used_at = self.asked_at = time.monotonic()

    @property
    def is_local(self) -> bool:
        return self.output is not None

    @property
    def is_rendering(self) -> bool:
        return any(bench.is_rendering for bench in list(self.benches.values()))

    def add(self, upload: Path, example: Draft | None = None) -> Workbench:
        """An `example` comes with settings, which no other file takes over."""
        bench = Workbench(uploaded(upload, self.root), self.root)
        bench.edits.change(dict(self.next_draft if example is None else example))
        with self.lock:
            self.benches[bench.id], self.has_expired, self.used_at = bench, False, time.monotonic()
            self._examples |= set() if example is None else {bench.id}
        return bench

    def remove(self, bench: Workbench) -> None:
        self.benches.pop(bench.id).close()

    def show(self, wanted: str | None) -> Workbench | None:
        """Return the file with that id, or else the first, and see that it is being prepared."""
        self.asked_at = time.monotonic()
        shown = self.benches.get(wanted or "") or next(iter(self.benches.values()), None)
        for bench in self.benches.values():
            if bench is not shown and self.asked_at - bench.shown_at > _UNWATCHED:
                bench.rest()
        if shown and not shown.unreadable:
            shown.prepare()
        return shown

    def change(self, bench: Workbench | None, draft: Draft, for_all: bool) -> None:
        """With `for_all`, the other files get those settings that changed, and keep the rest of their own."""
        self.used_at = time.monotonic()
        is_readable = bench and not bench.unreadable
        before = bench.edits.draft if bench and is_readable else self.next_draft
        changed = {name for name in SHARED if before.get(name) != draft.get(name)}

        def with_changes(other: Draft) -> Draft:
            kept = {name: value for name, value in other.items() if name not in changed}
            return kept | {name: draft[name] for name in changed if name in draft}

        if bench and is_readable:
            bench.edits.change(draft)
        if not changed or (bench and bench.id in self._examples):
            return
        if for_all or not is_readable:
            self.next_draft = with_changes(self.next_draft)
        for other in self.benches.values() if for_all else ():
            if other is not bench and other.id not in self._examples and not other.unreadable:
                other.edits.change(with_changes(other.edits.draft))

    def render(self, benches: Iterable[Workbench]) -> None:
        """Queue those that are neither being rendered nor up to date."""
        self.used_at = time.monotonic()
        for bench in benches:
            bench.render(self._queue, self._turns)

    def cancel(self) -> None:
        """Renders that have finished are kept."""
        tasks = [bench.rendering[1] for bench in self.benches.values() if bench.rendering]
        for task in sorted(tasks, key=lambda task: task.has_begun):  # or the next would start as each one ends
            task.cancel()

    def expire(self) -> None:
        with self.lock:
            self.cancel()
            self.has_expired = self.has_expired or bool(self.benches)
            for bench in list(self.benches.values()):
                self.remove(bench)
