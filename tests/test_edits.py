"""Ranges, keys, and the settings file beside a clip."""

import pickle

import numpy as np
import pytest

from streamcorrect import Corrector, Settings, SettingsError, analyse, correct, correct_all
from streamcorrect.jobs.clip_settings import with_clip_settings
from streamcorrect.lens.profiles import profile_json
from tests import shaky
from tests.clips import LENS_FLAGS, LENS_ONLY, write_clip
from tests.scenes import COURTYARD, LENS, TO_HD, selfie

CUT, FPS = 3.0, 10
KEYS = [{"time": 0.5, "aim": "-15,0", "zoom": 1.5}, {"time": "0:02.5", "aim": "15,5", "zoom": 2}]


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    frames = [COURTYARD.view(0, 5)] * round(CUT * FPS) + [255 - COURTYARD.view(140, -20)] * 20
    return analyse(write_clip(tmp_path_factory.mktemp("edits") / "in.mp4", frames, rate=FPS), lens=LENS)


def meshes_of(analysis, times, **settings):
    plan = pickle.loads(pickle.dumps(analysis.plan(**settings)))
    return np.array([plan.mesh(time) for time in times])


def share_of_the_way(meshes, start, end):
    return ((meshes - start) * (end - start)).sum(axis=(1, 2, 3)) / np.square(end - start).sum()


def test_a_range_is_eased_within_half_a_second_and_sharp_at_a_cut(analysis):
    plain, unbent = (meshes_of(analysis, [0], strength=strength)[0] for strength in (1, 0))
    times = np.arange(40) / FPS
    shares = share_of_the_way(
        meshes_of(analysis, times, range=[{"start": 1, "end": 3.1, "strength": 0}]), plain, unbent
    )
    assert shares[:8] == pytest.approx(0) and shares[13:30] == pytest.approx(1) and shares[30:] == pytest.approx(0)
    assert (np.diff(shares[7:14]) > 0).all() and np.diff(shares[7:14]).max() < 0.35


def test_ranges_that_meet_go_straight_from_one_to_the_other_and_the_clips_ends_are_sharp(analysis):
    ranges = [{"end": 1.5, "strength": 0}, {"start": 1.5, "strength": 0.2}]
    plain, unbent = (meshes_of(analysis, [0], strength=strength)[0] for strength in (1, 0))
    shares = share_of_the_way(meshes_of(analysis, np.arange(50) / FPS, range=ranges), unbent, plain)
    assert shares[0] == 0 and shares[-1] == pytest.approx(0.2) and (np.diff(shares) > -1e-9).all()


@pytest.mark.parametrize(
    "override",
    [{"frame": "full"}, {"frame": "rectangle"}, {"aim": "10,0", "zoom": 2}, {"lens": "fisheye:100"}],
    ids=str,
)
def test_inside_a_range_the_warp_is_that_of_its_settings(analysis, override):
    ranged = analysis.plan(range=[{"start": CUT} | override])
    if "lens" in override:
        expected = Corrector(LENS.size, people="off", **override).mesh
    else:
        expected = analysis.plan(**override).mesh(4)
    assert ranged.mesh(4) == pytest.approx(expected) and np.array_equal(ranged.mesh(2.9), analysis.plan().mesh(2.9))


def test_a_range_keeps_the_outputs_size_and_drops_what_it_has_no_use_for(analysis):
    settings = {"size": "auto", "zoom": 1.2, "stabilise": "smooth", "smoothness": 2, "key": KEYS}
    plan = analysis.plan(**settings, range=[{"start": 1, "end": 2, "frame": "full", "Stabilize": "off"}])
    assert plan.mesh(1.5).shape == plan.mesh(0).shape and plan.mesh(1.5).min() < 0
    assert [(shot.start, shot.end) for shot in plan.shots] == [(0, 1), (1, 2), (2, 3), (3, 5)]


