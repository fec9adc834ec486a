"""The papers' measures, on shapes whose answers are known."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from streamcorrect.analysis.lines import NO_LINES
from streamcorrect.geometry.mesh import slide_along_edges
from streamcorrect.lens.profiles import profile_json
from streamcorrect.networks.student import StudentFlow
from streamcorrect.plan.restoring import Scene
from streamcorrect.research.evaluation.accuracy import body_accuracy, face_accuracy, frechet_distance, line_accuracy
from streamcorrect.research.evaluation.faces import LANDMARKS
from streamcorrect.research.evaluation.people import _student
from streamcorrect.views.view import View
from tests.scenes import LENS, selfie

ANGLES = np.linspace(0, 2 * np.pi, 800, endpoint=False)
CIRCLE = np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=-1)


def test_line_accuracy_is_one_for_a_line_and_a_half_for_any_sag():
    x = np.linspace(-100, 100, 401)
    assert line_accuracy(np.stack([x, 0 * x + 3], axis=-1)) == 1
    for sag in (0.1, 100):
        assert line_accuracy(np.stack([x, sag * (x / 100) ** 2], axis=-1)) == pytest.approx(0.5, abs=0.01)


def test_face_accuracy_is_the_cosine_of_a_turn_and_ignores_size_and_place():
    face = np.random.default_rng(0).normal(size=(len(LANDMARKS), 2))
    turn = np.array([[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]])
    assert len(face) == 81 and face_accuracy(3 * face + 7, face, 1) == pytest.approx(1)
    assert face_accuracy(face @ turn, face, 1) == pytest.approx(np.cos(0.3))


def test_frechet_distance_respects_order():
    line = np.stack([np.arange(11.0), np.zeros(11)], axis=-1)
    assert frechet_distance(line, line[::2] + np.array([0, 3])) == pytest.approx(np.hypot(1, 3))
    assert frechet_distance(line, line[::-1]) == 10


def test_body_accuracy():
    assert body_accuracy([250 * CIRCLE + 9], [100 * CIRCLE]) == pytest.approx(1, abs=1e-4)
    # An ellipse of the circle's area reaches 25 beyond it, and is 1.0376 times as long.
    expected = 1 - 25 / (200 * np.pi * np.sqrt(1.0376 / 2))
    assert body_accuracy([CIRCLE * (125, 80)], [100 * CIRCLE]) == pytest.approx(expected, abs=1e-3)
    # Bodies are matched by place and weighted by area; one that is missed scores nothing.
    assert body_accuracy([20 * CIRCLE + 500], [10 * CIRCLE, 20 * CIRCLE + 500]) == pytest.approx(0.8, abs=1e-3)


def test_eval_writes_a_table_and_a_sheet(cli, tmp_path):
    picture, mask = selfie(38)
    Image.fromarray(picture).save(tmp_path / "a.jpg", quality=95)
    Image.fromarray(mask.astype(np.uint8)).save(tmp_path / "a.png")
    (tmp_path / "a.json").write_text(profile_json(LENS, "a"))
    (tmp_path / "a.faces.json").write_text(
        json.dumps([np.random.default_rng(0).normal((400, 140), 10, (81, 2)).tolist()])
    )
    assert cli("eval", tmp_path, "-o", tmp_path / "out").status == 0
    lines = (tmp_path / "out" / "people.md").read_text().splitlines()[2:]
    rows = {cells[1].strip(): [float(cell) for cell in cells[2:-1]] for cells in (line.split("|") for line in lines)}
    _, face, body, stretch, bend = ({method: row[column] for method, row in rows.items()} for column in range(5))
    for method in ("teacher", "student", "stereographic"):
        assert (
            stretch[method] < 1.1 < stretch["lens only"]
            and face[method] > face["lens only"]
            and body[method] > body["lens only"]
        )
    assert (
        bend["lens only"] < 0.1 < bend["teacher, no lines"] < bend["uncorrected"]
        and bend["teacher"] < bend["teacher, no lines"]
    )
    with Image.open(tmp_path / "out" / "people.jpg") as sheet:
        assert sheet.size == (4 * 480, 270)


def test_a_one_stage_student_is_scored_on_the_flow_that_it_reads_off_the_picture():
    flow = slide_along_edges(np.full((9, 16, 2), 0.01))
    student = SimpleNamespace(
        reads_pictures=True,
        input_size=lambda aspect: (64, 36),
        flow_of_picture=lambda rgb, reach: StudentFlow(flow * (rgb.shape == (36, 64, 3)), np.ones_like(flow), reach),
    )
    restore = _student(student, SimpleNamespace(rgb=selfie(38)[0], lens=LENS), refine=False, low_rank=False)
    assert restore(Scene(View((1.2, 0.675)), np.ones((9, 16)), NO_LINES, np.zeros(0))).flow == pytest.approx(flow)
