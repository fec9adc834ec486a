"""Shake goes, and the pan, the view and a tripod's stillness stay."""

from fractions import Fraction

import numpy as np
import pytest

from streamcorrect import Corrector, Settings
from streamcorrect.sample.shaky import RATE, ShakyCamera, tremor
from tests.clips import write_clip
from tests.scenes import COURTYARD, LENS, noisy, selfie
from tests.shaky import (
    COUNT,
    PANNING,
    TILTED,
    causal_meshes,
    corrected,
    frames,
    is_sound,
    kept,
    shake_left,
    steadied,
    yaws,
)


def test_a_selfie_with_a_rolling_shutter_and_a_handlebar(tmp_path):
    pictures = [COURTYARD.with_person(frame, 25)[0] for frame in frames(PANNING)]
    for picture in pictures:
        picture[-50:] = noisy(frames(TILTED)[0], 0)[60:110]
    meshes = corrected(write_clip(tmp_path / "in.mp4", pictures), stabilise="smooth")[1]
    assert shake_left(PANNING, meshes) < 0.08
    assert np.ptp(yaws(PANNING, meshes)) == pytest.approx(14, abs=2)
    assert kept(meshes).min() > 0.66 and is_sound(meshes)


def test_footage_stored_on_its_side(tmp_path):
    clip = write_clip(tmp_path / "in.mp4", frames(PANNING)[:30], matrix=(0, 1, -1, 0))
    assert shake_left(PANNING, corrected(clip, stabilise="smooth")[1]) < 0.06


def test_a_tripod_loses_nothing_though_someone_passes(tmp_path):
    pictures = [noisy(selfie(40 - 3 * index)[0], index) for index in range(16)]
    clip = write_clip(tmp_path / "in.mp4", pictures)
    assert np.array_equal(corrected(clip, stabilise="smooth")[1], corrected(clip)[1])
    live, plain = (Corrector(LENS.size, lens=LENS, people="off", stabilise=way) for way in ("smooth", "off"))
    for picture in pictures:
        live(picture), plain(picture)
    assert np.abs(live.mesh - plain.mesh).max() < 0.01


def test_chapters_are_one_path_whether_joined_or_not(tmp_path):
    names = [tmp_path / f"GX0{chapter}0001.MP4" for chapter in (1, 2)]
    for name, part in zip(names, (frames(PANNING)[:15], frames(PANNING)[15:30]), strict=True):
        write_clip(name, part)
    apart = np.concatenate([corrected(name, stabilise="smooth")[1] for name in names])
    assert shake_left(PANNING, apart) < 0.06
    assert np.abs(corrected(names[0], stabilise="smooth", join=True)[1] - apart).max() < 0.01


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_a_few_blank_frames(tmp_path, count):
    clip = write_clip(tmp_path / "in.mp4", [np.zeros((270, 480, 3), np.uint8)] * count)
    report, meshes = corrected(clip, stabilise="locked", horizon=True)
    assert np.array_equal(meshes, corrected(clip)[1]) and "Not levelled" in report.notes[0]


def test_frames_as_they_come_are_steadied_once_the_crop_has_grown():
    corrector, meshes = Corrector(LENS.size, lens=LENS, people="off", stabilise="smooth", horizon=True), []
    for frame in frames(TILTED, 90):
        corrector(frame)
        meshes.append(corrector.mesh)
    meshes = np.array(meshes)
    assert shake_left(TILTED, meshes, start=55) < 0.2 and is_sound(meshes)
    assert np.abs(TILTED.tilts(meshes)[55:]).max() < 1


def test_a_stream_starts_afresh_at_a_cut_and_takes_a_given_readout():
    pictures = [*frames(PANNING), *[selfie(0, 120)[0][::-1]] * 4]
    corrector = Corrector(LENS.size, lens=LENS, people="off", stabilise="smooth", readout=16)
    times = np.minimum(np.arange(len(pictures)), 59) / RATE  # a clock that sticks
    meshes = np.array([corrector.mesh for _ in corrector.stream(pictures, times)])
    assert shake_left(PANNING, meshes[:60], start=42) < 0.25 and is_sound(meshes)
    assert kept(meshes)[59] < 0.75 < kept(meshes)[60:].min()


def test_upright_lines_level_a_clip_and_a_photo(tmp_path):
    meshes = corrected(write_clip(tmp_path / "in.mp4", frames(TILTED)[:20]), horizon=True)[1]
    assert np.abs(TILTED.tilts(meshes)).max() < 0.6
    tripod = ShakyCamera(LENS, lambda times: np.outer(times * 0 + 1, [-11, 12, 20]))
    corrector = Corrector(LENS.size, lens=LENS, people="off", horizon=True)
    corrector.still(next(tripod.frames(1)))
    assert abs(tripod.tilts(corrector.mesh[None])[0]) < 0.5 and is_sound(corrector.mesh[None])


def test_a_sea_horizon_levels_a_photo():
    down = np.array([np.sin(0.1), np.cos(0.1), 0.15])
    heights = LENS.rays(np.dstack(np.meshgrid(*map(np.arange, LENS.size))).astype(float)) @ down
    corrector = Corrector(LENS.size, lens=LENS, people="off", horizon=True)
    sea = corrector.still((140 - 60 * np.tanh(heights * 300)).astype(np.uint8))
    assert np.ptp((sea < 140).sum(axis=0)) <= 2


