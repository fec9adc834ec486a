"""A clip is measured once, and anything is planned from that."""

import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import streamcorrect
from streamcorrect import Analysis, LensChoice, MediaError, SettingsError, analyse, correct, correct_all
from streamcorrect.lens.projections import FlatPort
from streamcorrect.lens.stretch import SUPERVIEW
from streamcorrect.pipeline import analysing
from tests import shaky
from tests.clips import LENS_FLAGS, pattern, write_clip
from tests.scenes import COURTYARD, LENS, selfie

RATE = 10
KEYFRAMES = {"g": "10", "sc_threshold": "0"}
RENDERS = {
    "plain": {},
    "lens only": {"people": "off"},
    "rectangle": {"frame": "rectangle"},
    "rectangle, no people": {"frame": "rectangle", "people": "off"},
    "following": {"size": "9:16", "follow": True},
    "steadied": {"stabilise": "smooth", "horizon": True},
    "locked, no people": {"stabilise": "locked", "people": "off"},
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A shaky selfie, and then a cut to a still view."""
    frames = [COURTYARD.with_person(frame, 40)[0] for frame in shaky.frames(shaky.TILTED, 24)]
    frames += [255 - COURTYARD.view(140, -20)] * 8
    path = tmp_path_factory.mktemp("card") / "clip.mp4"
    return write_clip(path, frames, rate=RATE, options=KEYFRAMES, tags={"location": "+48.8577+002.2950/"})


@pytest.fixture(scope="module")
def saved(clip, tmp_path_factory):
    analyse(clip, lens="hero10").save(path := tmp_path_factory.mktemp("kept") / "kept.analysis")
    return path


@pytest.fixture
def passes(monkeypatch):
    """The recordings whose keyframes have been read."""
    calls, real = [], analysing.keyframe_pass
    monkeypatch.setattr(analysing, "keyframe_pass", lambda *given: calls.append(given[0].path) or real(*given))
    return calls


def meshes_of(source, tmp_path, name="out.mp4", **options):
    warp = tmp_path / "warp.npy"
    report = correct(source, tmp_path / name, save_warp=warp, overwrite=True, preset="ultrafast", **options)
    meshes = np.load(warp)
    return np.broadcast_to(meshes, (report.frames, *meshes.shape[1:]))


@pytest.mark.parametrize("settings", RENDERS.values(), ids=RENDERS)
def test_a_saved_analysis_gives_just_what_a_fresh_run_does_with_no_second_analysis(
    clip, saved, settings, tmp_path, passes
):
    again = meshes_of(clip, tmp_path, analysis=saved, **settings)
    assert not passes
    assert np.array_equal(again, meshes_of(clip, tmp_path, lens="hero10", **settings))
    plan = pickle.loads(pickle.dumps(Analysis.load(saved).plan(**settings)))
    for index in (31, 0, 17, 24, 23):
        assert np.array_equal(plan.mesh(index / RATE).astype(np.float32), again[index])


def test_a_trim_and_one_frame_have_the_whole_files_warp(clip, saved, tmp_path):
    settings = RENDERS["steadied"] | {"analysis": saved}
    whole = meshes_of(clip, tmp_path, **settings)
    assert np.ptp(whole[:24], axis=0).max() > 1
    assert np.array_equal(meshes_of(clip, tmp_path, start=1.3, end=2.8, **settings), whole[13:28])
    assert np.array_equal(meshes_of(clip, tmp_path, "look.png", start=1.7, **settings)[0], whole[17])


def test_an_export_takes_it_too(clip, saved, cli, tmp_path, passes):
    assert cli("export", clip, "--stmap", "--analysis", saved, "--end", 0.3, "-o", tmp_path / "map.exr").status == 0
    assert not passes and list(tmp_path.glob("map*.exr"))


def test_a_plan_says_what_it_does_to_each_shot(saved):
    first, second = Analysis.load(saved).plan(stabilise="smooth").shots
    assert (first.start, first.end, second.end) == pytest.approx((0, 2.4, 3.2))
    assert {"straightened", "restored people's shape", "stabilised"} <= set(first.done) and not first.gyro
    assert second.done == ("straightened",) and "HERO10" in second.evidence[0]


def test_the_command_lists_the_shots_and_draws_the_path(clip, cli, tmp_path, passes):
    flags = ("--lens", "hero10", "-o", tmp_path / "a.analysis")
    ran = cli("analyse", clip, *flags, "--plot", tmp_path / "path.png")
    header, first, second = (line.split() for line in ran.out.splitlines()[1:])
    assert header == ["shot", "from", "to", "people", "shake", "tilt", "gyro", "lens"]
    assert first[:4] == ["1", "0:00.00", "0:02.40", "100%"] and second[:5] == ["2", "0:02.40", "0:03.20", "none", "0.0"]
    assert len(Image.open(tmp_path / "path.png").getcolors(1 << 16)) > 8

    passes.clear()
    moving, still = json.loads(cli("analyze", clip, *flags, "--json").out)["shots"]
    assert not passes and moving["shake"] > 1 and still["shake"] == 0 and moving["lens"]["source"] == "catalogue"
    assert cli("analyse", clip, "-o", tmp_path / "a.analysis").refused("exists", "--overwrite")
    assert list(clip.parent.iterdir()) == [clip]


def test_it_is_small_and_holds_no_place_path_or_pickle(clip, saved):
    with zipfile.ZipFile(saved) as archive:
        assert archive.namelist() == ["analysis.json", "arrays.bin"]
        text = archive.read("analysis.json").decode()
    assert json.loads(text)["version"] == 1 and "48.8577" not in text and clip.parent.name not in text
    assert saved.stat().st_size / 3.2 * 60 < 1e6


def test_any_lens_is_stored_whole(saved, tmp_path):
    odd = replace(LENS, projection=FlatPort(LENS.projection), stretch=SUPERVIEW, rim=1.2, bars=(3, 4))
    choice = LensChoice(odd, "pictures", "odd", 2.5, changes=((1.0, odd.zoomed(1.1)),))
    replace(Analysis.load(saved), lens=choice).save(tmp_path / "odd.analysis")
    assert Analysis.load(tmp_path / "odd.analysis").lens == choice


def test_one_that_the_first_version_wrote_still_plans():
    """If this fails, a field was renamed or removed: that needs a new version, and a migration."""
    analysis = Analysis.load(Path(__file__).with_name("version-1.analysis"))
    assert [round(shot.people) for shot in analysis.shots] == [1, 0]
    for settings in RENDERS.values():
        assert np.isfinite(analysis.plan(**settings).mesh(1)).all()
    assert {"stabilised", "levelled"} <= set(analysis.plan(**RENDERS["steadied"]).shots[0].done)


def test_one_beside_the_clip_is_used_until_the_clip_changes(clip, saved, cli, tmp_path, passes):
    copy = Path(shutil.copy(clip, tmp_path / "renamed.mp4"))
    shutil.copy(saved, tmp_path / "renamed.analysis")
    ran = cli("correct", copy, "--preset", "ultrafast")
    assert "Planning from renamed.analysis" in ran.err and "HERO10" in ran.err and not passes

    ran = cli("correct", copy, "--overwrite", *LENS_FLAGS)
    assert ran.status == 0 and "Passed over renamed.analysis: it was measured with another --lens" in ran.err
    write_clip(copy)
    ran = cli("correct", copy, "--overwrite")
    assert ran.status == 0 and "Passed over renamed.analysis: it is of another clip" in ran.err


def test_one_that_is_named_must_fit(clip, saved, cli, tmp_path):
    other, output = write_clip(tmp_path / "other.mp4"), tmp_path / "out.mp4"
    assert cli("correct", other, "--analysis", saved, "-o", output).refused("kept.analysis", "another clip")
    assert cli("correct", clip, "--analysis", saved, "--looks", 3, "-o", output).refused("another --looks")
    assert cli("correct", clip, "--analysis", tmp_path / "absent.analysis", "-o", output).refused("cannot read")
    assert not output.exists()
    with pytest.raises(SettingsError, match="another --lens"):
        Analysis.load(saved).plan(lens="fisheye:120")


def rewritten(saved, path, change):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
        index = json.loads(old.read("analysis.json"))
        change(index)
        new.writestr("analysis.json", json.dumps(index))
        new.writestr("arrays.bin", old.read("arrays.bin"))


@pytest.mark.parametrize("damage", ["empty", "cut short", "a flipped byte", "a pickle", "a missing part", "newer"])
def test_a_damaged_one_gets_a_clear_error(saved, tmp_path, damage):
    content, path = saved.read_bytes(), tmp_path / "bad.analysis"
    flipped = content[:500] + bytes([content[500] ^ 1]) + content[501:]
    contents = {"empty": b"", "cut short": content[:-40], "a flipped byte": flipped, "a pickle": pickle.dumps({})}
    if damage in contents:
        path.write_bytes(contents[damage])
    else:
        rewritten(
            saved, path, lambda index: index.update(version=2) if damage == "newer" else index["analysis"].pop("lens")
        )
    with pytest.raises(MediaError, match="needs a newer" if damage == "newer" else "is damaged"):
        Analysis.load(path)


@pytest.fixture
def card(tmp_path):
    (card := tmp_path / "card").mkdir()
    for chapter in (1, 2):
        write_clip(card / f"GX0{chapter}0007.MP4", [selfie(80 * chapter - 120)[0]] * 6, rate=RATE)
    write_clip(card / "GX010008.MP4", [pattern()] * 3)
    Image.fromarray(pattern()).save(card / "photo.jpg")
    return card


def test_a_recordings_chapters_are_analysed_once_and_nothing_is_written_to_the_card(card, tmp_path, passes):
    before = sorted(card.iterdir())
    outcomes = list(correct_all(card, tmp_path / "out", lens="fisheye:120", preset="ultrafast"))
    assert [outcome.status for outcome in outcomes] == ["corrected"] * 4
    assert [path.name for path in passes] == ["GX010007.MP4", "GX010008.MP4"] and sorted(card.iterdir()) == before


def test_a_folder_gets_one_for_each_recording_which_a_batch_then_uses(card, cli, tmp_path, passes):
    assert cli("analyse", card, "--lens", "fisheye:120", "-o", tmp_path / "kept").status == 0
    assert sorted(path.name for path in (tmp_path / "kept").iterdir()) == ["GX010007.analysis", "GX010008.analysis"]
    passes.clear()
    first, second, *_ = correct_all(card, tmp_path / "out", analysis=tmp_path / "kept", preset="ultrafast")
    assert not passes and first.report.lens.reason == second.report.lens.reason == "fisheye:120"
    assert [(shot.start, shot.end) for shot in second.report.shots] == [pytest.approx((0, 0.6))]


def test_a_chapter_that_was_copied_alone_keeps_its_place_in_the_recording(tmp_path):
    frames = shaky.frames(shaky.PANNING, 24)
    first, second = (write_clip(tmp_path / f"GX0{i + 1}0001.MP4", frames[12 * i : 12 * i + 12]) for i in (0, 1))
    analysis, settings = analyse(first, lens=LENS), {"stabilise": "smooth", "people": "off"}
    joined = meshes_of(first, tmp_path, analysis=analysis, join=True, **settings)
    alone = meshes_of(shutil.copy(second, tmp_path / "alone.mp4"), tmp_path, analysis=analysis, **settings)
    assert np.array_equal(alone, joined[12:]) and not np.allclose(alone, joined[:12], atol=0.5)


def test_what_cannot_be_analysed_is_named(cli, tmp_path):
    Image.fromarray(pattern()).save(photo := tmp_path / "photo.png")
    assert cli("analyse", photo).refused("is a photo")
    assert cli("analyse", tmp_path).refused("no videos")
    assert cli("analyse", tmp_path / "absent.mp4").refused("cannot read")
    assert list(tmp_path.iterdir()) == [photo] and "analyse" in dir(streamcorrect)


def test_analysing_a_finished_card_outdates_it_only_if_the_flags_differ(cli, tmp_path):
    (card := tmp_path / "card").mkdir()
    write_clip(card / "a.mp4", count=3)

    def status():
        return next(correct_all(card, tmp_path / "out")).status

    assert status() == "left_alone" and cli("analyse", card).status == 0
    assert next(correct_all(card, tmp_path / "out")).report is None
    assert cli("analyse", card, "--lens", "fisheye:120", "--overwrite").status == 0 and status() == "corrected"


def test_namesakes_in_several_folders_each_get_their_own(cli, tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
        write_clip(tmp_path / name / "X.mp4", count=2)
    assert cli("analyse", *(tmp_path / name for name in "abc"), "-o", tmp_path / "out").status == 0
    assert len(list((tmp_path / "out").glob("?/X.analysis"))) == 3


def test_a_thing_that_is_picked_is_followed_alike_afresh_and_from_an_analysis(tmp_path):
    def with_ball(x):
        picture = cv2.circle(COURTYARD.view(0, 5).copy(), (x, 190), 38, (240, 90, 20), -1, cv2.LINE_AA)
        return cv2.ellipse(picture, (x, 190), (14, 38), 0, 0, 360, (20, 20, 20), 2)

    source = write_clip(tmp_path / "ball.mp4", [with_ball(110 + 9 * index) for index in range(30)], rate=RATE)
    settings = {"size": "9:16", "follow_at": (0.2, 0.27, 0.7)}
    fresh = meshes_of(source, tmp_path, lens=LENS, **settings)
    assert np.array_equal(fresh, meshes_of(source, tmp_path, analysis=analyse(source, lens=LENS), **settings))
    assert fresh[0, ..., 0].mean() < 200 and fresh[-1, ..., 0].mean() > 280
