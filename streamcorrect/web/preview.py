"""One frame before and after, with its overlays."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from streamcorrect.arrays import Array, Mask
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.media.frames import source_frame
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.edits import lens_of_range
from streamcorrect.pipeline.pictures import PicturePlanner
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.aim_zoom import aim_zoom
from streamcorrect.plan.fit import StillPlan
from streamcorrect.plan.keys import value_at
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.overlays import drawn
from streamcorrect.plan.planner import Planner
from streamcorrect.settings import Settings
from streamcorrect.settings.camera import STABILISER_TUNING
from streamcorrect.settings.edits import KEYED


@dataclass(frozen=True)
class Preview:
    before: Array
    after: Array
    notes: list[str]
    view: dict[str, Any]


def preview_of(
    frame: Array, time: float, footage: Footage, choice: LensChoice, settings: Settings, overlays: Collection[str]
) -> Preview:
    """Plan and render the footage's `frame` at that time on its own. It is upright, and of any size."""
    turn, size = footage.orientation, (frame.shape[1], frame.shape[0])
    settings, whole_clip = _held_at(time, settings), settings
    choice = (choice if settings.lens == whole_clip.lens else lens_of_range(settings, footage)).at(time)
    lens = choice.lens.scaled(turn.pair(size)).turned(turn)
    shape = settings.size if ":" in str(settings.size) else None
    if isinstance(settings.size, tuple):
        shape = "{}:{}".format(*settings.size)
    unsteadied = {name: Settings.model_fields[name].default for name in ("stabilise", "gyro", *STABILISER_TUNING)}
    for_one_frame = Settings.of(settings, size=shape, follow=settings.follows, follow_at=None, **unsteadied)
    planner = Planner(Footage(size), replace(choice, lens=lens), for_one_frame)
    pictures = PicturePlanner(planner)
    whole = pictures.plan(observation := pictures.observe(from_array(frame)))
    plan = StillPlan(whole.mesh(0), observation, whole.views.shot_at(0).fits[0][0])
    source, layout = source_frame(drawn(frame, plan, lens, overlays), time), planner.layout
    before, after = (
        render(source, mesh, layout, device_for(settings.device)) for mesh in (layout.unchanged, plan.mesh)
    )
    reasons = {name: _why_empty(name, plan, planner.settings) for name in overlays}
    notes = [f"The {name.title()} overlay is empty: {reason}" for name, reason in reasons.items() if reason]
    return Preview(before, after, [*whole.notes, *notes], view_of(layout, lens))


def view_of(layout: Layout, lens: Lens) -> dict[str, Any]:
    """Return what the page needs to aim by dragging: the tangents of half the view at zoom 1, the degrees that the
    lens sees, and how much the aim magnifies."""
    upright = layout.upright(lens)
    reach = replace(layout, zoom=1).plain_view(upright).reach
    return {"reach": reach, "seen": upright.field_of_view()[:2], "aim_zoom": aim_zoom(layout, lens)}


def _held_at(time: float, settings: Settings) -> Settings:
    """Return settings without ranges and keys that give the same view at that time."""
    spans = (span for span in settings.range if span.start <= time < span.until)
    now = next(map(settings.within, spans), settings)
    keyed = {name: value_at(keys, time).tolist() for name in KEYED if (keys := now.keys_of(name))}
    return Settings.of(now, **keyed, range=(), key=(), start=None, end=None)


def _why_nobody(people: Mask | None, settings: Settings) -> str | None:
    if people is None:
        reasons = {"Strength is 0": settings.strength == 0, "People is “Off”": settings.people == "off"}
        return next((reason for reason, holds in reasons.items() if holds), "this lens does not stretch people")
    return None if people.any() else "nobody was found in this frame"


def _why_empty(overlay: str, plan: StillPlan, settings: Settings) -> str | None:
    nobody, lines = _why_nobody(plan.observation.people, settings), plan.observation.lines
    if overlay == "mesh":
        return None
    if overlay == "people":
        return nobody
    if overlay == "lines" and lines is not None:
        return None if len(lines) else "no straight lines were found in this frame"
    if overlay == "lines":
        return f"lines are looked for only while people are reshaped, and {nobody or 'Follow people reshapes nobody'}"
    if plan.fit.restoring:
        return None
    return nobody or ("Follow people reshapes nobody" if settings.follows else "nobody is inside this view")
