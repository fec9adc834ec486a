"""Ending on a signal although a pipe has stalled. A thread inside FFmpeg's read or write cannot be interrupted."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from streamcorrect.atomic import remove_unfinished

_GRACE = 2.0  # seconds in which to unwind properly


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Python's own handlers wait for the main thread, so the signal is heard through its wakeup socket."""
    ear, mouth = socket.socketpair()
    unwound = threading.Event()

    def watch() -> None:
        with ear:
            if (heard := ear.recv(1)) and not unwound.wait(_GRACE):
                remove_unfinished()
                os._exit(128 + heard[0])

    with mouth:
        mouth.setblocking(False)
        earlier = signal.set_wakeup_fd(mouth.fileno())
        threading.Thread(target=watch, name="signals", daemon=True).start()
        try:
            yield
        finally:
            unwound.set()
            signal.set_wakeup_fd(earlier)
