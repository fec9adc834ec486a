"""The flow that gives people their shape back: the teacher's, or the student's."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Mask, Units
from streamcorrect.geometry.mesh import nodes_for, unfolded
from streamcorrect.networks.student import Student, StudentFlow
from streamcorrect.plan import lowrank
from streamcorrect.plan.text import Text
from streamcorrect.views.view import View

FINE_VERTICES, COARSE_VERTICES = 5000, 450
_COARSE_ROUNDS, _FINE_ROUNDS = 3, 2  # μ is smooth, so the paper's first rounds lose nothing on the coarse mesh


@dataclass(frozen=True, eq=False)
class Scene:
    """A view, with its people, lines and burnt-in text in its own units."""

    view: View
    people: Mask
    curves: Units
    shares: Array  # each curve's share of the full weight
    observations: int = 1  # how many the curves come from
    text: Text | None = None

    @property
    def is_at_rest(self) -> bool:
        """Whether no flow could improve it: its lines are straight already, and it has no people or text."""
        return self.view.is_perspective and not self.people.any() and not self.text

    def solved(self, vertices: int, rounds: int, start: ForwardFlow | None = None) -> ForwardFlow:
        from streamcorrect.plan.quasiconformal import QuasiConformal  # SciPy is slow to import

        cols, rows = nodes_for(self.view.aspect, vertices)
        if self.is_at_rest:
            return np.zeros((rows, cols, 2))
        solver = QuasiConformal(self.view, (cols, rows))
        return solver.solve(self.people, self.curves, rounds, start, self.shares, self.text)


@dataclass(frozen=True, eq=False)
class Restoring:
    flow: ForwardFlow
    confidence: Mask


def by_teacher(scene: Scene, fine: bool = True) -> Restoring:
    flow = scene.solved(COARSE_VERTICES, _COARSE_ROUNDS)
    return Restoring(scene.solved(FINE_VERTICES, _FINE_ROUNDS, flow) if fine else flow, np.ones((1, 1)))


def by_student(scene: Scene, student: Student, refine: bool = True, low_rank: bool = True) -> Restoring:
    """The flow network knows only people in perspective views, so the coarse solve takes any other scene.

    It also stands in for a one-stage student, which needs a picture to give a flow. A summary holds none.
    """
    if student.reads_pictures or scene.text or not scene.view.is_perspective:
        return by_teacher(scene, fine=False)
    predicted = student.flow(scene.people, scene.curves, 1 / scene.observations, scene.view.reach)
    return from_prediction(scene, predicted, refine, low_rank)


def from_prediction(scene: Scene, predicted: StudentFlow, refine: bool = True, low_rank: bool = True) -> Restoring:
    """A network's flow with its unsure parts replaced, then one round of the teacher's solve on the coarse mesh."""
    flow = unfolded(lowrank.reconstruct(predicted.flow, predicted.confidence) if low_rank else predicted.flow)
    return Restoring(scene.solved(COARSE_VERTICES, 1, flow) if refine else flow, predicted.confidence.mean(axis=-1))
