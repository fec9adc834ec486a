"""Work in a process of its own. Unlike a thread, it can be ended at once, and never holds up the caller's Python."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from tempfile import TemporaryFile
from threading import Event
from typing import TypeVar

from streamcorrect.errors import StreamcorrectError

Result = TypeVar("Result")

_POLL = 0.05  # seconds


def run_apart(job: Callable[[], Result], cancel: Event) -> Result | None:
    """What a job that pickles returns, or None once `cancel` is set."""
    # multiprocessing would run the caller's main script again, and share its standard output, which may carry video.
    line = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with TemporaryFile() as question, TemporaryFile() as answer, TemporaryFile() as complaints:
        pickle.dump(job, question)
        question.seek(0)
        # In a group of its own, it does not get the terminal's Ctrl-C.
        with subprocess.Popen(
            line, stdin=question, stdout=answer, stderr=complaints, env=environment, process_group=0
        ) as process:
            while process.poll() is None:
                if cancel.wait(_POLL):
                    process.kill()
                    return None
        if process.returncode:
            complaints.seek(0)
            last_lines = complaints.read().decode(errors="replace").splitlines()[-1:]
            raise StreamcorrectError(": ".join([f"its process ended with status {process.returncode}", *last_lines]))
        answer.seek(0)
        outcome = pickle.load(answer)
    if isinstance(outcome, StreamcorrectError):
        raise outcome
    return outcome


def _answer() -> None:
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except StreamcorrectError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _answer()
