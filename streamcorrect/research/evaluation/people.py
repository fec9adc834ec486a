"""Every way of correcting people, on the same pictures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from streamcorrect.analysis.lines import LineFinder
from streamcorrect.analysis.observer import FINE_LINES
from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Array, Mesh
from streamcorrect.geometry.mesh import regrid
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Division
from streamcorrect.media.picture import from_array
from streamcorrect.networks.student import Student
from streamcorrect.pipeline.pictures import PicturePlanner
from streamcorrect.plan.fit import Fitter, Restore
from streamcorrect.plan.overlays import confidence_colours, flow_colours
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.restoring import FINE_VERTICES, Restoring, Scene, by_student, by_teacher, from_prediction
from streamcorrect.plan.summary import Summary
from streamcorrect.research.evaluation.cases import Case
from streamcorrect.research.evaluation.measures import score
from streamcorrect.research.evaluation.tables import Row, sheet_row
from streamcorrect.settings import Settings
from streamcorrect.views import perspective
from streamcorrect.warp.thumbnail import Thumbnailer

_TEACHERS: dict[str, Restore] = {
    "conformal": lambda scene: Restoring(scene.solved(FINE_VERTICES, rounds=1), np.ones((1, 1))),  # μ stays 0
    "teacher": by_teacher,
    "teacher, no lines": by_teacher,  # it is shown none, or the fit's check would weaken it
    "teacher, no bodies": lambda scene: by_teacher(replace(scene, people=0 * scene.people)),
    "teacher, coarse mesh": partial(by_teacher, fine=False),
}
_STUDENTS = {  # whether each has the solve, and the low-rank step
    "student": (True, True),
    "student, no solve": (False, True),
    "student, no solve or low rank": (False, False),
}
METHODS = ("uncorrected", "lens only", "stereographic", *_TEACHERS, *_STUDENTS)


def compare(
    cases: Iterable[Case], settings: Settings, methods: Sequence[str] = METHODS
) -> tuple[list[Row], list[Array]]:
    """A row of scores for each method, and for each picture a row of the sheet: input, result, flow, confidence."""
    pooled: dict[str, dict[str, list[float]]] = {method: defaultdict(list) for method in methods}
    sheet, shown = [], "student" if "student" in methods else methods[-1]
    for case in cases:
        for method in methods:
            mesh, restoring = mesh_of(method, case, settings)
            for name, values in score(case, mesh).items():
                pooled[method][name] += values
            if method == shown:
                result = cv2.remap(case.rgb, regrid(mesh, case.lens.size).astype(np.float32), None, cv2.INTER_CUBIC)  # type: ignore[call-overload]
                found = [flow_colours(restoring.flow), confidence_colours(restoring.confidence)] if restoring else []
                sheet.append(sheet_row([case.rgb, result, *found]))
    return [_row(method, scores) for method, scores in pooled.items()], sheet


def mesh_of(method: str, case: Case, settings: Settings) -> tuple[Mesh, Restoring | None]:
    """The teachers are given the true people, and the students find them."""
    lens, picture = case.lens, from_array(case.rgb)
    if method == "uncorrected":
        return perspective.unchanged(lens.size, lens.size), None
    if method == "stereographic":
        return _stereographic(lens), None
    refine, low_rank = _STUDENTS.get(method, (True, True))
    settings = Settings.of(settings, refine=refine, people="student" if method in _STUDENTS else "off")
    planner = Planner(Footage(lens.size), LensChoice(lens, "given", "as given"), settings)
    if method in _STUDENTS:
        observation = PicturePlanner(planner).observe(picture)
        restore: Restore | None = _student(Student(settings.weights), case, refine, low_rank)
    else:
        people = (case.labels > 0).astype(np.float32)
        lines = None if method == "teacher, no lines" else LineFinder(lens, FINE_LINES, corners=False)(picture, people)
        observation, restore = Observation(0, 0, people, lines), _TEACHERS.get(method)
    fit = Fitter(planner.layout, settings, restore)(Summary().plus(observation).trusting(), lens)
    return fit.view.mesh(lens, planner.layout.nodes), fit.restoring


def _student(student: Student, case: Case, refine: bool, low_rank: bool) -> Restore:
    """A one-stage student is scored on its own flow, which it reads off the picture."""

    def restore(scene: Scene) -> Restoring:
        if not student.reads_pictures or scene.text or not scene.view.is_perspective:
            return by_student(scene, student, refine, low_rank)
        thumbnailer = Thumbnailer(scene.view.mesh(case.lens, (33, 33)), student.input_size(scene.view.aspect))
        predicted = student.flow_of_picture(thumbnailer(from_array(case.rgb)), scene.view.reach)
        return from_prediction(scene, predicted, refine, low_rank)

    return restore


def _stereographic(lens: Lens) -> Array:
    """The mesh of the widest stereographic view with no blank."""
    nodes, fits, fails = perspective.unchanged(lens.size, lens.size), 1.0, 250.0
    for _ in range(20):
        degrees = (fits + fails) / 2
        mesh = lens.pixels(Lens.from_fov(Division((-0.25,)), lens.size, degrees).rays(nodes))
        fits, fails = (degrees, fails) if ((mesh >= 0) & (mesh <= np.subtract(lens.size, 1))).all() else (fits, degrees)
    return mesh


def _row(method: str, scores: dict[str, list[float]]) -> Row:
    means = {name: float(np.mean(scores[name] or np.nan)) for name in ("LineAcc", "FaceAcc", "BodyAcc", "stretch")}
    return {"method": method, **means, "line bend p95, px": float(np.percentile(scores["bend"] or np.nan, 95))}
