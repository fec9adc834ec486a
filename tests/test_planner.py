"""The planner on made-up records, with no network and no pixels."""

import pickle

import cv2
import numpy as np
import pytest

from streamcorrect import LensChoice, Settings
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.regions import believed
from streamcorrect.geometry.mesh import unit_grid
from streamcorrect.lens.footage import Footage
from streamcorrect.plan.causal import CausalViews
from streamcorrect.plan.compose import Geometry, compose
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.offline import plan_views
from streamcorrect.plan.offline_shot import OfflineShot
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.restoring import by_teacher
from streamcorrect.plan.summary import People, Summary
from streamcorrect.views.view import View
from tests.scenes import LENS, TO_HD, slide, stretch_of

LAYOUT = Layout.of(LENS, Footage(LENS.size), Settings())
PLAIN = LAYOUT.plain_view(LENS).mesh(LENS, LAYOUT.nodes)
NOBODY = np.zeros((54, 96), np.float32)


def figure(x, y=32, size=(7, 14)):
    return cv2.ellipse(NOBODY.copy(), (x, y), size, 0, 0, 360, 1, -1)


def stretch_on(mesh, mask):
    return stretch_of(mesh, cv2.resize(mask, LENS.size) > 0.5)


def planner_for(lens=LENS, **settings):
    planner = Planner(
        Footage(LENS.size),
        lens if isinstance(lens, LensChoice) else LensChoice(lens, "given", ""),
        Settings(**settings),
    )
    planner._restore = lambda scene: by_teacher(scene, fine=False)
    return planner


def planned(observations, times, cuts=()):
    views = plan_views(planner_for(), cuts, observations)
    return np.array([compose(views.geometry(time), LAYOUT, 1) for time in times])


def followed(people_at, seconds, fps=30):
    views, meshes = CausalViews(planner_for(), 0), []
    for frame in range(seconds * fps):
        if frame % (fps // 3) == 0:
            views.add(Observation(frame / fps, 0, people_at(frame / fps)))
        meshes.append(compose(views.geometry(frame / fps), LAYOUT, 1))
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
    records = [*looks([figure(82)] * 3), *looks([NOBODY] * 6)[3:]]
    before, after = planned(records, [2.49, 2.5], cuts=[2.5])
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
    random, shot = np.random.default_rng(0), OfflineShot()
    for time in range(3600):
        place = np.random.default_rng(time // 100).integers((8, 15), (88, 35))
        shot.add(Observation(time, speed, figure(*map(int, place)), random.uniform(-1, 1, (100, 2, 2))))
    assert len(pickle.dumps(shot)) < 2e6
    summaries, _ = shot.close()
    assert len(summaries) == 1 if speed == 0 else 1 < len(summaries) <= 7


@pytest.mark.parametrize(("speed", "most"), [(30, 3), (400, 15), (40_000, 15)])
def test_the_warp_may_slide_at_a_tenth_of_the_cameras_speed_and_never_over_15_pixels_a_second(speed, most):
    shot = OfflineShot()
    for observation in looks([figure(12)] * 500 + [figure(84)] * 500, speed):
        shot.add(observation)
    schedule = shot.close()[1]
    assert (np.diff(schedule.budgets) / np.diff(schedule.times)).max() == pytest.approx(most)


def test_a_blend_of_two_views_never_leaves_the_frame():
    wider = Geometry(View(tuple(1.02 * np.array(LAYOUT.plain_view(LENS).reach))).rays(unit_grid(LAYOUT.nodes)), LENS)
    mesh = compose(wider, LAYOUT, 1)
    assert LENS.pixels(wider.rays).min() < -1 and mesh.min() == 0 and (mesh <= np.subtract(LENS.size, 1)).all()


def test_a_slow_zoom_takes_few_fits_and_each_frame_is_still_its_own_lenss_view():
    changes = tuple((index / 30, LENS.zoomed(1 + index / 200)) for index in range(1, 101))
    views = plan_views(planner_for(LensChoice(LENS, "given", "", changes=changes), people="off"), (), ())
    assert len(views.shots) == 1 and len(views.shots[0].fits) < 20
    for time, lens in changes[::7]:
        own = LAYOUT.plain_view(lens).mesh(lens, LAYOUT.nodes)
        assert np.abs(compose(views.geometry(time), LAYOUT, 1) - own).max() * TO_HD < 0.3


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
    first = CausalViews(planner_for(), 0)
    first.add(Observation(0, 0, figure(82)))
    second = CausalViews(planner_for(), 0, first.seen)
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
