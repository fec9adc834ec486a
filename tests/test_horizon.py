"""Each kind of evidence of down counts by its confidence, and doubt means no change."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from streamcorrect import Lens
from streamcorrect.analysis.lines import LineFinder
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.vertical import Down, down_from, typical_roll
from streamcorrect.geometry.mesh import to_units
from streamcorrect.media.picture import from_array
from streamcorrect.sample.shaky import RATE, ShakyCamera, tremor
from tests.scenes import LENS
from tests.shaky import causal_meshes, eased, is_sound, kept, measured, planned, rotations_of

DOWN = np.array([0.0, 1, 0])


def rolled(ray, degrees):
    return Rotation.from_rotvec([0, 0, degrees], degrees=True).apply(ray)


def walking(roll=0, pitch=0):
    return lambda times: 0.3 * tremor(times) + np.outer(times, [0, 0, 10]) + (roll, pitch, 0)


def levelled(angles, down_of=lambda ray, second: Down(ray), felt=None, count=180, **settings):
    """The plan, and the roll from level in degrees before and after. `felt` gives an accelerometer's reading."""
    camera, times = ShakyCamera(LENS, angles), np.arange(count) / RATE
    poses = camera.poses(times)
    downs = poses.inv().apply(DOWN)
    motion = measured(times, rotations_of(poses))
    if felt:
        motion = replace(motion, shots=(replace(motion.shots[0], gravity=felt(downs, times)),))
    observations = [
        Observation(time, 0, down=down_of(ray, time)) for time, ray in zip(times[::RATE], downs[::RATE], strict=True)
    ]
    plan, meshes = planned(motion, observations, horizon=True, **settings)
    assert is_sound(meshes)
    shown = np.array(
        [
            ray @ (pose.matrix if (pose := plan.pose(time)) else np.eye(3))
            for time, ray in zip(times, downs, strict=True)
        ]
    )
    return plan, *(np.degrees(np.arctan2(rays[:, 0], rays[:, 1])) for rays in (downs, shown))


@pytest.mark.parametrize("stabilise", ["off", "smooth", "locked"])
def test_lines_give_the_last_half_degree_and_outvote_one_that_is_wrong(stabilise):
    def down_of(ray, second):
        return Down(rolled(ray, 9 * (second == 2)), 0.005, rolled(ray, 2), 0.06)

    plan, _, after = levelled(walking(7), down_of, stabilise=stabilise)
    assert np.abs(after).max() < 0.3 and not plan.notes and "lines" in plan.shots[0].evidence


def test_the_picture_alone_levels_a_plain_tilt_and_leaves_a_doubtful_one():
    _, before, after = levelled(walking(10), lambda ray, second: Down(learned=rolled(ray, 1), learned_spread=0.04))
    assert np.abs(after).max() < 1.5
    plan, before, after = levelled(walking(), lambda ray, second: Down(learned=rolled(ray, 4), learned_spread=0.04))
    assert np.abs(after - before).max() < 0.3 and "Not levelled" in plan.notes[0]


def test_a_fixed_cameras_one_view_is_not_believed_more_for_being_seen_often():
    plan, before, after = levelled(
        lambda times: 0 * tremor(times),
        lambda ray, second: Down(learned=rolled(ray, 4), learned_spread=0.11),
        count=600,
    )
    assert np.array_equal(before, after) and "Not levelled" in plan.notes[0]


def test_lines_that_keep_contradicting_each_other_are_not_followed():
    _, before, after = levelled(walking(), lambda ray, second: Down(rolled(ray, [6, -9, 14, -3, 20, 10][int(second)])))
    assert np.abs(after - before).max() < 1.5


@pytest.mark.parametrize("sign", [1, -1])
def test_an_accelerometer_of_either_sign_levels_through_footsteps(sign):
    def felt(downs, times):
        return sign * (downs + 0.3 * np.outer(np.sin(12 * times), [0.4, 1, 0]))

    for down_of in (lambda ray, second: None, lambda ray, second: Down(learned=ray, learned_spread=0.05)):
        assert np.abs(levelled(walking(-6), down_of, felt)[2]).max() < 0.8


@pytest.mark.parametrize("with_lines", [False, True])
def test_a_bend_does_not_tip_the_view(with_lines):
    def angles(times):
        return 0.3 * tremor(times) + np.outer(times, [0, 0, 15])

    after = levelled(
        angles,
        lambda ray, second: Down(ray) if with_lines else None,
        lambda downs, times: downs + np.array([0.25, 0, 0]),
    )[2]
    assert np.abs(after).max() < 1


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("stabilise", ["off", "smooth"])
def test_a_roll_or_a_loop_is_followed_through_and_flight_around_it_is_level(axis, stabilise):
    def angles(times):
        return walking(4)(times) + 360 * np.outer(eased(times, 3, 4.5), np.eye(3)[axis])

    plan, _, after = levelled(angles, count=240, stabilise=stabilise)
    assert np.abs(after[np.r_[:40, -40:0]]).max() < 0.7 and "eased off" in plan.notes[0]
    turned = np.linalg.norm(Rotation.from_matrix(plan.shots[0].path.matrices).as_rotvec(degrees=True), axis=1)
    assert turned.max() < 8 and plan.shots[0].greatest_crop < 0.25


