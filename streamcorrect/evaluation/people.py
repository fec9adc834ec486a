"""Every way of correcting people, on the same pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.evaluation.cases import Case
from streamcorrect.evaluation.measures import score
from streamcorrect.evaluation.tables import Row, sheet_row
from streamcorrect.framing import perspective
from streamcorrect.framing.sight import Sight
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Division
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import from_array
from streamcorrect.networks.student import SHIPPED_STUDENT, OnnxStudent
from streamcorrect.people.analyser import Analyser, Finding
from streamcorrect.people.overlays import confidence_colours, flow_colours
from streamcorrect.people.quasiconformal import COARSE_VERTICES, FINE_VERTICES, QuasiConformal, Weights
from streamcorrect.people.stage import PeopleStage
from streamcorrect.people.student import Student
from streamcorrect.people.teacher import Teacher
from streamcorrect.settings import Settings
from streamcorrect.warp.mesh import nodes_for, regrid

METHODS = (
    "uncorrected",
    "lens only",
    "stereographic",
    "conformal",
    "teacher",
    "teacher, no lines",
    "teacher, no bodies",
    "teacher, coarse mesh",
    "student",
    "student, no solve",
    "student, no solve or low rank",
)


class _Conformal(Teacher):
    """The teacher's constraints with μ held at 0."""

    def __init__(self, detector: Callable[[Array], Array], sight: Sight) -> None:
        super().__init__(detector, sight)
        self._once = QuasiConformal(sight, nodes_for(sight.aspect, FINE_VERTICES))

    def solve(self, mask: Array, lines: Array) -> Array:
        return self._once.solve(mask, lines, rounds=1)


def compare(
    cases: Iterable[Case], settings: Settings, methods: Sequence[str] = METHODS
) -> tuple[list[Row], list[Array]]:
    """A row of scores for each method, and for each picture a row of the sheet: input, result, flow, confidence."""
    pooled: dict[str, dict[str, list[float]]] = {method: defaultdict(list) for method in methods}
    sheet, shown = [], "student" if "student" in methods else methods[-1]
    for case in cases:
        for method in methods:
            mesh, finding = mesh_of(method, case, settings)
            for name, values in score(case, mesh).items():
                pooled[method][name] += values
            if method == shown:
                result = cv2.remap(case.rgb, regrid(mesh, case.lens.size).astype(np.float32), None, cv2.INTER_CUBIC)  # type: ignore[call-overload]
                found = [flow_colours(finding.flow), confidence_colours(finding.confidence)] if finding else []
                sheet.append(sheet_row([case.rgb, result, *found]))
    return [_row(method, scores) for method, scores in pooled.items()], sheet


def mesh_of(method: str, case: Case, settings: Settings) -> tuple[Array, Finding | None]:
    size, view = case.lens.size, perspective.crop(case.lens, case.lens.size)
    if method in ("uncorrected", "lens only"):
        return view.mesh if method == "lens only" else perspective.unchanged(size, size), None
    if method == "stereographic":
        return _stereographic(case.lens), None
    sight = Sight(view.reach)
    where = regrid(view.mesh, nodes_for(sight.aspect, 1024 * 576)).astype(np.float32)
    mask = cv2.remap((case.labels > 0).astype(np.float32), where, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    teacher = partial(Teacher, lambda _: mask, sight)

    def student(refine: bool, low_rank: bool) -> Student:
        return Student(OnnxStudent(settings.weights or SHIPPED_STUDENT, sight.aspect), sight, None, refine, low_rank)

    analysers: dict[str, Callable[[], Analyser]] = {
        "conformal": partial(_Conformal, lambda _: mask, sight),
        "teacher": teacher,
        "teacher, no lines": partial(teacher, weights=Weights(lines=0)),
        "teacher, no bodies": partial(teacher, weights=Weights(bodies=0)),
        "teacher, coarse mesh": partial(teacher, vertices=COARSE_VERTICES),
        "student": partial(student, True, True),
        "student, no solve": partial(student, False, True),
        "student, no solve or low rank": partial(student, False, False),
    }
    stage = PeopleStage(view, Orientation(), analysers[method]())
    return stage.bent([view.mesh], [stage.look(from_array(case.rgb))[0]])[0], stage.latest


def _stereographic(lens: Lens) -> Array:
    """The widest such view with no blank."""
    nodes, fits, fails = perspective.unchanged(lens.size, lens.size), 1.0, 250.0
    for _ in range(20):
        degrees = (fits + fails) / 2
        mesh = lens.pixels(Lens.from_fov(Division((-0.25,)), lens.size, degrees).rays(nodes))
        fits, fails = (degrees, fails) if ((mesh >= 0) & (mesh <= np.subtract(lens.size, 1))).all() else (fits, degrees)
    return mesh


def _row(method: str, scores: dict[str, list[float]]) -> Row:
    means = {name: float(np.mean(scores[name] or np.nan)) for name in ("LineAcc", "FaceAcc", "BodyAcc", "stretch")}
    return {"method": method, **means, "line bend p95, px": float(np.percentile(scores["bend"] or np.nan, 95))}
