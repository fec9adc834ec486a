"""Remembers on disk how a trial of the hardware went, for as long as the card, driver and libraries stay the same."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from streamcorrect.atomic import atomic_path
from streamcorrect.graphics import cards_and_drivers

Verdict = TypeVar("Verdict")

_FORMAT = 1
_PASS_LASTS = 30 * 86400  # seconds
_FAILURE_LASTS = 600  # the card may only have been busy, or full


def remembered(
    question: Sequence[object],
    trial: Callable[[], Verdict],
    libraries: Sequence[str] = (),
    is_pass: Callable[[Verdict], bool] = bool,
) -> Verdict:
    """Return the verdict that `trial` gave earlier, or run it. A trial that raises leaves no verdict.

    `question` names the trial and all that it depends on, in parts whose `str` is the same in every process.
    `libraries` names the distributions whose versions matter. The verdict is plain JSON, so it holds no tuple."""
    versions = [installed_version(name) for name in ("streamcorrect", *libraries)]
    key = json.dumps([_FORMAT, question, versions, cards_and_drivers()], default=str)
    path = _folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        if 0 <= time.time() - stored["time"] < (_PASS_LASTS if stored["passed"] else _FAILURE_LASTS):
            return stored["verdict"]
    verdict = trial()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as partial:
            partial.write_text(json.dumps({"time": time.time(), "passed": is_pass(verdict), "verdict": verdict}))
    _remove(lambda old: time.time() - old.stat().st_mtime > _PASS_LASTS)
    return verdict


def forget(passes: bool = False) -> None:
    """Have every trial that failed run again, and with `passes` the others too."""
    _remove(lambda path: passes or not json.loads(path.read_bytes())["passed"])


def _remove(is_unwanted: Callable[[Path], bool]) -> None:
    for path in _folder().glob(f"{'[0-9a-f]' * 64}.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if is_unwanted(path):
                path.unlink()


def _folder() -> Path:
    return Path(os.environ.get("STREAMCORRECT_VERDICTS") or user_cache_path("streamcorrect") / "verdicts")


@cache
def installed_version(distribution: str) -> str | None:
    """None where it is not installed, as in a checkout that is only on the path."""
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None
