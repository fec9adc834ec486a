"""One file of one visitor, and what is made to show it: a small copy, an analysis and plans."""

import hashlib
import os
import secrets
import shutil
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from threading import Lock, Semaphore

from streamcorrect.arrays import Array
from streamcorrect.errors import StreamcorrectError
from streamcorrect.jobs.apart import run_apart
from streamcorrect.jobs.outputs import beside, output_name
from streamcorrect.jobs.sources import read_footage
from streamcorrect.lens.footage import Footage
from streamcorrect.media.encode.preview import write_preview
from streamcorrect.media.photos.stills import is_still
from streamcorrect.pipeline.needs import EVERYTHING, Needs
from streamcorrect.settings import MEASURING, Settings
from streamcorrect.web.command import command_for
from streamcorrect.web.edits import Edits
from streamcorrect.web.frames import last_time, upright_frame
from streamcorrect.web.measuring import QUICK_PARTS, Measure, Measured
from streamcorrect.web.places import Place
from streamcorrect.web.playback import Playback
from streamcorrect.web.render import Render, Rendered, free_name
from streamcorrect.web.tasks import Tally, Task

_LONG = 10  # seconds; a longer clip gets a quick analysis first
_PLANS_KEPT = 2  # the player uses the last one until the next has arrived


class Workbench:
    """Nothing is read until it is needed, since a card may hold a thousand files."""

    def __init__(self, place: Place, root: Path) -> None:
        self.id, self.place = secrets.token_hex(8), place
        self.folder = root / self.id
        self.proxy = self.folder / "proxy.mp4"
        self.shown_at = 0.0
        self.rendering: tuple[Settings, Task[Rendered]] | None = None
        self.left_out = False  # whether the last request to render it was refused
        self._rendered: Rendered | None = None
        self._threads, self._planning = ThreadPoolExecutor(2, "prepare"), Lock()
        self._copying: Task[list[float]] | None = None
        self._measuring: dict[tuple[str, Needs], Task[Measured]] = {}
        self._playbacks: dict[str, Playback] = {}
        self._frame: tuple[float, Array] | None = None

    @cached_property
    def edits(self) -> Edits:
        return Edits(self.place)

    @cached_property
    def footage(self) -> Footage:
        return read_footage(self.place.source).facts

    @cached_property
    def is_still(self) -> bool:
        return is_still(self.place.source)

    @cached_property
    def last_time(self) -> float:
        return 0.0 if self.is_still else last_time(self.place.source)

    @cached_property
    def unreadable(self) -> str | None:
        """Why the file or its settings file cannot be read, if that is so."""
        try:
            _ = self.footage, self.last_time, self.edits
        except (StreamcorrectError, OSError) as error:
            return self.without_folders(str(error))
        return None

    def without_folders(self, message: str) -> str:
        for folder in (*self.place.state.glob("render-*"), self.place.outputs, self.place.source.parent, self.folder):
            message = message.replace(f"{folder}{os.sep}", "")
        return message

    def prepare(self) -> None:
        """Start whatever is still needed to show the file, and stop what no longer is."""
        self.shown_at = time.monotonic()
        if not self.is_still and not self._copying:
            tally = self._tally()
            copy = partial(_write_proxy, self.place.source, self.proxy, tally)
            self._copying = Task(partial(run_apart, copy), self._threads, tally)
        for key in [key for key, task in self._measuring.items() if key[0] != self._method and not task.is_done]:
            self._measuring.pop(key).cancel()
        for needs in (QUICK_PARTS, EVERYTHING) if self.last_time > _LONG else (EVERYTHING,):
            if (self._method, needs) not in self._measuring:
                measure = self._measure(self.edits.for_render, needs)
                self._measuring[self._method, needs] = Task(partial(run_apart, measure), self._threads, measure.tally)
            if not self._measuring[self._method, needs].result:
                break

    def rest(self) -> None:
        """Stop preparing, and free the plans, since another file is shown."""
        for key in [key for key, task in self._measuring.items() if not task.is_done]:
            self._measuring.pop(key).cancel()
        if self._copying and not self._copying.is_done:
            self._copying.cancel()
            self._copying = None
        self._playbacks, self._frame = {}, None

    def close(self) -> None:
        self.rest()
        if self.rendering:
            self.rendering[1].cancel()
        self._threads.shutdown()
        shutil.rmtree(self.folder, ignore_errors=True)
        if not self.place.is_local:
            shutil.rmtree(self.place.outputs.parent, ignore_errors=True)

    @property
    def analysing(self) -> Task[Measured] | None:
        """The latest stage of the analysis that the settings call for."""
        return self._measuring.get((self._method, EVERYTHING)) or self._measuring.get((self._method, QUICK_PARTS))

    @property
    def copying(self) -> Task[list[float]] | None:
        return self._copying

    @property
    def measured(self) -> Measured | None:
        stages = (self._measuring.get((self._method, needs)) for needs in (EVERYTHING, QUICK_PARTS))
        return next((stage.result for stage in stages if stage and stage.result), None)

    @property
    def times(self) -> list[float] | None:
        """The time of each frame, once the small copy has been made."""
        return self._copying.result if self._copying else None

    def frame(self, seconds: float) -> Array:
        if not (last := self._frame) or last[0] != seconds:
            last = self._frame = seconds, upright_frame(self.place.source, seconds)
        return last[1]

    @property
    def plan_name(self) -> str | None:
        """A name that changes whenever the plan would, or None while no plan can be made."""
        measured, settings = self.measured, self._untrimmed
        if not (measured and measured.analysis and self.times) or self.edits.problem:
            return None
        if not Needs.of(settings, measured.analysis.lens) <= measured.analysis.parts:
            return None
        return hashlib.sha256(f"{measured.analysis.parts}{settings.to_toml()}".encode()).hexdigest()[:16]

    def playback(self, name: str) -> Playback | None:
        """Return the plan of that name, and make it if it is the current one."""
        if known := self._playbacks.get(name):
            return known
        with self._planning:
            measured, settings, times = self.measured, self._untrimmed, self.times
            if name not in self._playbacks and measured and times and name == self.plan_name:
                kept = list(self._playbacks.items())[1 - _PLANS_KEPT :]
                self._playbacks = dict(kept) | {name: Playback(measured, settings, times)}
            return self._playbacks.get(name)

    @property
    def is_rendering(self) -> bool:
        return bool(self.rendering and not self.rendering[1].is_done)

    @property
    def rendered(self) -> Rendered | None:
        """The last render that finished. It is kept until another has."""
        return (self.rendering and self.rendering[1].result) or self._rendered

    @property
    def is_up_to_date(self) -> bool:
        rendered = self.rendered
        return bool(rendered and rendered.settings == self.edits.for_render and rendered.report.output.exists())

    def render(self, queue: Executor, turns: Semaphore) -> None:
        self.left_out = bool(self.unreadable or self.edits.problem)
        if self.left_out or self.is_rendering or self.is_up_to_date:
            return
        settings, whole, tally = self.edits.for_render, self._measuring.get((self._method, EVERYTHING)), self._tally()
        name = f"render-{secrets.token_hex(6)}"
        copy = self.folder / (name + (".jpg" if self.is_still else ".mp4"))
        measure, staging = self._measure(settings, EVERYTHING), self.place.state / name
        last = self._rendered = self.rendered
        outdated = () if not last else (last.copy,) if self.place.is_local else (last.copy, last.report.output)
        render = Render(measure, whole.result if whole else None, self._output, staging, copy, tally, outdated)
        self.rendering = settings, Task(partial(render.run, turns), queue, tally)

    @property
    def command(self) -> str:
        place, edits = self.place, self.edits
        paths = (place.source, free_name(self._output), place.settings_file)
        if not place.is_local:
            paths = (Path(place.name), Path(self._output.name), Path(place.settings_file.name))
        line = command_for(paths[0], paths[1], edits.settings, paths[2], self.is_still)
        if edits.undone:
            return f"# First take {', '.join(edits.undone)} out of the settings file beside the clip.\n{line}"
        return line

    @property
    def _output(self) -> Path:
        """A webcam's WebM would need AV1, which is slow to encode and which few editors read."""
        name = Path(output_name(self.place.source, self.is_still, None))
        name = name.with_suffix(".mp4") if name.suffix.lower() == ".webm" else name
        return self.place.outputs / beside(self.place.source, name.name).name

    @property
    def _method(self) -> str:
        return repr(self.edits.settings.model_dump(include=set(MEASURING)))

    @property
    def _untrimmed(self) -> Settings:
        return self.edits.settings.model_copy(update={"start": None, "end": None})

    def _measure(self, settings: Settings, needs: Needs) -> Measure:
        return Measure(self.place.source, settings, self.place.state, self._tally(), needs)

    def _tally(self) -> Tally:
        self.folder.mkdir(exist_ok=True)
        return Tally(self.folder / f"progress-{secrets.token_hex(6)}")


def _write_proxy(source: Path, proxy: Path, tally: Tally) -> list[float]:
    return write_preview(source, proxy, tally.stage())