def test_keys_move_a_true_perspective_view_smoothly_and_hold_it_outside(analysis):
    meshes = meshes_of(analysis, np.arange(90) / 30, key=KEYS)
    first, last = (analysis.plan(aim=key["aim"], zoom=key["zoom"]).mesh(0) for key in KEYS)
    assert np.abs(meshes[:16] - first).max() < 1e-6 and np.abs(meshes[75:] - last).max() < 1e-6
    steps = np.diff(meshes[:, 36, 64, 0]) * TO_HD
    assert steps.min() > -1e-6 and np.abs(np.diff(steps)).max() < 1.5 and shaky.is_sound(meshes)
    for line in (meshes[45, 0], meshes[45, :, -1]):
        assert np.linalg.svd(LENS.rays(line), compute_uv=False)[-1] < 1e-4  # its rays lie in one plane


def test_each_setting_follows_its_own_keys(analysis):
    keys = [{"time": 0, "strength": 0}, {"time": 1, "zoom": 1.5}, {"time": 2, "strength": 1}]
    meshes = meshes_of(analysis, [0, 1, 2], key=keys)
    for mesh, strength in zip(meshes, (0, 0.5, 1), strict=True):
        assert mesh == pytest.approx(analysis.plan(zoom=1.5, strength=strength).mesh(0), abs=0.01)


def test_keys_and_ranges_work_with_the_stabiliser(tmp_path):
    clip, camera = write_clip(tmp_path / "in.mp4", shaky.frames(shaky.PANNING)), shaky.PANNING
    keys = [{"time": 0, "aim": "-4,0", "zoom": 1.3}, {"time": 2, "aim": "4,0", "zoom": 1.3}]
    _, shaking = shaky.corrected(clip, key=keys)
    _, steadied = shaky.corrected(clip, key=keys, stabilise="smooth")
    assert camera.shake(steadied) < 0.25 * camera.shake(shaking) and shaky.is_sound(steadied)
    report, ranged = shaky.corrected(clip, range=[{"start": 1, "stabilise": "smooth"}])
    assert np.ptp(ranged[:22], axis=0).max() == 0 and shaky.shake_left(camera, ranged, 39) < 0.25
    assert ["stabilised" in shot.done for shot in report.shots] == [False, True]


def test_times_are_the_clips_own_in_a_trim_and_in_a_later_chapter(tmp_path):
    _, second = (write_clip(tmp_path / f"GX0{chapter}0001.MP4", count=20, rate=FPS) for chapter in (1, 2))
    settings = LENS_ONLY | {
        "range": [{"start": 1, "strength": 0}],
        "save_warp": tmp_path / "warp.npy",
        "overwrite": True,
    }
    correct(second, **settings)
    whole = np.load(tmp_path / "warp.npy")
    correct(second, start=0.6, **settings)
    assert not np.array_equal(whole[5], whole[15]) and np.array_equal(np.load(tmp_path / "warp.npy"), whole[6:])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[[range]]\nend = 3\nzoom = 2\n[[range]]\nstart = 2\nzoom = 3",
            "range 2 starts at 2 s, before range 1 has ended",
        ),
        ("[[range]]\nstart = 4\nend = '0:02'\nzoom = 2", "range 1: it ends at 2 s"),
        ("[[range]]\nend = 1\nzoom = 2\n[[range]]\nstart = 1\nstrenght = 0", "range 2: .*did you mean 'strength'"),
        ("[[range]]\nsize = '9:16'", "range 1: a range cannot set 'size'"),
        ("[[range]]\nstart = 1", "range 1: it changes no setting"),
        ("[[range]]\nstrength = 3", "range 1: strength = 3"),
        ("[[ranges]]\nstrength = 0", "did you mean 'range'"),
        ("range = 3", r"\[\[range\]\]"),
        ("[[key]]\nzoom = 2", "key 1: it needs a time"),
        ("[[key]]\ntiem = 1\nzoom = 2", "key 1: .*did you mean 'time'"),
        ("[[key]]\ntime = 1\nzoom = 2\n[[key]]\ntime = 1\nzoom = 3", "key 1 and key 2 both set zoom"),
        ("[[key]]\ntime = 1\naim = 'left'", "key 1: aim"),
        ("frame = 'full'\n[[key]]\ntime = 1\nzoom = 2", "key 1: .*--frame crop"),
    ],
)
def test_a_wrong_entry_is_named(tmp_path, text, words):
    (path := tmp_path / "edit.toml").write_text(text)
    with pytest.raises(SettingsError, match=words):
        Settings.from_toml(path)


