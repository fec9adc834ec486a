"""A summary of footage becomes the one view that suits all of it.

A fit has two stages: the border expands to keep heads and burnt-in text in view, and a flow restores people's shape.
The result is checked, and a stage that does harm is weakened or dropped.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import ForwardFlow, Mesh
from streamcorrect.geometry.mesh import invert, mask_at, nodes_for, regrid, to_units, unfolded
from streamcorrect.lens.model import Lens
from streamcorrect.networks.rectangler import Rectangler
from streamcorrect.networks.student import Student
from streamcorrect.plan.fit_check import FitCheck
from streamcorrect.plan.framing import Framing, Framings
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.lines import Lines
from streamcorrect.plan.restoring import Restoring, Scene, by_student, by_teacher
from streamcorrect.plan.summary import People, Summary
from streamcorrect.plan.text import Text
from streamcorrect.plan.weakening import WEAKENINGS, weakened
from streamcorrect.settings import Settings
from streamcorrect.views.curves import curves_of, level_and_upright_lines
from streamcorrect.views.view import View

Restore = Callable[[Scene], Restoring]

# Shares of a line's full weight.
_PASSING = 0.05
_UNSEEN = 1e-4  # for assumed level and upright lines, which a bent view would otherwise keep bent

_MASK_PIXELS, _INVERTED_NODES = 160 * 90, 1800


@dataclass(frozen=True, eq=False)
class Fit:
    """The view for a summary, and what it took to make. Its views are upright."""

    view: View
    framed: View  # after the border expanded, and before any flow
    restoring: Restoring | None = None
    done: tuple[str, ...] = ()  # short phrases for the user
    held_back: tuple[str, ...] = ()  # likewise: each stage that was weakened or dropped, and why


@dataclass(frozen=True, eq=False)
class StillPlan:
    mesh: Mesh
    observation: Observation
    fit: Fit


class Fitter:
    """With no way to `restore` them, people and burnt-in text are passed over."""

    def __init__(self, layout: Layout, settings: Settings, restore: Restore | None) -> None:
        self._layout, self._settings, self._restore = layout, settings, restore

    def __call__(self, summary: Summary, lens: Lens) -> Fit:
        """`lens` is upright."""
        plain, boxes = self._plain(summary, lens), summary.text.recurring
        if not self._restore or not (summary.people or len(boxes)):
            return Fit(plain, plain)
        framings: Iterable[Framing] = [Framing(plain)]
        held_back: list[str] = []
        if self._can_expand:
            heads = summary.people.heads if summary.people else np.zeros((1, 1))
            framings = Framings(plain, lens, heads, boxes, self._layout.nodes)
            held_back += [f"{what} is cut off, since it lies beyond the widest view" for what in framings.out_of_reach]

        lines = Lines.of(summary.line_sets, lens, rows=len(summary.line_sets) > 1)
        for framing in framings:  # the last is the plain view, which has no fault
            scene = _scene(framing, summary.people, lines, lens)
            restoring = self._restore(scene) if scene.people.any() else None
            outcome = weakened(scene, restoring, FitCheck(scene, plain, lens))
            if not outcome.framing_fault:
                break
            held_back.append(f"keeping {framing.keeps[0]} in view was dropped, since it {outcome.framing_fault}")

        done = [f"kept {what} in view" for what in framing.keeps]
        if restoring and outcome.share:
            restoring, done = replace(restoring, flow=outcome.flow), ["restored people's shape", *done]
        if outcome.people_fault:
            held_back.append(f"people's correction was {WEAKENINGS[outcome.share]}, since it {outcome.people_fault}")
        view = self._warped(scene.view, outcome.flow) if outcome.flow.any() else scene.view
        return Fit(view, scene.view, restoring if outcome.share else None, tuple(done), tuple(held_back))

    @property
    def _can_expand(self) -> bool:
        """An expanded border needs the solve."""
        return self._settings.frame == "crop" and self._settings.refine and not self._settings.reframes

    def _plain(self, summary: Summary, lens: Lens) -> View:
        settings, plain = self._settings, self._layout.plain_view(lens)
        if settings.frame != "rectangle" or settings.strength == 0:
            return plain
        from streamcorrect.plan.rectangle import Rectangle  # SciPy is slow to import

        rectangle = Rectangle(lens, plain, self._layout.nodes)
        return plain if rectangle.is_the_crop else rectangle.view(summary.line_sets, Rectangler(), settings.refine)

    def _warped(self, view: View, flow: ForwardFlow) -> View:
        backward = invert(unfolded(regrid(flow, nodes_for(view.aspect, _INVERTED_NODES))))
        return view.warped(unfolded(regrid(backward, self._layout.nodes)))


def restorer(settings: Settings, student: Student | None) -> Restore:
    if settings.people == "student" and student:
        return partial(by_student, student=student, refine=settings.refine)
    return by_teacher


def _scene(framing: Framing, people: People | None, lines: Lines, lens: Lens) -> Scene:
    view = framing.view
    in_frame = to_units(view.mesh(lens, nodes_for(view.aspect, _MASK_PIXELS)), lens.size)
    bodies = mask_at(people.bodies, in_frame) if people else np.zeros(in_frame.shape[:2], np.float32)
    text = None if framing.boxes is None else Text.of(framing.boxes, view, in_frame, lens)
    curves, shares = lines.curves(view.units, _PASSING)
    if text:
        shares = shares * text.line_weights(curves)
    if not view.is_perspective or text:
        unseen = curves_of(level_and_upright_lines(), view.units)[0]
        curves, shares = np.concatenate([curves, unseen]), np.concatenate([shares, np.full(len(unseen), _UNSEEN)])
    return Scene(view, bodies, curves, shares, lines.observations, text)
