"""One file to correct, and all that is asked for it."""

from dataclasses import dataclass
from pathlib import Path

from streamcorrect.jobs.chapters import Chapters
from streamcorrect.lens.footage import LensChoice
from streamcorrect.pipeline.analysis import Analysis
from streamcorrect.pipeline.passes import Progress
from streamcorrect.settings import Settings


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    settings: Settings
    lens: LensChoice | None = None  # one that was handed over as a value
    save_warp: Path | None = None
    progress: Progress | None = None
    chapters: Chapters = Chapters()  # noqa: RUF009 (frozen)
    analysis: Analysis | Path | None = None  # that the user named; a folder holds those of many clips
    shared_analyses: Path | None = None  # a folder in which the chapters of a recording leave theirs for each other

    @property
    def joined(self) -> tuple[Path, ...]:
        """The later files that go into the same output."""
        return self.chapters.after if self.settings.join else ()
