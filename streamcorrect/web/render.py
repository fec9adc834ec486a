"""One file's render, with copies that a browser shows. It runs in a process of its own, so Cancel is prompt."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from streamcorrect.jobs.files import correct
from streamcorrect.jobs.report import Report
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.encode.preview import write_preview
from streamcorrect.media.photos.stills import is_still
from streamcorrect.pipeline.passes import Progress
from streamcorrect.settings import Settings
from streamcorrect.web.frames import as_jpeg, upright_frame
from streamcorrect.web.workbench import lens_of

_CORRECTING = 0.8  # of the progress; the rest is the browser's copies
_UNKNOWN_LEFT = 100  # frames


@dataclass(frozen=True)
class Rendered:
    report: Report
    photo: Path | None = None
    clip: Path | None = None
    original: Path | None = None  # to play beside a stabilised clip


@dataclass(frozen=True)
class Render:
    """All that it writes is beside its `output`."""

    source: Path
    output: Path
    settings: Settings
    lens: LensChoice | None = None

    def __call__(self) -> Rendered:
        lens = self.lens or lens_of(self.source, self.settings.lens)
        report = correct(self.source, self.output, self.settings, lens=lens, progress=self._stage(0, _CORRECTING))
        if is_still(self.source):
            photo = self.output.with_name("after.jpg")
            photo.write_bytes(as_jpeg(upright_frame(self.output)))
            return Rendered(report, photo=photo)
        copies = {self.output: self.output.with_name("after.mp4")}
        if self.settings.stabilise != "off":
            copies[self.source] = self.output.with_name("before.mp4")
        share = (1 - _CORRECTING) / len(copies)
        for index, (clip, copy) in enumerate(copies.items()):
            write_preview(clip, copy, self._stage(_CORRECTING + index * share, share))
        return Rendered(report, clip=copies[self.output], original=copies.get(self.source))

    @property
    def percent_done(self) -> int:
        with suppress(OSError):
            return self._tally.stat().st_size
        return 0

    @property
    def _tally(self) -> Path:
        """It grows by a byte for each percent, so another process never reads half a number."""
        return self.output.with_name("progress")

    def _stage(self, start: float, share: float) -> Progress:
        def step(done: int, total: int | None) -> None:
            percent = int(100 * (start + share * min(done / (total or done + _UNKNOWN_LEFT), 1)))
            with self._tally.open("ab") as tally:
                tally.write(bytes(max(percent - tally.tell(), 0)))

        return step