def test_one_bump_does_not_cost_the_clip_its_view_and_the_zoom_does_not_pump():
    def angles(times):
        return 0.2 * tremor(times) + np.outer(np.exp(-(((times - 1) / 0.12) ** 2)), [3, 9, 2])

    meshes = steadied(angles, 240)[1]
    widths = np.arccos((LENS.rays(meshes[:, 36, 0]) * LENS.rays(meshes[:, 36, -1])).sum(axis=-1))
    assert kept(meshes[-30:]).min() > 0.74 and is_sound(meshes)
    assert np.abs(np.diff(widths)).max() < 1e-3 and (np.maximum.accumulate(widths) - widths).max() < 2e-3


def test_locked_holds_one_direction_until_it_must_give_way():
    camera, meshes = steadied(lambda times: tremor(times) + np.outer(times, [0, 0, 2]), 60, stabilise="locked")
    assert np.ptp(yaws(camera, meshes)) < 0.02
    camera, meshes = steadied(lambda times: np.outer(45 * np.tanh(times - 2), [0, 0, 1]), 120, stabilise="locked")
    assert np.ptp(yaws(camera, meshes)[:10]) < 0.1 and np.ptp(yaws(camera, meshes)) > 40 and is_sound(meshes)


def test_a_cut_starts_afresh():
    meshes = steadied(lambda times: 2 * tremor(times) * (times < 0.99)[:, None], 60, cuts=[30])[1]
    assert kept(meshes[:30]).max() < 0.72 and kept(meshes[30:]).min() > 0.77


@pytest.mark.parametrize("settings", [{"strength": 0.4}, {"size": "1:1"}, {"aim": "20,-5", "zoom": 2}], ids=str)
def test_it_composes_with_strength_framing_and_aim(settings):
    camera, meshes = steadied(lambda times: tremor(times) + np.array([5, 0, 0]), 30, horizon=True, **settings)
    assert shake_left(camera, meshes) < 0.03 and is_sound(meshes)
    assert np.abs(camera.tilts(meshes)).max() < 0.3


def test_it_composes_with_the_rectangled_frame(tmp_path):
    meshes = corrected(write_clip(tmp_path / "in.mp4", frames(PANNING)[:30]), stabilise="smooth", frame="rectangle")[1]
    assert shake_left(PANNING, meshes) < 0.08 and is_sound(meshes)


def test_a_locked_view_hides_no_change_of_the_peoples_mesh():
    speeds = [Settings(stabilise=way).shown_speed(100) for way in ("off", "smooth", "locked")]
    assert speeds[0] == 100 > speeds[1] > speeds[2] == 0


TICKS = 10_000  # a frame
# Each frame's timestamp, and the share of the shake that may be left. A pan is smooth on the clock that it is shown by.
BAD_CLOCKS = {
    "a few frames at one time": (lambda frame: 7 * TICKS - 7 + frame if 3 < frame < 7 else frame * TICKS, 0.12),
    "from the very first": (lambda frame: frame if frame < 4 else frame * TICKS, 0.14),
    "in bursts of three": (lambda frame: frame // 3 * 3 * TICKS + frame % 3, 0.9),
    "with a stall": (lambda frame: (frame + 60 * (frame > 20)) * TICKS, 0.2),
}


@pytest.mark.parametrize("name", BAD_CLOCKS)
def test_timestamps_that_are_not_when_the_frames_were_taken(tmp_path, name):
    """As network cameras and remuxed files have."""
    (clock, most), tick = BAD_CLOCKS[name], Fraction(1, RATE * TICKS)
    ticks = list(map(clock, range(COUNT)))
    clip = write_clip(tmp_path / "in.mp4", frames(PANNING), times=ticks, time_base=tick)
    live = Corrector(LENS.size, lens=LENS, people="off", stabilise="smooth")
    as_they_come = np.array([live.mesh for _ in map(live, frames(PANNING), np.multiply(ticks, float(tick)))])
    for meshes in (corrected(clip, stabilise="smooth", readout=16)[1], as_they_come):
        assert kept(meshes).min() > 0.55 and is_sound(meshes)
        assert shake_left(PANNING, meshes, 30) < most


@pytest.mark.parametrize(
    "change", [{"strength": 0.8}, {"smoothness": 2}, {"horizon": True}, {"max_crop": 0.35}], ids=str
)
def test_a_live_control_moves_without_bringing_the_shake_back(change):
    meshes = causal_meshes(PANNING, 120, {90: change}, stabilise="smooth")
    steady = ShakyCamera(LENS, PANNING.angles)
    assert shake_left(steady, meshes, 90) < 0.1 and is_sound(meshes)


def test_frames_as_they_come_keep_within_the_greatest_crop():
    camera = ShakyCamera(LENS, lambda times: 4 * tremor(times))
    meshes = causal_meshes(camera, 90, stabilise="smooth", max_crop=0.15)
    assert kept(meshes).min() > 0.85 * kept(meshes)[0] and is_sound(meshes) and shake_left(camera, meshes) < 1


def test_smooth_footage_as_it_comes_is_hardly_cropped_or_held_back():
    camera = ShakyCamera(LENS, lambda times: np.outer(25 * np.sin(1.5 * times), [0, 0, 1]))
    meshes = causal_meshes(camera, 180, stabilise="smooth")
    assert np.abs(yaws(camera, meshes) - camera.angles(np.arange(180) / RATE)[:, 2])[90:].max() < 1
