"""The hidden folder beside an output in which a long clip's finished ranges wait, so that a stopped run carries on."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from streamcorrect.jobs.job import Job
from streamcorrect.jobs.state import fingerprint, name_key, source_id
from streamcorrect.verdicts import installed_version

log = logging.getLogger(__name__)

_KEPT = (".piece", ".json", ".analysis")  # any other file was unfinished when its run was killed


@contextmanager
def progress_folder(job: Job) -> Iterator[Path | None]:
    """Yield the folder for this job's files, settings and version of streamcorrect, or None if it cannot be locked.

    It is removed when the block ends, unless the run is being stopped and has finished something."""
    outer = job.progress_folder or job.output.with_name(f".streamcorrect-{name_key(job.output)}.ranges")
    outer.mkdir(exist_ok=True)
    try:
        held = FileLock(outer / "lock").acquire(blocking=False)
    except (OSError, NotImplementedError) as error:
        held = None
        if not isinstance(error, Timeout):  # some network disks have no locks
            shutil.rmtree(outer, ignore_errors=True)
    if not held:
        yield None
        return
    folder, is_kept = outer / _key(job), False
    try:
        with held:
            _clear(outer, folder)
            yield folder
    except (KeyboardInterrupt, SystemExit):
        if is_kept := any(folder.glob("*.json")):
            log.info("The same command will carry on from the finished ranges in %s", outer)
        raise
    finally:
        if not is_kept:
            shutil.rmtree(outer, ignore_errors=True)


def _key(job: Job) -> str:
    sources = [*job.chapters.before, job.source, *job.chapters.after]
    made_by = installed_version("streamcorrect"), source_id(job.source), fingerprint(sources, job.settings)
    return hashlib.sha256(repr(made_by).encode()).hexdigest()[:16]


def _clear(outer: Path, folder: Path) -> None:
    """Remove all that is of no use to this run."""
    for other in outer.iterdir():
        if other.is_dir() and other != folder:
            shutil.rmtree(other, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    for file in folder.iterdir():
        if file.suffix not in _KEPT:
            file.unlink()
