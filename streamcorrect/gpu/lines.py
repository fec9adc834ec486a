"""Lines for the solve. OpenCV finds them on the CPU, a few times a second, while the device works on."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from math import inf
from typing import NamedTuple

from torch import Tensor

from streamcorrect.arrays import Array, on_host
from streamcorrect.people.student import Student
from streamcorrect.solver.lines import find_lines
from streamcorrect.warp.smoothing import slot_of


class Lines(NamedTuple):
    segments: Array
    table: Array  # for the solver


class LineWatch:
    """One shot's lines, searched for in the frames that the CPU's student would look at."""

    def __init__(self, tabulate: Callable[[Array], Array]) -> None:
        self._tabulate, self._slot = tabulate, -inf
        self._latest: Future[Lines] | None = None

    def at(self, time: float, view: Tensor, mask: Tensor, hurry: bool = False) -> Future[Lines]:
        """The latest search. In a `hurry`, a frame that begins one makes do with the one just before."""
        slot, last_slot, last = slot_of(time, 1 / Student.looks), self._slot, self._latest
        if last and slot == last_slot:
            return last
        self._slot, self._latest = slot, _pool(os.getpid()).submit(self._search, on_host(view.byte()), on_host(mask))
        return last if last and hurry and slot == last_slot + 1 else self._latest

    def _search(self, view: Array, mask: Array) -> Lines:
        segments = find_lines(view, mask)
        return Lines(segments, self._tabulate(segments))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(4, "lines")
