"""People in time, from pixels to meshes: the world behind them stands still."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from streamcorrect import Corrector, LensChoice, correct
from streamcorrect.analysis.observer import Begun
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.series import Series
from streamcorrect.analysis.travel import camera_travel, sketch
from streamcorrect.analysis.visits import keyframe_spacing, keyframe_visits
from streamcorrect.media.decode.intervals import KeyframeInterval, TimedPicture, keyframe_intervals
from streamcorrect.media.decode.sampling import sample_runs
from streamcorrect.media.picture import from_array
from tests.clips import write_clip
from tests.scenes import COURTYARD, LENS, noisy, selfie, slide, stretch_of

FIXED_KEYFRAMES = {"crf": "12", "g": "10", "sc_threshold": "0"}  # as cameras write them: never at a cut
EACH_SECOND = keyframe_spacing(1)
ELSEWHERE = 255 - COURTYARD.view(140, -20)


def saved_warp(tmp_path, pictures, name="in.mp4", options=FIXED_KEYFRAMES, lens=LENS, **settings):
    source = write_clip(tmp_path / name, pictures, rate=10, options=options)
    warp = tmp_path / "warp.npy"
    correct(source, tmp_path / "out.mp4", lens=lens, preset="ultrafast", save_warp=warp, overwrite=True, **settings)
    return np.load(warp)


def lens_only(lens=LENS):
    corrector = Corrector(LENS.size, lens=lens, people="off")
    corrector(ELSEWHERE)
    return corrector.mesh.astype(np.float32)


@pytest.mark.parametrize(("name", "options"), [("in.mp4", FIXED_KEYFRAMES), ("in.mkv", {}), ("in.ts", {})])
def test_on_a_tripod_one_mesh_keeps_someone_in_shape_wherever_they_walk(tmp_path, name, options):
    bearings = range(60, -61, -3)
    (mesh,) = saved_warp(tmp_path, [noisy(selfie(bearing)[0], 60 + bearing) for bearing in bearings], name, options)
    assert max(stretch_of(mesh, selfie(bearing)[1]) for bearing in (45, 36, -39, -45)) < 1.15


def test_a_shot_with_nobody_is_exactly_the_lenss(tmp_path):
    (mesh,) = saved_warp(tmp_path, [COURTYARD.view(3 * index, 5) for index in range(25)])
    assert np.array_equal(mesh, lens_only())


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.ts"])
@pytest.mark.parametrize("cut", [11, 14, 20, 33])
def test_a_cut_between_keyframes_is_found_to_the_frame(tmp_path, name, cut):
    meshes = saved_warp(tmp_path, [selfie(40, yaw=i)[0] for i in range(cut)] + [ELSEWHERE] * (36 - cut), name)
    assert slide(meshes[:cut]) == 0 and stretch_of(meshes[0], selfie(40)[1]) < 1.1
    assert all(np.array_equal(mesh, lens_only()) for mesh in meshes[cut:])


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv"])
@pytest.mark.parametrize("b_frames", ["0", "2"])
@pytest.mark.parametrize(
    ("gop", "taken"),
    [(20, range(0, 101, 20)), (10, range(0, 101, 20)), (16, range(0, 97, 16)), (30, range(0, 91, 30))],
    ids=["each second", "every other one", "a little too near to skip any", "far apart"],
)
def test_a_pan_is_observed_at_its_keyframes(tmp_path, name, b_frames, gop, taken):
    pictures = [selfie(40 - index / 2, yaw=index)[0] for index in range(108)]
    options = FIXED_KEYFRAMES | {"g": str(gop), "bf": b_frames}
    source, read = write_clip(tmp_path / name, pictures, rate=20, options=options), []
    watched = (
        replace(each, frames=lambda each=each: read.append(each.first.time) or each.frames())
        for each in keyframe_intervals(source, EACH_SECOND)
    )
    frames = [round(20 * visit.frame.time) for visit in keyframe_visits(watched, 1)]
    assert frames[: len(taken)] == list(taken) and frames[-1] >= 102
    assert read == pytest.approx([taken[-1] / 20])  # only after the last keyframe


@pytest.mark.parametrize("name", ["in.mp4", "in.ts"])
def test_each_shots_first_and_last_frames_are_observed(tmp_path, name):
    source = write_clip(tmp_path / name, [selfie(40)[0]] * 17 + [ELSEWHERE] * 18, rate=10, options=FIXED_KEYFRAMES)
    intervals = keyframe_intervals(source, EACH_SECOND)
    visits = {round(visit.frame.time, 3): visit.begins_shot for visit in keyframe_visits(intervals, 1)}
    assert [time for time, begins_shot in visits.items() if begins_shot] == [0, 1.7] and {1.6, 3.4} <= set(visits)


def test_someone_who_comes_in_at_the_end_of_a_shot_is_provided_for(tmp_path):
    meshes = saved_warp(tmp_path, [COURTYARD.view(0, 5)] * 13 + [selfie(40)[0]] * 4 + [ELSEWHERE] * 5)
    assert stretch_of(meshes[16], selfie(40)[1]) < 1.12


@pytest.mark.parametrize(
    ("bearings", "passed_over"),
    [([35] * 8, [2, 4, 6]), ([-35, -20, -5, 10, 25, 40], []), ([None] * 6, []), ([35, 35, 35, -35, -20, -5], [2])],
    ids=["in one place", "walking", "nobody", "a newcomer"],
)
def test_observing_relaxes_only_while_people_keep_their_places(bearings, passed_over):
    frames = [TimedPicture(time, from_array(COURTYARD.view(0, 5))) for time in range(len(bearings))]
    intervals = [KeyframeInterval(first, second, list) for first, second in pairwise(frames)]

    def observe(picture, time, begins_shot, sight):
        mask = selfie(bearings[time] or 0)[1].astype(np.float32)
        return Begun(Observation(time, 0.0, mask * (bearings[time] is not None)))

    def times(relaxes):
        series = Series(SimpleNamespace(begin=observe), relaxes)
        for visit in keyframe_visits(intervals, 1):
            series.add(visit)
        return {observation.time for observation in series.observations}

    assert times(False) == set(range(len(bearings)))
    assert sorted(times(False) - times(True)) == passed_over


def test_a_trimmed_clip_is_planned_from_its_own_frames(tmp_path):
    pictures = [selfie(40)[0]] * 15 + [ELSEWHERE] * 20 + [selfie(-40)[0]] * 15
    meshes = saved_warp(tmp_path, pictures, start=1.7, end=4.2)
    assert [np.array_equal(mesh, lens_only()) for mesh in meshes] == [True] * 18 + [False] * 7


def test_two_people_keep_their_shape_though_one_hides_the_other(tmp_path):
    def both(bearing):
        return COURTYARD.with_person(selfie(-38)[0], bearing)[0]

    (mesh,) = saved_warp(tmp_path, [both(bearing) for bearing in range(44, -45, -4)])
    assert max(stretch_of(mesh, selfie(bearing)[1]) for bearing in (40, -38)) < 1.12


@pytest.mark.parametrize(("begins", "start"), [(0, 0), (70, 0), (70, 0.2)])
def test_a_lens_that_changes_is_followed_to_the_frame_on_the_files_own_clock(tmp_path, begins, start):
    zoomed, warp = LENS.zoomed(1.5), tmp_path / "warp.npy"
    source = write_clip(tmp_path / "in.mkv", [ELSEWHERE] * 8, rate=10, times=range(begins, begins + 8))
    choice = LensChoice(LENS, "given", "a zoom", changes=((begins / 10 + 0.4, zoomed),))
    correct(source, lens=choice, people="off", start=start, save_warp=warp)
    assert np.array_equal(np.load(warp), ([lens_only()] * 4 + [lens_only(zoomed)] * 4)[round(10 * start) :])


@pytest.mark.parametrize("streamed", [False, True])
def test_frames_that_cannot_be_analysed_first_ease_once_and_repeatably(streamed):
    def meshes():
        corrector = Corrector(LENS.size, lens=LENS, fps=10)
        frames = [selfie(bearing)[0] for bearing in [110] * 15 + list(range(60, -60, -3))]
        return np.array([corrector.mesh for _ in (corrector.stream(frames) if streamed else map(corrector, frames))])

    first = meshes()
    assert first[0] == pytest.approx(lens_only(), abs=1e-3) and slide(first[35:], fps=10) <= 8
    assert stretch_of(first[48], selfie(-39)[1]) < 1.14 and np.array_equal(first, meshes())


@pytest.mark.parametrize("frame", ["crop", "rectangle"])
def test_a_stream_that_ends_just_after_a_cut(frame):
    corrector = Corrector(LENS.size, lens=LENS, frame=frame)
    meshes = np.array([corrector.mesh for _ in corrector.stream([selfie(40)[0]] * 20 + [ELSEWHERE] * 3)])
    assert len(meshes) == 23 and slide(meshes[:20]) == slide(meshes[20:]) == 0 < slide(meshes)


def test_a_clock_that_goes_back_is_a_cut():
    corrector = Corrector(LENS.size, lens=LENS)
    corrector(selfie(40)[0], time=5)
    corrector(COURTYARD.view(0, 5), time=0)
    assert np.array_equal(corrector.mesh.astype(np.float32), lens_only())


def test_the_cameras_motion_is_told_from_peoples_and_from_the_lights():
    def travel(before, after, people=None):
        return camera_travel(*(sketch(from_array(picture)) for picture in (before, after)), people)

    assert travel(noisy(selfie(40)[0], 0), noisy(selfie(-10)[0], 1)) == 0
    assert travel(COURTYARD.view(), cv2.convertScaleAbs(COURTYARD.view(), alpha=0.5)) == 0
    assert travel(*(noisy(np.full((270, 480, 3), 90), seed) for seed in (0, 1))) == 0
    assert travel(COURTYARD.view(0), COURTYARD.view(4)) == pytest.approx(4 * LENS.focal[0] * np.radians(4), rel=0.3)
    assert travel(COURTYARD.view(0), COURTYARD.view(100, 30)) > 150


def test_the_keyframe_pass_takes_the_keyframes_that_the_lens_was_found_in(tmp_path):
    source = write_clip(tmp_path / "in.mp4", count=50, rate=10, options=FIXED_KEYFRAMES)
    sampled = {}
    firsts = [next(run).planes[0].samples for run in sample_runs(source, sampled)]
    shared, afresh = (
        [each.first for each in keyframe_intervals(source, EACH_SECOND, known=known)] for known in (sampled, None)
    )
    assert [frame.time for frame in shared] == [frame.time for frame in afresh] == [0, 1, 2, 3, 4]
    for first, *frames in zip(firsts[1:], shared[1:], afresh[1:], strict=True):
        taken, decoded = (frame.picture.planes[0].samples for frame in frames)
        assert np.shares_memory(taken, first) and np.array_equal(taken, decoded)
