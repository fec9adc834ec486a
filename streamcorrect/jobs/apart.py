"""Runs a job in a subprocess. Unlike a thread, a process can be killed at once, and never holds the caller's GIL."""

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
    """Return the result of `job`, which must pickle, or None if `cancel` is set first."""
    # multiprocessing would run the caller's main script again, and share its standard output, which may carry video.
    line = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with TemporaryFile() as job_file, TemporaryFile() as result_file, TemporaryFile() as error_file:
        pickle.dump(job, job_file)
        job_file.seek(0)
        # In its own process group, the child does not get the terminal's Ctrl-C.
        with subprocess.Popen(
            line, stdin=job_file, stdout=result_file, stderr=error_file, env=environment, process_group=0
        ) as process:
            while process.poll() is None:
                if cancel.wait(_POLL):
                    process.kill()
                    return None
        if process.returncode:
            error_file.seek(0)
            last_lines = error_file.read().decode(errors="replace").splitlines()[-1:]
            raise StreamcorrectError(": ".join([f"its process ended with status {process.returncode}", *last_lines]))
        result_file.seek(0)
        outcome = pickle.load(result_file)
    if isinstance(outcome, StreamcorrectError):
        raise outcome
    return outcome


def _run_job() -> None:
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except StreamcorrectError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _run_job()
