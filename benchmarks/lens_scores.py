"""Scoring the lens that was chosen against the true one, for the two lens benchmarks."""

from collections.abc import Iterable

import numpy as np

from streamcorrect import Lens
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.pictured import ASSUMED_FOV
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.research.evaluation.tables import Row


def summary(name: str, trials: Iterable[tuple[LensChoice, Lens]], focal_known: bool = True) -> Row:
    """Lens errors are of the corrected cases, and focal errors of all whose focal length was not merely assumed."""
    before, after, focal_errors, honest = [], [], [], []
    for choice, true in trials:
        lens, error = choice.lens, distance(choice.lens, true)
        before.append(distance(Lens.rectilinear(true.size, 80), true))
        if not isinstance(lens.projection, Rectilinear):
            after.append(error)
        if focal_known and not np.isclose(lens.field_of_view()[2], ASSUMED_FOV):
            focal_errors.append(100 * abs(lens.focal[1] / true.focal[1] - 1))
        if choice.uncertainty:
            honest.append(error < 2 * choice.uncertainty)
    return {
        "footage": name,
        "cases": str(len(before)),
        "corrected": str(len(after)),
        "before": f"{np.median(before):.0f}",
        "after: median / p90 / worst": _percentiles(after, (50, 90, 100)),
        "within twice the stated": f"{sum(honest)} of {len(honest)}",
        "focal error, %: median / p90": _percentiles(focal_errors, (50, 90)) + f" ({len(focal_errors)})" * focal_known,
    }


def _percentiles(values: list[float], shares: tuple[int, ...]) -> str:
    return " / ".join(f"{value:.1f}" for value in np.percentile(values, shares)) if values else "–"
