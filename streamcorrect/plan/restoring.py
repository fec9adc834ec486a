"""The flow that gives people their shape back: the teacher's, or the student's."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Mask, Units
from streamcorrect.geometry.mesh import nodes_for, slide_along_edges, unfolded
from streamcorrect.networks.student import Student, StudentFlow
from streamcorrect.plan import lowrank
from streamcorrect.views.view import View

FINE_VERTICES, COARSE_VERTICES = 5000, 450
_COARSE_ROUNDS, _FINE_ROUNDS = 3, 2  # μ is smooth, so the paper's first rounds lose nothing on the coarse mesh


@dataclass(frozen=True, eq=False)
class Scene:
    """A view, with its people and lines in its own units."""

    view: View
    people: Mask
    curves: Units
    shares: Array  # each curve's, of the full weight
    looks: int = 1  # that the curves come from
    recorded: StudentFlow | None = None

    def solved(self, vertices: int, rounds: int, start: ForwardFlow | None = None) -> ForwardFlow:
        from streamcorrect.plan.quasiconformal import QuasiConformal  # SciPy is slow to import

        solver = QuasiConformal(self.view, nodes_for(self.view.aspect, vertices))
        return solver.solve(self.people, self.curves, rounds, start, self.shares)


@dataclass(frozen=True, eq=False)
class Restoring:
    flow: ForwardFlow
    confidence: Mask


def by_teacher(scene: Scene, fine: bool = True) -> Restoring:
    flow = scene.solved(COARSE_VERTICES, _COARSE_ROUNDS)
    return Restoring(scene.solved(FINE_VERTICES, _FINE_ROUNDS, flow) if fine else flow, np.ones((1, 1)))


def by_student(scene: Scene, student: Student, refine: bool = True, low_rank: bool = True) -> Restoring:
    """The network's flow, then one round of the teacher's solve on the coarse mesh."""
    if not (predicted := _predicted(scene, student)):
        return by_teacher(scene, fine=False)
    flow = lowrank.reconstruct(predicted.flow, predicted.confidence) if low_rank else predicted.flow
    flow = unfolded(slide_along_edges(flow))
    return Restoring(scene.solved(COARSE_VERTICES, 1, flow) if refine else flow, predicted.confidence.mean(axis=-1))


def _predicted(scene: Scene, student: Student) -> StudentFlow | None:
    """The network knows only perspective views."""
    if not scene.view.is_perspective:
        return None
    if not student.reads_pictures:
        return student.flow(scene.people, scene.curves, 1 / scene.looks, scene.view.reach)
    return scene.recorded if scene.recorded and np.allclose(scene.recorded.reach, scene.view.reach, rtol=0.01) else None
