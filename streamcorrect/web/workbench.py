"""One visitor's file: its lens, previews of single frames, and the full render. Nothing here is shared."""

import shlex
import shutil
import tempfile
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from streamcorrect.arrays import Array
from streamcorrect.driver import Driver
from streamcorrect.errors import MediaError, StreamcorrectError
from streamcorrect.jobs.files import correct
from streamcorrect.jobs.outputs import beside, output_name
from streamcorrect.jobs.report import Report
from streamcorrect.jobs.sources import read_footage
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.media.frames import source_frame
from streamcorrect.media.picture import from_array, from_frame
from streamcorrect.media.preview import write_preview
from streamcorrect.media.reader import open_clip
from streamcorrect.media.stills import is_still, read_still
from streamcorrect.plan.overlays import drawn
from streamcorrect.settings import Settings
from streamcorrect.warp.mesh import to_pixels, unit_grid
from streamcorrect.warp.thumbnail import Thumbnailer

_PREVIEW_SIDE = 1280
_RENDER_SHARE = 0.8  # of the progress bar; the rest is the browser's copy


class Cancelled(StreamcorrectError):
    pass


@dataclass(frozen=True)
class Render:
    report: Report
    preview: Path | None  # for a clip


class Workbench:
    def __init__(self, upload: Path, root: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=root))
        self.source = self._folder / upload.name
        self.cancel = threading.Event()
        try:
            shutil.copyfile(upload, self.source)
            self.footage, self.is_still, self.duration = read_footage(self.source), is_still(self.source), 0.0
            if not self.is_still:
                with open_clip(self.source) as clip:
                    self.duration = max(clip.duration - float(2 / clip.rate), 0)
        except (MediaError, OSError) as error:
            self.close()
            raise MediaError(str(error).replace(str(self.source), upload.name)) from error
        self._lenses: dict[str, LensChoice] = {}
        self._frame: tuple[float, Array] | None = None

    def close(self) -> None:
        self.cancel.set()
        shutil.rmtree(self._folder, ignore_errors=True)

    def lens(self, spec: str) -> LensChoice:
        if spec not in self._lenses:
            self._lenses[spec] = choose_lens(spec, self.footage, on_disk=False)
        return self._lenses[spec]

    def preview(self, settings: Settings, time: float, overlays: Collection[str]) -> tuple[Array, Array]:
        """An upright frame before and after, in RGB."""
        choice, before = self.lens(settings.lens), self._upright_frame(time)
        turn, size = self.footage.orientation, (before.shape[1], before.shape[0])
        choice = replace(choice, lens=choice.lens_at(time).scaled(turn.pair(size)).turned(turn), changes=())
        driver = Driver(Footage(size), choice, settings)
        plan = driver.still(from_array(before))
        before = drawn(before, plan, choice.lens, overlays) if overlays else before
        return before, driver.render(source_frame(before, time), plan.mesh)

    def render(self, settings: Settings, progress: Callable[[float], object]) -> Render:
        """`progress` gets the share done. Setting `cancel` stops it."""

        def stage(start: float, share: float) -> Callable[[int, int | None], None]:
            def step(done: int, total: int | None) -> None:
                if self.cancel.is_set():
                    raise Cancelled("cancelled")
                progress(start + share * min(done / (total or done + 100), 1))

            return step

        self.cancel.clear()
        output, lens = self._output(), self.lens(settings.lens)
        report = correct(self.source, output, settings, lens=lens, overwrite=True, progress=stage(0, _RENDER_SHARE))
        if self.is_still:
            return Render(report, None)
        preview = Path(tempfile.mkdtemp(dir=self._folder)) / "preview.mp4"
        write_preview(output, preview, stage(_RENDER_SHARE, 1 - _RENDER_SHARE))
        return Render(report, preview)

    def command(self, settings: Settings) -> str:
        """The same render, from a POSIX shell."""
        names = [f"./{path.name}" if path.name.startswith("-") else path.name for path in (self.source, self._output())]
        flags = [f"--{name}={value}" for name, value in settings.model_dump(exclude_defaults=True).items()]
        return shlex.join(["streamcorrect", "correct", names[0], "-o", names[1], *flags])

    def _output(self) -> Path:
        """A webcam's WebM would need AV1, which is slow to encode and which few editors read."""
        name = Path(output_name(self.source, self.is_still, None))
        return beside(self.source, name.with_suffix(".mp4").name if name.suffix.lower() == ".webm" else name.name)

    def _upright_frame(self, time: float) -> Array:
        if self._frame and self._frame[0] == time:
            return self._frame[1]
        if self.is_still:
            picture = from_array(read_still(self.source).pixels)
        else:
            with open_clip(self.source, start=min(time, self.duration)) as clip:
                picture = from_frame(clip.first, clip.siting)
        turn = self.footage.orientation
        width, height = turn.pair((picture.size[0] * self.footage.pixel_aspect, picture.size[1]))
        scale = min(1, _PREVIEW_SIDE / max(width, height))
        whole = turn.upright(to_pixels(unit_grid((3, 3)), picture.size))
        rgb = Thumbnailer(whole, (max(2, round(width * scale)), max(2, round(height * scale))))(picture)
        self._frame = time, rgb
        return rgb
