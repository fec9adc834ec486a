"""The planner on made-up records, with no network and no pixels."""

import pickle
from math import inf

import cv2
import numpy as np
import pytest

from streamcorrect import Settings
from streamcorrect.analysis.records import Cut, Observation
from streamcorrect.analysis.regions import believed
from streamcorrect.lens.footage import Footage
from streamcorrect.plan.compose import compose
from streamcorrect.plan.fit import Fitter
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.offline_shot import OfflineShot
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.restoring import by_teacher
from streamcorrect.plan.summary import People, Summary
from tests.scenes import LENS, TO_HD, slide, stretch_of

LAYOUT = Layout.of(LENS, Footage(LENS.size), Settings())
PLAIN = LAYOUT.plain_view(LENS).mesh(LENS, LAYOUT.nodes)
NOBODY = np.zeros((54, 96), np.float32)


def figure(x, y=32, size=(7, 14)):
    return cv2.ellipse(NOBODY.copy(), (x, y), size, 0, 0, 360, 1, -1)


def stretch_on(mesh, mask):
    return stretch_of(mesh, cv2.resize(mask, LENS.size) > 0.5)


def planner_for(horizon, seen=None):
    fitter = Fitter(LAYOUT, Settings(), lambda scene: by_teacher(scene, fine=False))
    return Planner(LAYOUT, fitter, lambda time: LENS, horizon, seen)


def planned(records, times):
    planner = planner_for(inf)
    for record in records:
        planner.add(record)
    return np.array([compose(planner.geometry(time), LAYOUT, 1) for time in times])


def followed(people_at, seconds, fps=30):
    planner, meshes = planner_for(0), []
    for frame in range(seconds * fps):
        if frame % (fps // 3) == 0:
            planner.add(Observation(frame / fps, 0, people_at(frame / fps)))
        meshes.append(compose(planner.geometry(frame / fps), LAYOUT, 1))
    return np.array(meshes)


def looks(people, speed=0):
    return [Observation(time, speed, mask) for time, mask in enumerate(people)]


def test_a_fixed_camera_gets_one_mesh_for_everywhere_that_people_go():
    masks = [figure(12)] * 100 + [NOBODY] * 100 + [figure(84)] * 100
    first, *others = planned(looks(masks), range(0, 300, 10))
    assert all(np.array_equal(first, other) for other in others)
    assert stretch_on(PLAIN, figure(84)) > 1.3 and max(stretch_on(first, figure(x)) for x in (12, 84)) < 1.08


def test_a_missed_detection_changes_nothing():
    seen, missed = [figure(82)] * 9, [figure(82)] * 3 + [NOBODY] * 4 + [figure(82)] * 2
    assert np.array_equal(planned(looks(seen), range(9)), planned(looks(missed), range(9)))


def test_one_doubtful_sighting_leaves_a_shot_to_its_lens():
    assert np.array_equal(planned(looks([NOBODY, 0.92 * figure(82), NOBODY, NOBODY]), [1])[0], PLAIN)
    assert not np.array_equal(planned(looks([NOBODY, 0.92 * figure(82), 0.92 * figure(82), NOBODY]), [1])[0], PLAIN)


def test_a_cut_begins_a_new_plan():
    records = [*looks([figure(82)] * 3), Cut(2.5), *looks([NOBODY] * 6)[3:]]
    before, after = planned(records, [2.49, 2.51])
    assert stretch_on(before, figure(82)) < 1.08 and np.array_equal(after, PLAIN)


def test_a_moving_camera_hides_a_slow_change_that_is_ready_in_time():
    masks, times = [figure(12)] * 120 + [NOBODY] * 180 + [figure(84)] * 120, np.arange(420)
    meshes = planned(looks(masks, speed=400), times)
    assert 0 < slide(meshes, fps=1) < 20 and np.array_equal(meshes[210], PLAIN)
    assert max(stretch_on(meshes[time], masks[time]) for time in (0, 60, 119, 300, 360, 419)) < 1.08
    assert slide(planned(looks(masks, speed=30), times), fps=1) < 3


def test_nothing_slides_while_the_camera_rests():
    masks = [figure(12)] * 70 + [figure(84)] * 200
    records = [Observation(time, 0 if 60 < time <= 100 else 400, mask) for time, mask in enumerate(masks)]
    meshes = planned(records, np.arange(270))
    assert slide(meshes[59:102], fps=1) == 0 < slide(meshes, fps=1)


@pytest.mark.parametrize("speed", [0, 400])
def test_an_hour_is_planned_in_bounded_memory_and_at_low_rank(speed):
    random, fitted, shot = np.random.default_rng(0), set(), OfflineShot(None)
    for time in range(3600):
        place = np.random.default_rng(time // 100).integers((8, 15), (88, 35))
        shot.add(Observation(time, speed, figure(*map(int, place)), random.uniform(-1, 1, (100, 2, 2))))
    assert len(pickle.dumps(shot)) < 2e6
    shot._fit = lambda summary, lens: fitted.add(summary) or np.zeros(3)
    for time in range(3600):
        shot.rays(time, LENS)
    assert len(fitted) == 1 if speed == 0 else 1 < len(fitted) <= 7


def test_live_eases_once_when_someone_appears_and_then_only_drifts():
    def people_at(time):
        return NOBODY if time < 1 else figure(88 - int(10 * time) % 80) + (time > 6) * figure(20, 16)

    meshes = followed(people_at, 10)
    assert np.array_equal(meshes[30], PLAIN) and slide(meshes[90:180]) == 0 < slide(meshes[180:]) <= 8
    assert max(stretch_on(meshes[90], figure(x)) for x in (10, 20, 76, 86)) < 1.12
    assert np.linalg.norm(np.diff(meshes, 2, axis=0), axis=-1).max() * TO_HD < 2.5


def test_live_does_not_move_for_someone_who_is_there_from_the_start_or_who_leaves():
    meshes = followed(lambda time: figure(82) if time < 2 else NOBODY, 5)
    assert slide(meshes) == 0 and stretch_on(meshes[0], figure(82)) < 1.12


def test_a_new_plan_starts_from_what_was_seen():
    first = planner_for(0)
    first.add(Observation(0, 0, figure(82)))
    second = planner_for(0, first.seen)
    second.add(Observation(1, 0, NOBODY))
    assert np.array_equal(second.geometry(1).rays, first.geometry(1).rays)


@pytest.mark.parametrize(
    ("region", "probability", "counts"),
    [
        pytest.param(np.s_[10:, 75:88], 0.99, True, id="someone near"),
        pytest.param(np.s_[22:29, 90:92], 0.99, True, id="a small figure at the edge"),
        pytest.param(np.s_[22:24, 90:91], 0.99, False, id="a speck"),
        pytest.param(np.s_[45:, 10:35], 0.99, False, id="the wearer's arm"),
        pytest.param(np.s_[10:, 75:88], 0.65, False, id="a doubtful shape"),
    ],
)
def test_who_counts(region, probability, counts):
    mask = NOBODY.copy()
    mask[region] = probability
    assert bool(People.of(Observation(0, 0, believed(mask)))) == counts


def test_a_summary_keeps_lines_from_all_over_its_time():
    summary = Summary()
    for time in range(1000):
        summary = summary.plus(Observation(time, 0, None, np.full((1, 2, 2), time)))
    assert [lines[0, 0, 0] for lines in summary.line_sets] == list(range(0, 1000, 128))
