"""One file to correct, and all that is asked for it."""

from dataclasses import dataclass, field
from pathlib import Path

from streamcorrect.jobs.chapters import Chapters
from streamcorrect.lens.footage import LensChoice
from streamcorrect.pipeline.analysis import Analysis
from streamcorrect.pipeline.passes import Progress
from streamcorrect.settings import Settings
from streamcorrect.workers import Workers


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    settings: Settings
    lens: LensChoice | None = None  # a lens that was passed as an object, and not by name
    save_warp: Path | None = None
    progress: Progress | None = None
    chapters: Chapters = Chapters()  # noqa: RUF009 (frozen)
    analysis: Analysis | Path | None = None  # the one that the user named; a folder holds those of many clips
    shared_analyses: Path | None = None  # a folder through which jobs on one recording share its analysis
    progress_folder: Path | None = None  # where finished ranges wait, if not beside the output
    workers: Workers = field(default_factory=Workers)

    @property
    def joined(self) -> tuple[Path, ...]:
        """The later files that go into the same output."""
        return self.chapters.after if self.settings.join else ()
