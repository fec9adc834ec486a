"""Runs jobs on a Dask cluster, whose machines must see the files at the same paths."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from streamcorrect.errors import SettingsError, StreamcorrectError, needs_extra
from streamcorrect.jobs.chapters import Chapters
from streamcorrect.jobs.job import Job
from streamcorrect.media.decode.opening import PIPE
from streamcorrect.settings import Settings
from streamcorrect.workers import POLL, Processes, Result, WorkerDiedError, Workers, stop_if_abandoned

_MOST_SUBMITTED = 256
_DIED = "every worker that took it died; if memory ran out, start them with a higher --memory-limit"


class Cluster(Workers):
    are_local = False

    def __init__(self, scheduler: str) -> None:
        with needs_extra("cluster", "--scheduler"):
            import distributed
        try:
            self._client: Any = distributed.Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise StreamcorrectError(f"cannot reach the Dask scheduler at {scheduler}") from error
        super().__init__(max(sum(self._client.nthreads().values()), 2))

    def at_once(self, jobs: int, usual: int) -> int:
        return min(jobs, _MOST_SUBMITTED)  # the scheduler queues them, and workers may still join

    def close(self) -> None:
        self._client.close()

    def _run(self, job: Callable[[], Result]) -> Result:
        from distributed import KilledWorker

        future, done = self._client.submit(job, pure=False), Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(POLL):
            stop_if_abandoned()
        try:
            return future.result()
        except KilledWorker as error:
            raise WorkerDiedError(_DIED) from error
        except (StreamcorrectError, OSError):
            raise
        except Exception as error:  # for example, the workers lack streamcorrect
            raise StreamcorrectError(f"the cluster could not run it: {type(error).__name__}: {error}") from error


def workers_for(jobs: int | None, scheduler: str | None) -> Workers:
    """Return the workers that `--jobs` and `--scheduler` ask for. The caller closes them."""
    if jobs is not None and jobs < 1:
        raise SettingsError("--jobs is at least 1")
    if scheduler:
        return Cluster(scheduler)
    return Workers() if jobs == 1 else Processes(jobs)


def anchored(settings: Settings) -> Settings:
    """Make the paths in the settings absolute, since workers may run in another folder."""
    named = {name: value for name, value in settings if isinstance(value, Path)}
    if settings.lens.strip() and settings.lens.lower() != "auto" and Path(settings.lens).expanduser().exists():
        named["lens"] = Path(settings.lens).expanduser()
    return Settings.of(settings, **{name: path.resolve() for name, path in named.items()})


def anchored_job(job: Job) -> Job:
    def absolute(path: Path) -> Path:
        return path if path == PIPE else path.absolute()

    chapters = Chapters(tuple(map(absolute, job.chapters.before)), tuple(map(absolute, job.chapters.after)))
    source, output = absolute(job.source), absolute(job.output)
    return replace(job, source=source, output=output, settings=anchored(job.settings), chapters=chapters)