def test_an_entry_that_does_not_suit_the_footage_is_named(analysis):
    with pytest.raises(SettingsError, match=r"key 2: .*outside the picture"):
        analysis.plan(key=[KEYS[0], {"time": 3, "aim": "120,0"}])
    with pytest.raises(SettingsError, match="whole file"):
        Corrector(LENS.size, lens=LENS, key=KEYS)(COURTYARD.view())


def test_settings_are_written_as_they_are_read(tmp_path):
    settings = Settings.of(size="640x360", lens='a "quoted" name', key=KEYS, range=[{"start": 1, "aim": "3,4"}])
    (path := tmp_path / "edit.toml").write_text(settings.to_toml(), "utf-8")
    assert Settings.from_toml(path) == settings


def test_a_clips_own_file_applies_on_a_card_and_a_batch_notices_a_change(tmp_path):
    (card := tmp_path / "card").mkdir()
    for name in ("a.mp4", "b.mp4"):
        write_clip(card / name, count=3)
    (card / "lens.json").write_text(profile_json(LENS, "mine"))

    def run(text):
        (card / "a.streamcorrect.toml").write_text(text)
        return [each for each in correct_all(card, tmp_path / "out", **LENS_ONLY) if each.status != "passed_over"]

    first, second = run('size = "1:1"\nlens = "none"\n[range]\nlens = "lens.json"')
    assert (first.report.size, second.report.size) == ((90, 90), (160, 90))
    assert first.report.lens.reason == "fisheye:120" and "lens.json" in first.report.shots[0].evidence[0]
    assert [each.status for each in run('size = "1:1"')] == ["corrected", "skipped"]
    assert [each.status for each in run('# only a comment is new\nsize = "1:1"')] == ["skipped", "skipped"]
    failed, _ = run("overwrite = true")
    assert failed.status == "failed" and "a.streamcorrect.toml: 'overwrite'" in failed.error


def test_an_export_takes_them(clip, cli, tmp_path):
    clip.with_suffix(".streamcorrect.toml").write_text("[[key]]\ntime = 0\nzoom = 1\n[[key]]\ntime = 0.3\nzoom = 2")
    assert cli("export", clip, "--stmap", *LENS_FLAGS, "-o", tmp_path / "map.exr").status == 0
    assert len(list(tmp_path.glob("map*.exr"))) == 12
    assert cli("export", clip, "--obs", *LENS_FLAGS, "-o", tmp_path / "obs.lua").refused("ranges or keys")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ('stabilize = "smooth"', {"stabilise": "off"}),
        ('stabilise = "smooth"\nsmoothness = 2', {"stabilise": "off"}),
        ("crf = 18", {"bitrate": "12M"}),
        ("zoom = 2", {"frame": "full"}),
    ],
)
def test_a_flag_wins_over_whatever_in_a_file_contradicts_it(tmp_path, text, flags):
    (tmp_path / "a.streamcorrect.toml").write_text(text)
    assert with_clip_settings(tmp_path / "a.mp4", Settings.of(**flags)) == Settings.of(**flags)


def test_an_analysis_is_measured_with_the_clips_own_settings(clip):
    clip.with_suffix(".streamcorrect.toml").write_text('lens = "fisheye:120"\nsize = "1:1"\nfollow = true\nend = 0.2')
    analysis = analyse(clip)
    assert analysis.lens.reason == "fisheye:120" and correct(clip, analysis=analysis).frames == 6


def test_a_range_after_the_end_is_mentioned(analysis):
    assert analysis.plan(range=[{"start": "1:00", "zoom": 2}]).notes == ("Range 1 starts after the clip has ended",)


def test_whom_to_follow_is_chosen_at_a_time_in_the_chapter(tmp_path):
    def two(left, right):
        return COURTYARD.with_person(selfie(left)[0], right)[0]

    write_clip(tmp_path / "GX010001.MP4", [255 - COURTYARD.view(140, -20)] * 20, rate=FPS)
    second = write_clip(tmp_path / "GX020001.MP4", [two(-30, 30)] * 10, rate=FPS)
    for x, side in ((0.25, -1), (0.75, 1)):
        correct(second, lens=LENS, size="9:16", follow_at=(0.5, x, 0.6), save_warp=tmp_path / "w.npy", overwrite=True)
        assert side * (np.load(tmp_path / "w.npy")[-1, ..., 0].mean() - LENS.size[0] / 2) > 50
