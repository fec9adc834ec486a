"""Plans the settings that change with time. Each range and each key is planned as if it held throughout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from streamcorrect.errors import LensError, SettingsError
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import ROUNDING, Footage, LensChoice, last_begun
from streamcorrect.plan.keys import KeyedViews, KeyView, value_at
from streamcorrect.plan.offline import OfflineViews, distinct_times
from streamcorrect.plan.planned import Plan
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.ranges import Window
from streamcorrect.plan.shots import Shot
from streamcorrect.settings import Settings
from streamcorrect.settings.values import keyword
from streamcorrect.views.aiming import aimed


def keyed_views(
    planner: Planner, origin: float, views_of: Callable[[Planner, tuple[float, float]], OfflineViews]
) -> tuple[KeyedViews, Planner]:
    """Return the views of the keys, and the planner that composes them. That planner has full strength, the keys' mean
    aim and their widest zoom."""
    settings = planner.settings
    unkeyed: dict[str, Any] = {
        "aim": settings.aim or (0.0, 0.0, 0.0),
        "zoom": settings.zoom,
        "strength": settings.strength,
    }
    tracks = {name: settings.keys_of(name) or [(0, value)] for name, value in unkeyed.items()}

    def fixed(**values: Any) -> Planner:
        plain = {name: tuple(value) if name == "aim" else float(value) for name, value in values.items()}
        return planner.with_settings(settings.model_copy(update=plain | {"key": ()}))

    numbers = {key.time: number for number, key in enumerate(settings.key, 1)}
    times, keys = sorted(numbers), []
    for earlier, time, later in zip([-inf, *times], times, [*times[1:], inf], strict=False):
        with naming(f"key {numbers[time]}"):
            own = fixed(**{name: value_at(track, time) for name, track in tracks.items()})
        aim = aimed(*own.layout.aim) if own.layout.aim else np.eye(3)
        keys.append(KeyView(origin + time, aim, views_of(own, (origin + earlier, origin + later)), own.composer))
    usual_aim = np.mean([aim for _, aim in tracks["aim"]], axis=0)
    usual = fixed(aim=usual_aim, zoom=min(zoom for _, zoom in tracks["zoom"]), strength=1)
    return KeyedViews(tuple(keys), tuple((origin + time, aim) for time, aim in tracks["aim"])), usual


def lens_of_range(settings: Settings, footage: Footage) -> LensChoice:
    if keyword(settings.lens) in ("auto", "conbo"):
        raise SettingsError("its lens cannot be found from the pictures; name one, or leave lens out")
    return choose_lens(settings.lens, footage, settings.profiles)


def with_ranges(whole: Plan, ranges: list[tuple[Window, Plan]]) -> Plan:
    """Add the ranges to a plan. Its shots are split at their edges, so that each part can report what is done to it."""
    start, end = whole.shots[0].start, whole.shots[-1].end
    edges = [edge.time for window, _ in ranges for edge in (window.opening, window.closing)]
    starts = distinct_times([*(shot.start for shot in whole.shots), *(time for time in edges if start < time < end)])

    def shot(start: float, end: float) -> Shot:
        owners = (plan for window, plan in ranges if window.opening.time <= start + ROUNDING < window.closing.time)
        return replace(last_begun(next(owners, whole).shots, start), start=start, end=end)

    shots = tuple(shot(*times) for times in pairwise([*starts, end]))
    notes = dict.fromkeys(note for plan in (whole, *(plan for _, plan in ranges)) for note in plan.notes)
    return replace(whole, shots=shots, notes=tuple(notes), ranges=tuple(ranges))


@contextmanager
def naming(entry: str) -> Iterator[None]:
    try:
        yield
    except (SettingsError, LensError) as error:
        raise type(error)(f"{entry}: {error}") from error
