"""Straighten wide-angle video as it streams, and keep people in shape."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamcorrect.errors import LensError, MediaError, SettingsError, StreamcorrectError

if TYPE_CHECKING:
    from streamcorrect.api.corrector import Corrector
    from streamcorrect.api.finding import analyse, find_lens
    from streamcorrect.api.warp import Warp
    from streamcorrect.jobs.batch import Outcome, correct_all
    from streamcorrect.jobs.files import correct
    from streamcorrect.jobs.report import Report
    from streamcorrect.lens.footage import LensChoice
    from streamcorrect.lens.model import Lens
    from streamcorrect.pipeline.analysis import Analysis
    from streamcorrect.plan.planned import Plan
    from streamcorrect.settings import Settings

__all__ = [
    "Analysis",
    "Corrector",
    "Lens",
    "LensChoice",
    "LensError",
    "MediaError",
    "Outcome",
    "Plan",
    "Report",
    "Settings",
    "SettingsError",
    "StreamcorrectError",
    "Warp",
    "analyse",
    "correct",
    "correct_all",
    "find_lens",
]

# Imported on first use, so that `streamcorrect --help` does not wait for NumPy, PyAV and OpenCV.
_HOMES = {
    "Analysis": "pipeline.analysis",
    "Corrector": "api.corrector",
    "Lens": "lens.model",
    "LensChoice": "lens.footage",
    "Outcome": "jobs.batch",
    "Plan": "plan.planned",
    "Report": "jobs.report",
    "Settings": "settings",
    "Warp": "api.warp",
    "analyse": "api.finding",
    "correct": "jobs.files",
    "correct_all": "jobs.batch",
    "find_lens": "api.finding",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
