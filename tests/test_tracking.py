"""The camera's motion is the scene's, whatever else is in the picture."""

import tracemalloc
import zlib
from dataclasses import fields
from functools import cache

import cv2
import numpy as np
import pytest

from streamcorrect import Lens
from streamcorrect.analysis.motion.meter import MotionMeter
from streamcorrect.analysis.motion.pace import Pace, exposure_steps
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.tracker import Tracker
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import from_array
from streamcorrect.sample.shaky import RATE, ShakyCamera, tremor
from tests.scenes import LENS, noisy
from tests.shaky import frames, planned, rotations_of, shake_left

HANDHELD = ShakyCamera(LENS, lambda times: tremor(times) + np.outer(times, [0, 0, 7]))
TRIPOD = ShakyCamera(LENS, lambda times: 0 * tremor(times))
COUNT = 30


@cache
def texture(seed=0):
    """It has more corners than any scene."""
    cells = np.random.default_rng(seed).integers(0, 256, (70, 260, 1), np.uint8)
    return cv2.GaussianBlur(
        cv2.resize(cells.repeat(3, 2), None, fx=6, fy=6, interpolation=cv2.INTER_NEAREST), (0, 0), 1
    )


def shifted(picture, x, y=0):
    return cv2.warpAffine(picture, np.array([[1, 0, x], [0, 1, y]], float), LENS.size, borderMode=cv2.BORDER_WRAP)


def covered(pictures, where, cover):
    """`cover` gives a picture for each frame number, and `where` the part of it that is seen."""
    return [np.where(where(index)[..., None], cover(index), picture) for index, picture in enumerate(pictures)]


def region(*boxes):
    mask = np.zeros(LENS.size[::-1], bool)
    for rows, cols in boxes:
        mask[rows, cols] = True
    return mask


def tracked(pictures, people=None, lens=LENS):
    meter, tracker = MotionMeter(Footage(lens.size), lambda time: lens), Tracker(Footage(lens.size))
    for index, picture in enumerate(pictures):
        meter.add(tracker(from_array(noisy(picture, index)), index / RATE, lens, people))
    return meter.result()


def error(motion, camera):
    """The RMS error of the rotations, in pixels."""
    shot = motion.shots[0]
    return (
        np.sqrt(np.square(shot.rotations - rotations_of(camera.poses(shot.times))).sum(axis=1).mean()) * LENS.focal[0]
    )


CARRIED = {
    "a handlebar": region(np.s_[140:, :]),
    "a dashboard with pillars": ~region(np.s_[25:175, 70:410]),
    "burnt-in readouts": region(np.s_[:50, :150], np.s_[:50, -150:], np.s_[-50:, :150], np.s_[-50:, -150:]),
}


@pytest.mark.parametrize("name", CARRIED)
@pytest.mark.parametrize("parked", [0, 8])
def test_what_the_camera_carries_is_not_the_scene(name, parked):
    camera = ShakyCamera(LENS, lambda times: HANDHELD.angles(np.maximum(times - parked / RATE, 0)))
    scene = [frames(HANDHELD, COUNT)[max(index - parked, 0)] for index in range(COUNT)]
    motion = tracked(covered(scene, lambda index: CARRIED[name], lambda index: shifted(texture(), 0)))
    assert error(motion, camera) < 0.3
    assert shake_left(camera, planned(motion, stabilise="smooth")[1]) < 0.15


def test_a_person_who_fills_most_of_the_frame_is_not_the_scene():
    person = region(np.s_[30:, 70:410])
    pictures = covered(
        frames(HANDHELD, COUNT), lambda index: person, lambda index: shifted(texture(), 6 * np.sin(index), 2 * index)
    )
    assert error(tracked(pictures, cv2.resize(person.astype(np.float32), (96, 54))), HANDHELD) < 0.3


def test_flashes_and_a_strobe_are_tracked_through():
    pictures = [picture.copy() for picture in frames(HANDHELD, COUNT)]
    for index, picture in enumerate(pictures):
        top, gain = (index * 37 % 150, 1.8) if index % 5 == 3 else (0, 0.4 if index > 20 and index % 2 else 1)
        picture[top:] = np.minimum(picture[top:] * float(gain), 255)
    motion = tracked(pictures)
    assert error(motion, HANDHELD) < 0.25 and motion.shots[0].confidence[1:].min() > 0.9


@pytest.mark.parametrize("rows", [np.s_[25:250], np.s_[:]], ids=["with some background left", "for a while with none"])
@pytest.mark.parametrize("bounce", [0, 1.5])
def test_a_lorry_does_not_move_a_tripod(rows, bounce):
    pictures = covered(
        frames(TRIPOD, 1) * 60,
        lambda index: region(np.s_[rows, max(14 * index - 700, 0) : max(14 * index - 112, 0)]),
        lambda index: shifted(texture(), 14 * index, bounce * np.sin(index)),
    )
    assert not tracked(pictures).shots[0].rotations.any()


