"""One frame before and after, with its overlays."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from streamcorrect.arrays import Array, Mask
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.media.frames import source_frame
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.pictures import PicturePlanner
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.fit import StillPlan
from streamcorrect.plan.overlays import drawn
from streamcorrect.plan.planner import Planner
from streamcorrect.settings import Settings


@dataclass(frozen=True)
class Preview:
    before: Array
    after: Array
    notes: list[str]
    angles: dict[str, tuple[float, ...]]


def preview_of(
    frame: Array, time: float, footage: Footage, choice: LensChoice, settings: Settings, overlays: Collection[str]
) -> Preview:
    """`frame` is the footage's at that time, upright and of any size."""
    turn, size = footage.orientation, (frame.shape[1], frame.shape[0])
    choice = choice.at(time)
    lens = choice.lens.scaled(turn.pair(size)).turned(turn)
    shape = settings.size if ":" in str(settings.size) else None
    for_one_frame = Settings.of(settings, size=shape, stabilise="off", smoothness=Settings().smoothness)
    planner = Planner(Footage(size), replace(choice, lens=lens), for_one_frame)
    pictures = PicturePlanner(planner)
    whole = pictures.plan(observation := pictures.observe(from_array(frame)))
    plan = StillPlan(whole.mesh(0), observation, whole.views.shot_at(0).fits[0][0])
    before = drawn(frame, plan, lens, overlays)
    after = render(source_frame(before, time), plan.mesh, planner.layout, device_for(settings.device))
    reasons = {name: _why_empty(name, plan, planner.settings) for name in overlays}
    notes = [f"The {name.title()} overlay is empty: {reason}" for name, reason in reasons.items() if reason]
    return Preview(before, after, [*whole.notes, *notes], planner.angles)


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
    return nobody or ("Follow people reshapes nobody" if settings.follow else "nobody is inside this view")