def test_ground_that_flows_past_a_head_camera_does_not_roll_the_view():
    """It passes for a steady pitching, which would carry down over the top."""
    times = np.arange(300) / RATE
    poses = ShakyCamera(LENS, walking(10, -40)).poses(times)
    downs = poses.inv().apply(DOWN)
    motion = measured(times, rotations_of(poses) + np.radians([15, 0, 0]) / RATE)
    motion = replace(motion, shots=(replace(motion.shots[0], parallax=np.full(300, np.radians(4) / RATE)),))
    seen = [
        Observation(time, 0, down=Down(learned=ray, learned_spread=0.04))
        for time, ray in zip(times, downs, strict=True)
    ]
    plan = planned(motion, seen[::RATE], horizon=True)[0]
    shown = np.array([ray @ plan.pose(time).matrix for time, ray in zip(times, downs, strict=True)])
    assert np.abs(np.degrees(np.arctan2(shown[:, 0], shown[:, 1])))[:270].mean() < 5 and not any(
        "rolls" in note for note in plan.notes
    )


def test_a_camera_that_looks_straight_down_is_not_turned():
    plan, before, after = levelled(walking(12, -80))
    assert np.array_equal(before, after) and "straight up or down" in plan.notes[0]


@pytest.mark.parametrize("mount", [90, -90, 180])
def test_a_camera_on_its_side_is_squared_up_and_the_advice_turns_it_upright(mount):
    plan, _, after = levelled(walking(mount + 5), count=40)
    assert np.abs(np.abs(after) - abs(mount)).max() < 0.3
    aim = plan.notes[0].split("--aim ")[1].split()[0]
    camera, times = ShakyCamera(LENS, walking(mount + 5)), np.arange(40) / RATE
    poses = camera.poses(times)
    seen = [Observation(0, 0, down=Down(poses[0].inv().apply(DOWN)))]
    plan, meshes = planned(measured(times, rotations_of(poses)), seen, horizon=True, aim=aim)
    rays = camera.world_rays(meshes)
    assert np.abs(camera.tilts(meshes)).max() < 0.3 and (rays[:, -1, 4, 1] > rays[:, 0, 4, 1]).all() and not plan.notes


@pytest.mark.parametrize("stabilise", ["off", "smooth"])
def test_a_tilt_too_large_for_the_crop_is_levelled_in_part(stabilise):
    plan, before, after = levelled(walking(25), max_crop=0.2, stabilise=stabilise)
    assert after.min() > 0 and (before - after).mean() > 5 and plan.shots[0].greatest_crop <= 0.2
    assert np.abs(np.diff(after, 2)).max() < 0.02 and "--max-crop" in plan.notes[0]


@pytest.mark.parametrize(("roll", "pitch"), [(7, 10), (84, 10), (-170, 5), (8, -55)])
def test_the_learned_down_picks_among_the_lines_for_any_pose(roll, pitch):
    camera = ShakyCamera(LENS, lambda times: np.outer(times * 0 + 1, [roll, pitch, 20]))
    true = camera.poses(np.zeros(1))[0].inv().apply(DOWN)
    lines = LineFinder(LENS, 640 * 400)(from_array(next(camera.frames(1))))
    assert np.degrees(np.linalg.norm(down_from(lines, LENS, (rolled(true, 4), 0.07)).lines - true)) < 1.3
    assert down_from(lines, LENS, (rolled(true, 25), 0.05)).lines is None
    assert down_from(lines, LENS, (true, 1.0)) is None


def test_one_level_direction_at_the_side_mends_a_learned_roll():
    lens, true = Lens.rectilinear((480, 270), 90), rolled(DOWN, 6)
    starts = np.column_stack([np.full(14, -0.7), np.linspace(-0.4, 0.4, 14), np.ones(14)])
    rays = rolled(np.stack([starts, starts + np.array([1, 0, 0.2])], axis=1).reshape(-1, 3), 6)
    lines = to_units(lens.pixels(rays), lens.size).reshape(-1, 2, 2)
    down = down_from(lines, lens, (rolled(true, 3), 0.06))
    assert np.degrees(np.linalg.norm(down.lines[:2] - true[:2])) < 1 and 0.5 < np.degrees(down.lines_spread) < 1.2


def test_a_pitch_that_is_unsure_does_not_become_a_roll_as_the_camera_turns():
    def down_of(ray, second):
        return Down(learned=Rotation.from_rotvec([4, 0, 0], degrees=True).apply(ray), learned_spread=0.07)

    after = levelled(lambda times: np.outer(times, [0, 0, 25]) + np.array([12, 0, 0]), down_of, count=91)[2]
    assert np.abs(after).max() < 1.6


def test_streaks_beyond_the_frames_edge_are_not_upright_lines():
    lens, across = Lens.rectilinear((480, 270), 75), np.linspace(-0.9, 0.9, 40)
    lines = np.stack([np.column_stack([across, 0 * across + down]) for down in (0, 0.3)], axis=1)
    assert down_from(lines, lens, None).lines is not None and down_from(lines + np.array([0, 1]), lens, None) is None


def test_a_shots_typical_roll():
    shot = measured(np.arange(3) / RATE, np.zeros((3, 3))).shots[0]
    assert typical_roll(shot, [Down(rolled(DOWN, angle)) for angle in (-3, -4, -20)]) == pytest.approx(4)
    assert typical_roll(shot, [Down(learned=DOWN, learned_spread=0.3)]) is None


def test_frames_as_they_come_are_levelled_within_the_crop_and_follow_a_roll():
    def angles(times):
        return walking(6)(times) + np.outer(eased(times, 2, 3), [360, 0, 0])

    camera = ShakyCamera(LENS, angles)
    meshes = causal_meshes(camera, 210, horizon=True, max_crop=0.3)
    assert np.abs(camera.tilts(meshes)[np.r_[:58, 190:210]]).max() < 0.7
    assert kept(meshes).min() > 0.7 * 0.78 and is_sound(meshes)
