"""A fit keeps the shot's composition, and its own check weakens a stage that does harm."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from streamcorrect import Lens
from streamcorrect.analysis.records import Observation
from streamcorrect.geometry.mesh import nodes_for, unit_grid
from streamcorrect.networks.student import StudentFlow
from streamcorrect.plan.causal_shot import CausalShot
from streamcorrect.plan.lines import Lines
from streamcorrect.plan.restoring import Restoring, Scene, by_student, by_teacher
from streamcorrect.plan.summary import Summary
from streamcorrect.views.view import View
from tests.fits import COARSE, bend_of, figure, fitted, in_frame, middle_of, shown_at, stretch_on, student, summary_of
from tests.scenes import LENS

RESTORED, KEPT_HEADS = "restored people's shape", "kept heads at the edge in view"
TILED_FLOOR = [[(x - 0.4, -0.55), (x + 0.4, 0.55)] for x in (-0.7, -0.2, 0.3)] + [
    [(-1.1, y + 0.25), (1.1, y - 0.25)] for y in (-0.35, 0, 0.35)
]
IN_A_CORNER = figure(7, 12, (4, 9))
X, Y = np.moveaxis(unit_grid(nodes_for(16 / 9, 450)), -1, 0)


def flowing(across, down=0 * X):
    return lambda scene: Restoring(np.dstack([across, down]), np.ones((1, 1)))


@pytest.mark.parametrize("method", ["teacher", "student", "unrefined", "live"])
def test_someone_in_a_corner_does_not_recompose_the_shot(method):
    summary, refine = summary_of(IN_A_CORNER + figure(80, 40, (9, 20)), in_frame(TILED_FLOOR)), method != "unrefined"
    if method == "live":
        summary = replace(summary, people=summary.people.anywhere())
    restore = by_teacher if method == "teacher" else partial(by_student, student=student(), refine=refine)
    fit, mesh, plain = fitted(summary, restore, refine=refine)
    lean, scale, _ = middle_of(mesh, plain)
    assert lean < 1 and 0.88 < scale < 1.2 and RESTORED in fit.done
    if refine:
        assert KEPT_HEADS in fit.done and not fit.held_back
        assert np.isfinite(shown_at(mesh, [(-0.85, -0.8)])) and np.isnan(shown_at(plain, [(-0.85, -0.8)]))
        assert max(bend_of(mesh, line) for line in TILED_FLOOR) < 3


def test_the_middle_stays_near_its_place():
    _, mesh, plain = fitted(summary_of(figure(76, 30, (14, 24))))
    assert middle_of(mesh, plain)[2] < 0.02 * LENS.size[0]


def test_an_expanded_border_leaves_the_middle_of_the_view_alone():
    fit, _, plain = fitted(summary_of(figure(90, 22, (4, 14))))
    framed = fit.framed.mesh(LENS, plain.shape[1::-1])
    assert framed[:, :80] == pytest.approx(plain[:, :80], abs=3) and framed[36, -1, 0] > plain[36, -1, 0] + 15


def test_a_fit_repeats_exactly():
    first, second = (fitted(summary_of(IN_A_CORNER, in_frame(TILED_FLOOR)))[1] for _ in range(2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("restore", "words"),
    [
        (flowing(0.018 * Y * (1 - X**2)), "was cut to a quarter, since it tilted the middle of the picture by 1.7°"),
        (flowing(-0.17 * X * (1 - X**2), -0.17 * Y * (1 - Y**2)), "was halved, since it scaled the middle"),
        (flowing(0.12 * np.sin(2 * np.pi * X) * (X < -0.5)), "since it squeezed part of the scene"),
        (flowing(0.3 * Y * (1 - X**2)), "was dropped, since it tilted"),
    ],
    ids=["lean", "scale", "slivers", "hopeless"],
)
def test_a_harmful_flow_is_weakened_and_says_why(restore, words):
    fit, mesh, plain = fitted(summary_of(figure(70)), restore)
    lean, scale, _ = middle_of(mesh, plain)
    assert len(fit.held_back) == 1 and words in fit.held_back[0] and lean < 1 and scale > 0.88
    assert np.array_equal(mesh, plain) == ("dropped" in words) == (not fit.done) == (not fit.restoring)


def test_a_flow_is_weakened_until_the_lines_that_were_seen_are_straight():
    line, bulge = [(0.8, -0.5), (0.8, 0.5)], flowing(0.3 * (1 - Y**2) * (1 - X**2) * X.clip(0) ** 4)
    fit, unchecked, _ = fitted(summary_of(figure(20)), bulge)
    assert not fit.held_back and bend_of(unchecked, line) > 12
    fit, mesh, _ = fitted(summary_of(figure(20), in_frame([line])), bulge)
    assert "since it bent a line by" in fit.held_back[0] and bend_of(mesh, line) < 0.6 * bend_of(unchecked, line)


def test_weakening_peoples_correction_keeps_their_heads():
    def leaning(scene):
        flow = COARSE(scene).flow
        return Restoring(flow + np.dstack([0.3 * Y * (1 - X**2), 0 * X]), np.ones((1, 1)))

    fit, mesh, _ = fitted(summary_of(IN_A_CORNER), leaning)
    assert fit.done == (KEPT_HEADS,) and np.isfinite(shown_at(mesh, [(-0.85, -0.8)]))


def test_a_border_that_does_harm_is_dropped(monkeypatch):
    monkeypatch.setattr("streamcorrect.plan.fit_check._MOST_STRETCH", 1.01)
    fit, mesh, _ = fitted(summary_of(IN_A_CORNER + figure(70)))
    assert fit.done == (RESTORED,) and fit.held_back[0].startswith("keeping heads at the edge in view was dropped")
    assert np.isnan(shown_at(mesh, [(-0.85, -0.8)]))


def test_the_border_does_not_expand_for_someone_at_a_fisheyes_rim():
    lens = Lens.fisheye((480, 270), 200)
    fit, _, _ = fitted(summary_of(figure(87, 30, (6, 8)) + figure(60)), lens=lens)
    assert fit.framed.is_perspective and "part of someone is cut off" in fit.held_back[0]


def test_someone_who_crosses_between_observations_is_provided_for():
    summary = Summary()
    for time, x in enumerate((48, 66, 48, 90)):
        summary = summary.plus(Observation(time, 0, figure(x, 32, (2, 14))))
    bridged = replace(summary, people=summary.people.with_paths())
    between = figure(79, 32, (4, 10))
    assert bridged.people.bodies[76, 105] > 0.5 and bridged.people.heads[52, 105] and not summary.people.bodies[76, 105]
    assert stretch_on(fitted(bridged)[1], between) < stretch_on(fitted(summary)[1], between) - 0.03


def test_someone_who_stays_put_gets_no_path():
    people = summary_of(figure(80)).people
    assert people.with_paths() is people


def test_the_students_unsure_flow_is_replaced_by_the_low_rank_fit():
    true, confidence = np.dstack([0.05 * (1 - X**2), 0 * X]), np.full((*X.shape, 2), 0.8)
    broken = true.copy()
    broken[6:9, 12:16, 0], confidence[6:9, 12:16] = 0.08, 0.05
    network = SimpleNamespace(reads_pictures=False, flow=lambda *inputs: StudentFlow(broken, confidence, (1.2, 0.675)))
    scene = Scene(View((1.2, 0.675)), figure(80), np.zeros((0, 2, 2)), np.zeros(0))
    assert by_student(scene, network, refine=False).flow == pytest.approx(true, abs=0.008)


def test_a_one_stage_student_gets_its_flow_from_the_solve():
    summary = summary_of(figure(76))
    _, mesh, plain = fitted(summary, partial(by_student, student=SimpleNamespace(reads_pictures=True)))
    assert stretch_on(mesh, figure(76)) < 1.06 < 1.25 < stretch_on(plain, figure(76))


def test_a_line_that_stays_in_place_counts_for_more_than_one_that_passes():
    staying = [(-0.8, 0.4), (0.8, 0.4)]
    sets = [in_frame([staying, [(x, -0.5), (x, 0.2)]]) for x in (-0.5, 0, 0.5)]
    _, shares = Lines.of(sets, LENS).curves(View((1.2, 0.675)).units, passing=0.05)
    assert shares == pytest.approx(np.tile([1, 0.05], 3) / 3)


def test_a_kept_head_has_a_little_room_beside_it():
    _, mesh, _ = fitted(summary_of(cv2.rectangle(0 * IN_A_CORNER, (84, 22), (90, 53), 1, -1)))
    assert shown_at(mesh, [(2 * 91 / 96 - 1, 0)]).real < LENS.size[0] - 2


def test_an_expanded_border_is_straightened_where_no_line_was_found(monkeypatch):
    def bend():
        return bend_of(fitted(summary_of(IN_A_CORNER))[1], [(-1.2, -0.45), (0.9, -0.45)])

    ours = bend()
    monkeypatch.setattr("streamcorrect.plan.fit._UNSEEN", 0)
    assert ours < 0.8 * bend()


def test_without_the_solve_the_border_stays_where_it_is():
    fit, _, _ = fitted(summary_of(IN_A_CORNER + figure(70)), refine=False)
    assert fit.framed.is_perspective and fit.done == (RESTORED,)


def test_the_solve_straightens_what_the_students_flow_bends():
    line = [(0.55, -0.55), (0.6, 0.55)]
    summary, restore = summary_of(figure(78, 36), in_frame([line])), partial(by_student, student=student())
    alone, refined = (bend_of(fitted(summary, partial(restore, refine=refine))[1], line) for refine in (False, True))
    assert refined < 1.5 < alone / 2


def test_pieces_of_a_row_are_held_as_one_line():
    windows = in_frame([[(-0.9, 0.4), (-0.3, 0.4)], [(-0.1, 0.4), (0.4, 0.4)]])
    assert [len(Lines.of([windows], LENS, rows=rows).ends) for rows in (False, True)] == [2, 1]


def test_a_doubtful_sighting_counts_once_the_next_confirms_it():
    first, second = (Observation(time, 0, 0.92 * figure(x)) for time, x in enumerate((20, 70)))
    bodies = Summary().plus(first).plus(second).people.bodies
    assert bodies[76, 27] == bodies[76, 93] == 1


def test_merged_summaries_keep_lines_from_both():
    early, late = (Summary(line_sets=(np.full((1, 2, 2), time),) * 8) for time in (0, 1))
    assert [lines[0, 0, 0] for lines in early.merged(late).line_sets] == [0] * 4 + [1] * 4


def test_live_follows_a_zoom_at_once():
    shot = CausalShot(lambda summary, lens: np.array(lens.focal), Summary())
    zoomed = Lens.fisheye(LENS.size, 90)
    shot.add(Observation(0, 0, figure(80)), LENS, 0)
    assert [tuple(shot.rays(time, lens)) for time, lens in enumerate((LENS, zoomed))] == [LENS.focal, zoomed.focal]