@pytest.mark.parametrize("speed", [0.1, 0.5])
def test_a_time_lapses_clouds_do_not_move_a_tripod(speed):
    pictures = covered(
        frames(TRIPOD, 1) * 60, lambda index: region(np.s_[:180, :]), lambda index: shifted(texture(), speed * index)
    )
    assert np.abs(tracked(pictures).shots[0].rotations.sum(axis=0)).max() * LENS.focal[0] < 1


def test_something_large_that_passes_a_handheld_camera_is_not_the_scene():
    _, pitches, yaws = np.radians(HANDHELD.angles(np.arange(35) / RATE)).T * LENS.focal[0]
    pictures = covered(
        frames(HANDHELD, 35),
        lambda index: region(np.s_[40:240, : max(14 * index - 140, 0)]),
        lambda index: shifted(texture(), 14 * index - yaws[index], pitches[index]),
    )
    assert error(tracked(pictures), HANDHELD) < 0.4


def test_a_jolt_that_the_points_do_not_bear_out_is_not_corrected():
    meter, times = MotionMeter(Footage(LENS.size), lambda time: LENS), np.arange(60) / RATE
    jolts = np.random.default_rng(0).normal(0, 0.01, (60, 3))
    for index, time in enumerate(times):
        meter.add(Motion(time, jolts[index], support=0.0 if index < 30 else 1.0))
    shot = (motion := meter.result()).shots[0]
    assert np.abs(np.diff(shot.rotations[1:25], axis=0)).max() < 2e-3 and np.allclose(shot.rotations[40:], jolts[40:])
    assert "did not show surely" in planned(motion, stabilise="smooth")[0].notes[0]


def test_a_longer_lens_than_was_assumed_shows_in_the_motion():
    true, assumed = (Lens.rectilinear(LENS.size, degrees) for degrees in (50, 80))
    camera = ShakyCamera(true, lambda times: 1.5 * tremor(0.6 * times))
    motion = tracked(camera.frames(60), lens=assumed)
    assert motion.shots[0].focal_ratio == pytest.approx(true.focal[0] / assumed.focal[0], rel=0.2)
    rays = camera.world_rays(planned(motion, lens=assumed, stabilise="locked")[1])
    assert np.linalg.norm(rays - rays.mean(axis=0), axis=-1).mean() * true.focal[0] < 0.4


def test_a_rotation_seen_low_in_a_rolling_frame_is_moved_to_the_middle_of_its_readout():
    meter, times = MotionMeter(Footage(LENS.size), lambda time: LENS, readout=20), np.arange(60) / RATE
    for time, rotation in zip(times, rotations_of(HANDHELD.poses(times + 0.8 * 0.02 / 2)), strict=True):
        meter.add(Motion(time, rotation, centre=np.array([0, 0.8])))
    assert error(meter.result(), HANDHELD) < 0.2


def test_a_stated_readout_counts_only_where_the_pictures_cannot_tell():
    def readout(pictures):
        meter = MotionMeter(Footage(LENS.size), lambda time: LENS, stated=(0.02, (0, 1)))
        tracker = Tracker(Footage(LENS.size))
        for index, picture in enumerate(pictures):
            meter.add(tracker(from_array(picture), index / RATE, LENS, None))
        return meter.result().shots[0].readout

    assert readout(frames(HANDHELD, COUNT)[:6]) == 0.02 and readout(frames(HANDHELD, COUNT)) == 0


def test_timestamps_are_believed_only_where_the_pictures_bear_them_out():
    even, pan = np.arange(40) / RATE, np.tile([0, 0.01, 0], (40, 1))
    disordered = even + np.isin(np.arange(40), [3, 4, 20]) * 0.03
    assert exposure_steps(disordered, pan) == pytest.approx(1 / RATE, rel=0.02)
    dropped, pan[20] = even + (np.arange(40) >= 20) * 2 / RATE, 3 * pan[20]
    assert exposure_steps(dropped, pan) == pytest.approx(np.diff(dropped))
    pace = Pace()
    assert [pace.step_to(*frame) for frame in zip(dropped, pan, strict=True)][1:] == pytest.approx(np.diff(dropped))


def test_the_result_is_small_plain_data():
    shot = tracked(frames(ShakyCamera(LENS, HANDHELD.angles, readout=0.016))).shots[0]
    values = [getattr(shot, field.name) for field in fields(shot)]
    assert all(isinstance(value, np.ndarray | float | str | None) for value in values)
    stored = sum(len(zlib.compress(value.tobytes())) for value in values if isinstance(value, np.ndarray))
    assert stored * 30 < 400_000 and shot.readout == pytest.approx(0.016, abs=0.003) and 5 < shot.shake < 50


def test_the_meter_does_not_keep_each_frames_points():
    meter, random = MotionMeter(Footage(LENS.size), lambda time: LENS), np.random.default_rng(0)
    tracemalloc.start()
    for index in range(600):
        if index == 300:
            before = tracemalloc.get_traced_memory()[0]
        meter.add(
            Motion(
                index / RATE, random.normal(0, 0.01, 3), np.zeros(2), *np.hsplit(random.normal(0, 0.3, (200, 5)), [2])
            )
        )
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < 300 * 700
