"""A visitor's files, rendered one after another in the background with one set of settings."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor, wait
from pathlib import Path
from threading import Event
from zipfile import ZipFile

from streamcorrect.errors import StreamcorrectError
from streamcorrect.jobs.apart import run_apart
from streamcorrect.settings import Settings
from streamcorrect.web.render import Render, Rendered
from streamcorrect.web.workbench import Workbench


class Batch:
    def __init__(self, benches: Sequence[Workbench], settings: Settings, root: Path, workers: Executor) -> None:
        self.benches, self.settings = tuple(benches), settings
        self.outcomes: dict[Workbench, Rendered | str] = {}  # or why it failed
        self._folder, self._cancel = Path(tempfile.mkdtemp(dir=root)), Event()
        self._running: Render | None = None
        self._archive: Path | None = None
        self._work = workers.submit(self._render_all)

    @property
    def is_at_work(self) -> bool:
        return not self._work.done()

    @property
    def downloads(self) -> list[Path]:
        return [*filter(None, [self._archive]), *self._outputs()]

    def cancel(self) -> None:
        """Files that were finished are kept."""
        self._cancel.set()
        if not self._work.cancel():
            wait([self._work])

    def close(self) -> None:
        self.cancel()
        shutil.rmtree(self._folder, ignore_errors=True)

    def progress(self) -> str:
        if not (render := self._running):
            return "Waiting for other visitors' renders"
        count = len(self.benches)
        place = f" ({min(len(self.outcomes) + 1, count)} of {count})" if count > 1 else ""
        if percent := render.percent_done:
            return f"Rendering {render.source.name}{place}: {percent}%"
        return f"Looking through {render.source.name}{place}"

    def summary(self) -> list[str]:
        """Once it has ended."""
        lines = []
        for bench, outcome in self.outcomes.items():
            if isinstance(outcome, str):
                lines.append(f"Could not render {bench.source.name}: {outcome}")
                continue
            report = outcome.report
            frames = f"{report.frames} frames of " if report.frames > 1 else ""
            size = "{}x{}".format(*report.size)
            lines += [f"Done: {bench.source.name}, {frames}{size}, in {report.seconds:.1f} s", *report.notes]
        if not self._work.cancelled() and (error := self._work.exception()):
            lines.append(f"The render stopped: {error}")
        elif len(self.outcomes) < len(self.benches):
            lines.append("Cancelled")
        return lines

    def _render_all(self) -> None:
        for bench in self.benches:
            output = Path(tempfile.mkdtemp(dir=self._folder)) / bench.output_name
            self._running = Render(bench.source, output, self.settings, bench.known_lens(self.settings.lens))
            try:
                if not (rendered := run_apart(self._running, self._cancel)):
                    shutil.rmtree(output.parent, ignore_errors=True)
                    return
                self.outcomes[bench] = rendered
            except StreamcorrectError as error:
                self.outcomes[bench] = _without_folders(str(error), bench.folder, output.parent)
        if len(outputs := self._outputs()) > 1:
            self._archive = _zipped(outputs, self._folder / "corrected.zip")

    def _outputs(self) -> list[Path]:
        return [outcome.report.output for outcome in self.outcomes.values() if isinstance(outcome, Rendered)]


def _without_folders(message: str, *folders: Path) -> str:
    for folder in folders:
        message = message.replace(f"{folder}{os.sep}", "")
    return message


def _zipped(files: Sequence[Path], path: Path) -> Path:
    with ZipFile(path, "w", strict_timestamps=False) as archive:
        for number, file in enumerate(files, 1):
            is_taken = file.name.casefold() in map(str.casefold, archive.namelist())
            archive.write(file, f"{number}/{file.name}" if is_taken else file.name)
    return path
