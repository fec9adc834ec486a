"""Exits on a signal even if a pipe has stalled. A thread inside FFmpeg's read or write cannot be interrupted."""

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
    """Force an exit if the block has not unwound soon after a signal. Python's own handlers wait for the main thread,
    so another thread watches the signal wakeup socket."""
    receiver, sender = socket.socketpair()
    unwound = threading.Event()

    def watch() -> None:
        with receiver:
            if (received := receiver.recv(1)) and not unwound.wait(_GRACE):
                remove_unfinished()
                os._exit(128 + received[0])

    with sender:
        sender.setblocking(False)
        earlier = signal.set_wakeup_fd(sender.fileno())
        threading.Thread(target=watch, name="signals", daemon=True).start()
        try:
            yield
        finally:
            unwound.set()
            signal.set_wakeup_fd(earlier)
