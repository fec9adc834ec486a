"""`Analysis`: what was measured of a recording. It is plain data, and holds no pixels."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.errors import SettingsError
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.pipeline.instruments import student_threads
from streamcorrect.pipeline.method import Method
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.recording import Chapter
from streamcorrect.plan.planner import Planner
from streamcorrect.settings import Settings

if TYPE_CHECKING:
    from streamcorrect.pipeline.findings import Findings
    from streamcorrect.plan.planned import Plan

Observations = tuple[PackedObservation, ...]


@dataclass(frozen=True, eq=False)
class KeyframePass:
    """The results of the quick pass, which makes about one observation a second. Unmeasured parts are None."""

    cuts: tuple[float, ...]  # the time of each later shot's first frame
    people: Observations | None = None
    lines: Observations | None = None


@dataclass(frozen=True, eq=False)
class FramePass:
    """The results of the pass over every frame. Its cuts include those that keyframes hide, as within one room."""

    cuts: tuple[float, ...]
    motion: CameraMotion  # a camera at rest, unless `is_tracked`
    is_tracked: bool
    graphics: tuple[float, ...] = ()  # the start time of each shot that no camera filmed
    subjects: Observations | None = None
    downs: Observations | None = None


@dataclass(frozen=True, eq=False)
class Analysis:
    """The measurements of a recording. They depend on the files and the method, and never on the output wanted.

    Times are seconds from the start of the recording."""

    chapters: tuple[Chapter, ...]
    method: Method
    footage: Footage
    span: tuple[float, float]  # the start and end of the part that was observed
    lens: LensChoice
    keyframe_pass: KeyframePass | None = None
    frame_pass: FramePass | None = None

    @property
    def duration(self) -> float:
        return sum(chapter.duration for chapter in self.chapters)

    @property
    def parts(self) -> Needs:
        """The parts that have been measured."""
        sparse, dense = self.keyframe_pass, self.frame_pass
        return Needs(
            people=bool(sparse and sparse.people is not None),
            lines=bool(sparse and sparse.lines is not None),
            motion=bool(dense and dense.is_tracked),
            subjects=bool(dense and dense.subjects is not None),
            downs=bool(dense and dense.downs is not None),
            cuts=bool(dense),
        )

    @property
    def shots(self) -> "list[Findings]":
        """The findings for each shot."""
        from streamcorrect.pipeline.findings import findings_of

        return findings_of(self)

    def plan(self, settings: Settings | None = None, /, **changes: Any) -> "Plan":
        """Plan a correction, without reading any video. Keywords are the fields of `Settings`."""
        from streamcorrect.pipeline.planning import plan

        settings = Settings.of(settings, **changes)
        if conflict := self.method.conflict(settings):
            raise SettingsError(f"this analysis cannot be used: {conflict}")
        return plan(Planner(self.footage, self.lens, settings, threads=student_threads()), self)

    def start_of(self, chapter: Chapter) -> float:
        """Return when a chapter begins in the analysed recording, which may have had more chapters than are at hand."""
        if chapter in self.chapters:
            return chapter.start
        return next((own.start for own in self.chapters if own.digest == chapter.digest), chapter.start)

    def save(self, path: str | PathLike[str], overwrite: bool = True) -> None:
        from streamcorrect.pipeline.storage import save

        save(self, Path(path), overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Analysis":
        from streamcorrect.pipeline.storage import load

        return load(cls, Path(path))
