"""One file's render, with a copy that a browser shows."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Semaphore

from streamcorrect.atomic import numbered, rename
from streamcorrect.jobs.apart import run_apart
from streamcorrect.jobs.files import correct
from streamcorrect.jobs.report import Report
from streamcorrect.media.encode.preview import write_preview
from streamcorrect.media.photos.stills import is_still
from streamcorrect.settings import Settings
from streamcorrect.web.frames import as_jpeg, upright_frame
from streamcorrect.web.measuring import Measure, Measured
from streamcorrect.web.tasks import Tally

_CORRECTING = 0.8  # the share of the progress; the rest is for the browser's copy
_POLL = 0.1  # seconds


@dataclass(frozen=True)
class Rendered:
    settings: Settings
    report: Report
    copy: Path


@dataclass(frozen=True)
class Render:
    """It writes in a `staging` folder on the output's disk, so a render that is killed leaves nothing half done."""

    measure: Measure
    measured: Measured | None
    output: Path
    staging: Path
    copy: Path
    tally: Tally
    outdated: tuple[Path, ...] = ()  # our own files, which go once this render has finished

    def __call__(self) -> Report:
        source, settings, staged = self.measure.source, self.measure.settings, self.staging / self.output.name
        if is_still(source):
            report = correct(source, staged, settings)
            self.copy.write_bytes(as_jpeg(upright_frame(staged)))
            return report
        # Without an analysis, a trimmed render would measure only its own part, and differ from the player.
        measured = self.measured or (self.measure() if settings.start or settings.end else None)
        analysis = measured.analysis if measured else None
        report = correct(source, staged, settings, analysis=analysis, progress=self.tally.stage(0, _CORRECTING))
        write_preview(staged, self.copy, self.tally.stage(_CORRECTING, 1 - _CORRECTING))
        return report

    def run(self, turns: Semaphore, cancel: Event) -> Rendered | None:
        """Wait for one of the `turns`, and render in another process."""
        while not turns.acquire(timeout=_POLL):
            if cancel.is_set():
                return None
        try:
            self.staging.mkdir(parents=True)
            report = run_apart(self, cancel)
            return Rendered(self.measure.settings, self._published(report), self.copy) if report else None
        finally:
            turns.release()
            shutil.rmtree(self.staging, ignore_errors=True)

    def _published(self, report: Report) -> Report:
        """Move the output and its sidecars into place. No file of the user's is ever replaced."""
        for path in self.outdated:
            with suppress(OSError):  # Windows keeps a file that is being downloaded
                path.unlink()
        output = free_name(self.output)
        output.parent.mkdir(parents=True, exist_ok=True)
        for staged in list(self.staging.iterdir()):
            name = output.stem + staged.name.removeprefix(self.output.stem)
            rename(staged, free_name(output.with_name(name)), overwrite=False)
        return replace(report, output=output)


def free_name(path: Path) -> Path:
    return next(each for each in numbered(path) if not each.exists())
