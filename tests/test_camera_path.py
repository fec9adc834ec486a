"""The path holds, pans and eases, within its crop, and never makes a shot worse."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from streamcorrect import Lens
from streamcorrect.analysis.motion.fields import MOMENTS, POWERS, Shutter
from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.geometry.banded import Linear, PathProblem
from streamcorrect.geometry.mesh import sample, unit_grid
from streamcorrect.plan.camera import path
from streamcorrect.plan.camera.checks import checked
from streamcorrect.plan.camera.down import Downs
from streamcorrect.plan.camera.level import plan_level
from streamcorrect.plan.camera.offline import plan_camera
from streamcorrect.plan.camera.rig import Rig
from streamcorrect.plan.compose import compose, share_kept
from streamcorrect.plan.pose import Pose
from streamcorrect.sample.shaky import RATE, ShakyCamera, tremor
from tests.scenes import LENS
from tests.shaky import composing, eased, is_sound, kept, measured, planned, rotations_of, shake_left, steadied, yaws

STRAIGHT = Lens.rectilinear((480, 270), 75)


def motion_of(angles, count):
    times = np.arange(count) / RATE
    return measured(times, rotations_of(Rotation.from_euler("zxy", angles(times), degrees=True)))


@pytest.mark.parametrize("settings", [{}, {"smoothness": 3}, {"smoothness": 10}, {"stabilise": "locked"}], ids=str)
def test_a_quick_turn_has_no_swing_before_or_after(settings):
    def angles(times):
        return 0.5 * tremor(times) + np.outer(eased(times, 3.2, 3.8), [0, 0, 60])

    bearings = yaws(*steadied(angles, 210, **settings))
    assert (np.maximum.accumulate(bearings) - bearings).max() < 0.7 and 50 < np.ptp(bearings) < 62


def test_a_full_roll_is_followed_with_no_swing_and_little_crop():
    camera, meshes = steadied(lambda times: 0.5 * tremor(times) + np.outer(eased(times, 2, 2.6), [360, 0, 0]), 150)
    assert np.abs(camera.tilts(meshes)[np.r_[:55, 85:150]]).max() < 1.5
    assert kept(meshes).min() > 0.69 and is_sound(meshes)


def test_a_shaky_hold_is_still_and_a_pan_is_whole_and_even():
    def angles(times):
        return 0.6 * tremor(times) + np.outer(times.clip(3, 8), [0, 0, 8])

    bearings = yaws(*steadied(angles, 330))
    assert np.ptp(bearings[:30]) < 0.02 and np.ptp(bearings[-30:]) < 0.02
    assert np.ptp(bearings) == pytest.approx(40, abs=1) and np.ptp(np.diff(bearings[140:190])) < 0.01


def test_locked_eases_from_one_hold_to_the_next():
    def angles(times):
        return 0.5 * tremor(times) + np.outer(eased(times, 3, 5), [0, 0, 40])

    bearings = yaws(*steadied(angles, 240, stabilise="locked"))
    assert np.ptp(bearings[:50]) < 0.02 and np.ptp(bearings[-50:]) < 0.02 and np.abs(np.diff(bearings, 2)).max() < 0.06


@pytest.mark.parametrize("most", [0, 0.1, 0.4])
@pytest.mark.parametrize("way", ["smooth", "locked"])
def test_no_frame_loses_more_than_the_greatest_crop(most, way):
    motion = motion_of(lambda times: 4 * tremor(times), 60)
    zooming = np.zeros((60, len(POWERS), 3), np.float16)
    zooming[:, [1, 2], [0, 1]] = 3e-3 * np.sin(np.arange(60) / 2)[:, None]  # as a walk's parallax is
    motion = replace(motion, shots=(replace(motion.shots[0], accelerations=zooming),))
    plan, meshes = planned(motion, lens=STRAIGHT, stabilise=way, max_crop=most)
    shares = np.array([share_kept(mesh, STRAIGHT) for mesh in meshes])
    assert 1 - most - 0.003 <= shares.min() < 1.05 - most and is_sound(meshes)
    assert plan.shots[0].greatest_crop <= most


@pytest.mark.parametrize("way", ["smooth", "locked"])
def test_one_violent_moment_does_not_cost_the_shot_its_view(way):
    def angles(times):
        return tremor(times) * (0.3 + 8 * np.exp(-(((times - 3) / 0.3) ** 2)))[:, None]

    camera, meshes = steadied(angles, 180, stabilise=way)
    assert kept(meshes)[120:].min() > 0.7 and shake_left(camera, meshes, 120) < 0.05 and shake_left(camera, meshes) < 1


@pytest.mark.parametrize("settings", [{}, {"smoothness": 3}, {"stabilise": "locked"}], ids=str)
def test_nothing_moves_while_a_tripod_rests_before_and_after_it_is_handled(settings):
    def angles(times):
        handled = eased(times, 3, 3.2) * (1 - eased(times, 6.8, 7))
        return tremor(times) * handled[:, None] + np.outer(eased(times, 3, 7), [0, 0, 20])

    times = np.arange(300) / RATE
    rotations = rotations_of(Rotation.from_euler("zxy", angles(times), degrees=True)).round(12)
    meshes = planned(measured(times, rotations), **{"stabilise": "smooth"} | settings)[1]
    assert max(np.ptp(part, axis=0).max() for part in (meshes[:60], meshes[-60:])) < 0.1
    assert shake_left(ShakyCamera(LENS, angles), meshes) < 0.12


@pytest.mark.parametrize("rate", [5, 240])
def test_any_frame_rate(rate):
    camera = ShakyCamera(LENS, lambda times: tremor(times * min(1, RATE / rate)))
    motion = measured(np.arange(240) / rate, rotations_of(camera.poses(np.arange(240) / RATE)))
    meshes = planned(motion, stabilise="smooth")[1]
    assert np.ptp(yaws(camera, meshes)) < 1 and shake_left(camera, meshes) < 0.25 and is_sound(meshes)


def test_a_long_shot_has_no_seam_between_its_segments(monkeypatch):
    monkeypatch.setattr(path, "_SEGMENT", 150)
    monkeypatch.setattr(path, "_AHEAD", 70)
    camera, meshes = steadied(lambda times: tremor(times) + np.outer(15 * np.sin(times / 2), [0, 0, 1]), 300)
    assert np.abs(np.diff(camera.world_rays(meshes)[:, 1:-1, 1:-1], 2, axis=0)).max() < 3e-4 and is_sound(meshes)


def test_a_plan_pickles_and_says_what_it_did():
    plan = planned(motion_of(tremor, 20), stabilise="smooth")[0]
    copy = pickle.loads(pickle.dumps(plan))
    assert np.array_equal(copy.pose(0.3).matrix, plan.pose(0.3).matrix)
    assert copy.shots[0].done == ("stabilised",) and copy.shots[0].evidence == ("pictures",) and not copy.notes


def test_a_view_that_changes_during_the_shot_keeps_its_border_inside():
    settings, composer, wide = composing(stabilise="locked", zoom=1.001)
    narrow = replace(wide, rays=composing(zoom=1.5)[2].rays)

    def geometry_at(time):
        return narrow if time < 1 else wide

    plan = plan_camera(motion_of(lambda times: 2 * tremor(times), 60), (), geometry_at, composer, settings)
    times = np.arange(31, 60) / RATE
    assert is_sound(np.array([composer.mesh(replace(geometry_at(time), pose=plan.pose(time))) for time in times]))


@pytest.mark.parametrize(("fault", "words"), [("jitter", "added shake"), ("astray", "much crop")])
def test_a_path_that_fails_its_check_is_weakened_there_and_says_why(fault, words):
    _, composer, geometry = composing()
    shot = motion_of(lambda times: 0.1 * tremor(times), 150).shots[0]
    rig = Rig.of(shot, np.tile(np.eye(3), (150, 1, 1)), composer, lambda time: geometry)
    turns = np.full((150, 3), 0.01)
    if fault == "jitter":
        turns[100:] += np.random.default_rng(0).normal(0, 0.005, (50, 3))
    else:
        turns[:, 0] += 0.3 * eased(shot.times, 2.5, 4.5)
    result = checked(rig, Rotation.from_rotvec(turns), np.full(150, 0.1), np.full(150, 0.15), None)
    left = result.turns.as_rotvec()
    assert any(words in note for note in result.held_back) and np.allclose(left[:20], turns[:20])
    assert (
        np.abs(left[-20:] - left[-20:].mean(axis=0) * (fault == "jitter")).max() < np.abs(turns[-20:] - 0.01).max() / 3
    )
    assert result.crops.max() <= 0.15 and result.rig.shortfall(result.turns, result.crops).max() < 1e-3


def test_a_path_that_tilts_a_level_horizon_is_weakened():
    _, composer, geometry = composing()
    shot, ahead = motion_of(lambda times: 0.1 * tremor(times), 60).shots[0], np.tile(np.eye(3), (60, 1, 1))
    rig = Rig.of(shot, ahead, composer, lambda time: geometry)
    downs = Downs(np.tile([0.0, 1, 0], (60, 1)), np.full(60, 0.003), ("lines",))
    level = plan_level(downs, rig.real, ahead, rig.period, 0.2, 0)[0]
    result = checked(
        rig, Rotation.from_rotvec(np.tile([0, 0, 0.07], (60, 1))), np.full(60, 0.2), np.full(60, 0.2), level
    )
    assert result.turns.magnitude().max() < np.radians(1.5) and "tilted" in result.held_back[0]


def test_the_residual_takes_out_a_quick_shear_and_cannot_bend_lines():
    shot, accelerations = motion_of(tremor, 60).shots[0], np.zeros((60, len(POWERS), 3), np.float16)
    wave = np.sin(1.5 * np.arange(60))
    accelerations[1:-1, 2, 0], accelerations[1:-1, 3, 1] = np.outer([2e-3, 0.05], np.diff(wave, 2))
    residuals = (
        planned(CameraMotion((replace(shot, accelerations=accelerations),)), stabilise="smooth")[0]
        .shots[0]
        .path.wobble.residuals
    )
    assert residuals[10:-10, 2, 0] == pytest.approx(2e-3 * wave[10:-10], abs=2e-4)
    assert np.abs(residuals[:, 3, 1]).max() * LENS.focal[0] < 0.005 * np.hypot(*LENS.size)


def test_a_whip_pans_shutter_is_undone_only_as_far_as_the_crop_allows():
    shot = motion_of(lambda times: 0.2 * tremor(times) + np.outer(eased(times, 1, 1.6), [0, 0, 150]), 90).shots[0]
    shutter = shot.rotations[:, None] * 0.9 * MOMENTS[:, None]
    motion = CameraMotion((replace(shot, readout=0.03, readout_direction=np.array([0.0, 1]), shutter=shutter),))
    plan, meshes = planned(motion, lens=STRAIGHT, stabilise="smooth", max_crop=0.2)
    shown = plan.shots[0].path.wobble.shutter
    assert np.abs(shown).max() < np.abs(shutter).max() / 3 and np.allclose(shown[:12], shutter[:12], atol=1e-5)
    assert is_sound(meshes) and not plan.notes


def test_the_solver_finds_a_known_optimum():
    """Each of two levels is pulled toward the other by the price of the step, and one is held by a bound."""
    problem = PathProblem(np.ones(19), 1)
    problem.add_square(problem.position(-np.repeat([0.0, 1.0], 10)[:, None]), 1)
    problem.add_absolute(problem.derivative(1, np.zeros((19, 1))), 2, 2)
    problem.add_absolute(Linear(np.full((20, 1, 1), -1.0), np.full((20, 1), 0.7)), 1e4, 0)
    assert problem.solved()[:, 0] == pytest.approx(np.repeat([0.1, 0.7], 10), abs=1e-4)


@pytest.mark.parametrize("settings", [{}, {"frame": "rectangle"}, {"size": "9:16"}], ids=str)
def test_a_posed_mesh_is_what_each_of_its_nodes_would_get_alone(settings):
    _, composer, geometry = composing(**settings)
    random, turn = np.random.default_rng(0), Rotation.from_euler("zxy", (2, 1, -1), degrees=True).as_matrix()
    shutter = Shutter(np.array([0.0, 1]), np.outer(np.sin(5 * MOMENTS), (0.004, 0.008, 0.002)))
    pose = Pose(turn, 0.15, shutter, random.normal(0, 0.001, (len(POWERS), 3)))
    turned = pose.turned(sample(geometry.rays, unit_grid(composer.layout.nodes) * (1 - pose.crop)))
    exact, rigid = (
        compose(replace(geometry, rays=rays), composer.layout, 1) for rays in (pose.wobbled(turned, LENS), turned)
    )
    assert np.abs(composer.mesh(replace(geometry, pose=pose)) - exact).max() < 0.02 * np.abs(rigid - exact).max()
    assert np.allclose(composer.mesh(replace(geometry, pose=Pose(turn, pose.crop))), rigid)
