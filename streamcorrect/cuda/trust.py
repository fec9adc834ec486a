"""Drivers and cards differ too much to be taken on trust, so a kernel is used only after it has matched the CPU."""

import logging
import threading
from collections.abc import Callable, Hashable

from streamcorrect.cuda.driver import CudaError, is_lost_to_fork

log = logging.getLogger(__name__)


class Trust:
    """Whether the GPU may do a job. After one failure, in a trial or later, the job is the CPU's for good.

    `trial` says whether a kernel matches the CPU. It is run once for each kind, which is its arguments. A later
    failure raises `error`.
    """

    def __init__(self, job: str, trial: Callable[..., bool], error: type[Exception] = CudaError) -> None:
        self._job, self._trial, self._error = job, trial, error
        self._tried: set[Hashable] = set()
        self._trying, self._is_lost = threading.Lock(), False

    def holds(self, *kind: Hashable) -> bool:
        if is_lost_to_fork():
            return False
        with self._trying:
            if not self._is_lost and kind not in self._tried:
                try:
                    if not self._trial(*kind):
                        self._lose("its test picture differs from the CPU's")
                except Exception as error:  # an old driver, a card that is full, no llvmlite: each has its own error
                    self._lose(error)
                self._tried.add(kind)
        return not self._is_lost

    def did(self, work: Callable[[], object], *kind: Hashable) -> bool:
        """Do some of the job on the GPU, or return False if the CPU must."""
        if not self.holds(*kind):
            return False
        try:
            work()
        except self._error as error:
            self._lose(error)
            return False
        return True

    def _lose(self, reason: object) -> None:
        if not self._is_lost:
            log.warning("The CPU takes over %s, since the GPU failed: %s", self._job, reason)
        self._is_lost = True
