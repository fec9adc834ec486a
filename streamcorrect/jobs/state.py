"""What a batch remembers of each output, in a hidden folder beside it, so that the same command can carry on."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from streamcorrect.atomic import atomic_path, rename
from streamcorrect.errors import MediaError
from streamcorrect.pipeline.method import logs_read
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

STATE_VERSION = 1
STATE_FOLDER = ".streamcorrect"
_NO_EFFECT = {"overwrite", "device"}
_CLOCK_SLACK = 2.0  # seconds; FAT rounds file times this coarsely


def is_our_output(path: Path) -> bool:
    return Record(path).path.exists()


def name_key(output: Path) -> str:
    return hashlib.sha256(output.name.casefold().encode(errors="surrogatepass")).hexdigest()[:24]


def fingerprint(sources: Sequence[Path], settings: Settings, measured: Sequence[str] = ()) -> str:
    """Hash everything that decides an output. Defaults are left out, so that a new setting does not outdate old work.
    Inputs go by name and not by path, so that a card may be mounted elsewhere. `measured` has the flags of a
    saved analysis that differ from the settings."""
    lenses = dict.fromkeys(Path(each.lens).expanduser() for each in settings.at_any_time)
    named = (*lenses, settings.weights, settings.detector_weights, settings.lut)
    read = [*(path for path in named if path and path.is_file()), *logs_read(sources, settings)]
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in read] + list(measured)
    inputs = [(path.name, path.stat().st_size, round(path.stat().st_mtime)) for path in sources if path.exists()]
    chosen = settings.model_dump(mode="json", exclude=_NO_EFFECT, exclude_defaults=True)
    return hashlib.sha256(json.dumps([inputs, contents, chosen], sort_keys=True).encode()).hexdigest()


class Record:
    """The record of the last two files that we wrote under one name. It is saved before a new file takes that name, so
    whichever file is there is known, however the run is killed."""

    def __init__(self, output: Path) -> None:
        self._output = output
        self.path = output.parent / STATE_FOLDER / f"{name_key(output)}.json"
        self.progress_folder = self.path.with_suffix(".ranges")
        self._staging = self.path.with_suffix("")

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.path.with_suffix(".lock"))

    def entry(self) -> dict[str, Any] | None:
        """Return the entry for the file that is there now, or None if it is absent, is not ours, or has been edited."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored, now = json.loads(self.path.read_bytes()), self._output.stat()
            if stored["version"] > STATE_VERSION:
                raise MediaError(f"a newer streamcorrect wrote {self._output}")
            for entry in stored["outputs"]:
                if entry["bytes"] == now.st_size and abs(entry["modified"] - now.st_mtime) <= _CLOCK_SLACK:
                    return dict(entry)
        return None

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a path for the new output, once no other run is at work on it. Whatever a killed run left is
        removed."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = self._lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another run, which is writing %s", self._output)
            held = self._lock.acquire()
        with held:
            try:
                shutil.rmtree(self._staging, ignore_errors=True)
                self._staging.mkdir()
                yield self._staging / f"output{self._output.suffix}"
            finally:
                shutil.rmtree(self._staging, ignore_errors=True)

    def clear_staging(self) -> None:
        """Remove the staging folder, unless another run is using it."""
        if self._staging.exists():
            with suppress(OSError), self._lock.acquire(blocking=False):
                shutil.rmtree(self._staging, ignore_errors=True)

    def commit(self, staged: Path, source: Path, made_by: str, overwrite: bool, left_alone: str | None) -> None:
        """Record the staged file and move it into place. Without `overwrite`, it replaces only our own earlier output
        of the same source."""
        facts = {"bytes": staged.stat().st_size, "modified": staged.stat().st_mtime, "source": source_id(source)}
        facts |= {"fingerprint": made_by} | ({"left_alone": left_alone} if left_alone else {})
        earlier = self.entry()
        outputs = [facts, *filter(None, [earlier])]
        with atomic_path(self.path) as partial:
            partial.write_text(json.dumps({"version": STATE_VERSION, "name": self._output.name, "outputs": outputs}))
        rename(staged, self._output, overwrite or bool(earlier and earlier["source"] == facts["source"]))


def source_id(source: Path) -> str:
    """Return a hash that tells a file from its namesake on another card, whose output must not be replaced."""
    with source.open("rb") as file:
        return hashlib.sha256(file.read(1 << 20) + str(source.stat().st_size).encode()).hexdigest()[:24]
