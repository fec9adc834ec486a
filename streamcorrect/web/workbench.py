"""One file of one visitor: its frames and its lenses. Nothing here is shared."""

import shlex
import shutil
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from threading import Event

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError
from streamcorrect.jobs.analysing import lens_of_file
from streamcorrect.jobs.apart import run_apart
from streamcorrect.jobs.outputs import beside, output_name
from streamcorrect.jobs.sources import read_footage
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.photos.stills import is_still
from streamcorrect.settings import Settings
from streamcorrect.web.frames import last_time, upright_frame


def lens_of(source: Path, name: str) -> LensChoice:
    """Visitors cannot name the server's files."""
    return lens_of_file(source, Settings.of(lens=name), on_disk=False)


class Workbench:
    def __init__(self, upload: Path, root: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=root))
        self.source = self.folder / upload.name
        self._searcher, self._stop_search = ThreadPoolExecutor(1, "lens"), Event()
        self._lenses: dict[str, Future[LensChoice | None]] = {}
        self._frame: tuple[float, Array] | None = None
        try:
            shutil.copyfile(upload, self.source)
            self.is_still, self.footage = is_still(self.source), read_footage(self.source)
            self.last_time = 0.0 if self.is_still else last_time(self.source)
        except (MediaError, OSError) as error:
            self.close()
            raise MediaError(str(error).replace(str(self.source), upload.name)) from error

    def close(self) -> None:
        self.stop_searching()
        self._searcher.shutdown()
        shutil.rmtree(self.folder, ignore_errors=True)

    def lens(self, name: str) -> LensChoice | None:
        """None while it is looked for, in the background and in place of any other."""
        if name not in self._lenses:
            self.stop_searching()
            search = partial(lens_of, self.source, name)
            self._lenses[name] = self._searcher.submit(run_apart, search, self._stop_search)
        return self._lenses[name].result() if self._lenses[name].done() else None

    def wait_for_lens(self, seconds: float) -> None:
        wait(self._lenses.values(), seconds)

    def known_lens(self, name: str) -> LensChoice | None:
        search = self._lenses.get(name)
        return search.result() if search and search.done() and not search.exception() else None

    def stop_searching(self) -> None:
        self._lenses = {name: search for name, search in self._lenses.items() if search.done()}
        self._stop_search.set()
        self._stop_search = Event()

    def frame(self, time: float) -> Array:
        if not self._frame or self._frame[0] != time:
            self._frame = time, upright_frame(self.source, time)
        return self._frame[1]

    @property
    def output_name(self) -> str:
        """A webcam's WebM would need AV1, which is slow to encode and which few editors read."""
        name = Path(output_name(self.source, self.is_still, None))
        return beside(self.source, name.with_suffix(".mp4").name if name.suffix.lower() == ".webm" else name.name).name

    def command(self, settings: Settings) -> str:
        """The same render, from a POSIX shell."""
        source, output = (
            f"./{name}" if name.startswith("-") else name for name in (self.source.name, self.output_name)
        )
        flags = [_flag(name, value) for name, value in settings.model_dump(exclude_defaults=True).items()]
        return shlex.join(["streamcorrect", "correct", source, "-o", output, *flags])


def _flag(name: str, value: object) -> str:
    if value is True:
        return f"--{name}"
    parts = value if isinstance(value, tuple) else (value,)
    return f"--{name}=" + ",".join(f"{part:g}" if isinstance(part, float) else str(part) for part in parts)
