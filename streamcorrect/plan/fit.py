"""A summary of footage becomes the one view that suits all of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Mesh
from streamcorrect.geometry.mesh import invert, mask_at, nodes_for, regrid, to_units, unfolded
from streamcorrect.lens.model import Lens
from streamcorrect.networks.rectangler import Rectangler
from streamcorrect.networks.student import Student
from streamcorrect.plan.border import given_way
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.lines import Lines
from streamcorrect.plan.restoring import Restoring, Scene, by_student, by_teacher
from streamcorrect.plan.summary import People, Summary
from streamcorrect.settings import Settings
from streamcorrect.views.curves import curves_of, level_and_upright_lines
from streamcorrect.views.view import View

Restore = Callable[[Scene], Restoring]

# Shares of a line's full weight.
_PASSING = 0.05
_UNSEEN = 1e-4  # of level and upright ones, which a bent view would otherwise keep bent
_MASK_PIXELS, _INVERTED_NODES = 160 * 90, 1800


@dataclass(frozen=True, eq=False)
class Fit:
    """Its views are upright."""

    view: View
    framed: View  # before people were restored
    restoring: Restoring | None = None
    done: tuple[str, ...] = ()  # short phrases for the user
    held_back: tuple[str, ...] = ()  # likewise: each stage that was weakened or dropped, and why


@dataclass(frozen=True, eq=False)
class StillPlan:
    mesh: Mesh
    observation: Observation
    fit: Fit


class Fitter:
    """With no way to `restore` them, people are passed over."""

    def __init__(self, layout: Layout, settings: Settings, restore: Restore | None) -> None:
        self._layout, self._settings, self._restore = layout, settings, restore

    def __call__(self, summary: Summary, lens: Lens) -> Fit:
        """`lens` is upright."""
        people, nodes = summary.people if self._restore else None, self._layout.nodes
        framed = self._framed(summary, people, lens)
        if not people or not self._restore:
            return Fit(framed, framed)
        scene = _scene(framed, people, Lines.of(summary.line_sets, lens, rows=len(summary.line_sets) > 1), lens)
        if not scene.people.any():
            return Fit(framed, framed)
        restoring = self._restore(scene)
        backward = invert(unfolded(regrid(restoring.flow, nodes_for(framed.aspect, _INVERTED_NODES))))
        return Fit(framed.warped(unfolded(regrid(backward, nodes))), framed, restoring, ("restored people's shape",))

    def _framed(self, summary: Summary, people: People | None, lens: Lens) -> View:
        settings, nodes, plain = self._settings, self._layout.nodes, self._layout.plain_view(lens)
        if settings.frame == "rectangle" and settings.strength > 0:
            from streamcorrect.plan.rectangle import Rectangle  # SciPy is slow to import

            rectangle = Rectangle(lens, plain, nodes)
            return plain if rectangle.is_the_crop else rectangle.view(summary.line_sets, Rectangler(), settings.refine)
        if settings.frame == "crop" and people and settings.refine:  # a border that gives way needs the solve
            return plain if settings.reframes else given_way(plain, lens, people.heads, nodes)
        return plain


def restorer(settings: Settings, student: Student | None) -> Restore:
    if settings.people == "student" and student:
        return partial(by_student, student=student, refine=settings.refine)
    return by_teacher


def _scene(view: View, people: People, lines: Lines, lens: Lens) -> Scene:
    in_frame = to_units(view.mesh(lens, nodes_for(view.aspect, _MASK_PIXELS)), lens.size)
    curves, shares = lines.curves(view.units, _PASSING)
    if not view.is_perspective:
        unseen = curves_of(level_and_upright_lines(), view.units)[0]
        curves, shares = np.concatenate([curves, unseen]), np.concatenate([shares, np.full(len(unseen), _UNSEEN)])
    recorded = people.flow if view.aim is None else None
    return Scene(view, mask_at(people.bodies, in_frame), curves, shares, lines.looks, recorded)
