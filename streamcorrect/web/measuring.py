"""The job that analyses a file for the page."""

from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.jobs.analyses import matching_analysis, saved_analyses, shared_name
from streamcorrect.jobs.analysing import lens_of_file, measuring_settings, recording_of
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.photos.stills import is_still
from streamcorrect.pipeline.analysing import analyse
from streamcorrect.pipeline.analysis import Analysis
from streamcorrect.pipeline.needs import EVERYTHING, Needs
from streamcorrect.pipeline.recording import Recording
from streamcorrect.settings import Settings
from streamcorrect.web.tasks import Tally

#: The parts that keyframes alone give, in a fraction of the time of the rest.
QUICK_PARTS = Needs(people=True, lines=True)


@dataclass(frozen=True)
class Measured:
    lens: LensChoice  # on the file's own clock
    analysis: Analysis | None = None  # a photo has none
    span: tuple[float, float] = (0, inf)  # of this file, in the recording that was analysed


@dataclass(frozen=True)
class Measure:
    """Whole analyses are kept in the `store`, where the recording's other chapters and later runs find them."""

    source: Path
    settings: Settings
    store: Path
    tally: Tally
    needs: Needs = EVERYTHING

    def __call__(self) -> Measured:
        if is_still(self.source):
            return Measured(lens_of_file(self.source, self.settings))
        settings = measuring_settings(self.source, self.settings)
        recording = recording_of(self.source, settings, must_be_flat=True)
        analysis, own = self._analysis(recording, settings), recording.chapters[self.source]
        span = (own.start, own.start + (own.duration or inf))
        return Measured(analysis.lens.delayed(recording.origin), analysis, span)

    def _analysis(self, recording: Recording, settings: Settings) -> Analysis:
        stored = self.store / shared_name(recording)
        for path in (stored, *saved_analyses(list(recording.starts))):
            if saved := matching_analysis(path, recording, settings, EVERYTHING):
                return saved
        analysis = analyse(recording, settings, needs=self.needs, progress=self.tally.stage())
        if self.needs == EVERYTHING:
            with suppress(OSError, MediaError):  # it only saves time later
                self.store.mkdir(parents=True, exist_ok=True)
                analysis.save(stored)
        return analysis
