"""What a batch remembers of each output, in a hidden folder beside it, so that the same command can carry on."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from streamcorrect.atomic import atomic_path
from streamcorrect.errors import MediaError
from streamcorrect.settings import Settings

STATE_VERSION = 1
_FOLDER = ".streamcorrect"
_NO_EFFECT = {"overwrite", "device"}
_CLOCK_SLACK = 2.0  # seconds; FAT rounds file times this coarsely


def is_our_output(path: Path) -> bool:
    return Record(path).path.exists()


def fingerprint(sources: Iterable[Path], settings: Settings) -> str:
    """Of all that decides an output. Defaults are left out, so that a new setting does not outdate old work; and
    inputs go by name, so that a card may be mounted elsewhere."""
    named = (Path(settings.lens).expanduser(), settings.weights, settings.detector_weights)
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in named if path and path.is_file()]
    inputs = [(path.name, path.stat().st_size, round(path.stat().st_mtime)) for path in sources if path.exists()]
    chosen = settings.model_dump(mode="json", exclude=_NO_EFFECT, exclude_defaults=True)
    return hashlib.sha256(json.dumps([inputs, contents, chosen], sort_keys=True).encode()).hexdigest()


class Record:
    """The last two files that we put under one name. It is written before the new one takes that name, so whenever we
    are killed, whichever is there is known."""

    def __init__(self, output: Path) -> None:
        self._output = output
        key = hashlib.sha256(output.name.casefold().encode(errors="surrogatepass")).hexdigest()[:24]
        self.path = output.parent / _FOLDER / f"{key}.json"

    def entry(self) -> dict[str, Any] | None:
        """What we know of the file that is there now; None if it is absent, someone else's, or has been edited."""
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
        """Where to write the new output. Whatever a killed run left there is removed."""
        folder = self.path.with_suffix("")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder / f"output{self._output.suffix}"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def commit(self, staged: Path, source: Path, made_by: str) -> None:
        facts = {"bytes": staged.stat().st_size, "modified": staged.stat().st_mtime, "source": source_id(source)}
        outputs = [facts | {"fingerprint": made_by}, *filter(None, [self.entry()])]
        with atomic_path(self.path) as partial:
            partial.write_text(json.dumps({"version": STATE_VERSION, "name": self._output.name, "outputs": outputs}))
        staged.replace(self._output)


def source_id(source: Path) -> str:
    """Tells a file from its namesake on another card, whose output must not be replaced."""
    with source.open("rb") as file:
        return hashlib.sha256(file.read(1 << 20) + str(source.stat().st_size).encode()).hexdigest()[:24]
