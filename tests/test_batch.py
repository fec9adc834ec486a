"""A whole card."""

import json
import os
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from streamcorrect import correct, correct_all
from streamcorrect.jobs.chapters import Chapters, chapters_of, recordings
from streamcorrect.jobs.files import correct_file
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.sidecars import namesakes
from streamcorrect.jobs.state import STATE_VERSION
from streamcorrect.settings import Settings
from tests.clips import (
    LENS_FLAGS,
    LENS_ONLY,
    difference,
    frames_of,
    packets_of,
    pattern,
    rgb,
    tag_as_gopro,
    times_of,
    write_clip,
)
from tests.conftest import COMMAND
from tests.scenes import COURTYARD, LENS, noisy, selfie
from tests.waiting import eventually


@pytest.fixture
def card(tmp_path):
    (folder := tmp_path / "DCIM" / "100GOPRO").mkdir(parents=True)
    write_clip(folder / "GX010001.MP4", count=3)
    Image.fromarray(pattern()).save(folder / "GOPR0002.JPG")
    for name in ("GL010001.LRV", "GX010001.THM", "._GX010001.MP4", "notes.txt"):
        (folder / name).write_text("not for correcting")
    return folder.parent


def outputs(folder):
    return sorted(
        p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file() and ".streamcorrect" not in p.parts
    )


def statuses(*arguments, **settings):
    """Of the files that are not passed over."""
    outcomes = correct_all(*arguments, **LENS_ONLY | settings)
    return {outcome.input.name: outcome.status for outcome in outcomes if outcome.output}


def test_structure_is_kept_and_an_output_folder_inside_is_not_picked_up(card):
    for _ in range(2):
        assert len(statuses(card, card / "out")) == 2
    assert outputs(card / "out") == ["100GOPRO/GOPR0002.JPG", "100GOPRO/GX010001.MP4"]
    assert len(statuses(card, card / "other")) == 2


def test_no_two_inputs_write_one_output(tmp_path):
    for index, name in enumerate(("a/clip.mp4", "b/CLIP.MP4", "a/clip.mkv")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_clip(tmp_path / name, count=index + 3)
    done = list(correct_all(sorted(tmp_path.glob("*/*")), tmp_path / "out", codec="prores", **LENS_ONLY))
    assert len({outcome.output.name.lower() for outcome in done}) == 3
    assert all(len(frames_of(outcome.output)) == len(frames_of(outcome.input)) for outcome in done)


def test_a_bad_file_stops_nothing_and_shows_in_the_summary_and_status(cli, card, tmp_path):
    (card / "100GOPRO" / "GX010000.MP4").write_bytes(b"\0\0\0\x18ftypmp41" + bytes(999))
    ran = cli("correct", card, "-o", tmp_path / "out", "--json", *LENS_FLAGS)
    assert ran.status == 1 and "2 corrected, 0 already done, 1 failed" in ran.err
    assert [(entry["status"], "moov" in (entry["error"] or "")) for entry in json.loads(ran.out)][:2] == [
        ("failed", True),
        ("corrected", False),
    ]
    assert len(outputs(tmp_path / "out")) == 2


def test_only_what_is_missing_or_changed_is_redone(card, tmp_path):
    out = tmp_path / "out"
    statuses(card, out)
    assert set(statuses(shutil.copytree(card, tmp_path / "remounted"), out).values()) == {"skipped"}
    (out / "100GOPRO" / "GOPR0002.JPG").unlink()
    assert statuses(card, out) == {"GX010001.MP4": "skipped", "GOPR0002.JPG": "corrected"}
    assert set(statuses(card, out, strength=0.5).values()) == {"corrected"}


def test_edited_outputs_and_another_cards_are_never_replaced_unasked(card, tmp_path):
    statuses(card, out := tmp_path / "out")
    (out / "100GOPRO" / "GOPR0002.JPG").write_text("retouched")
    write_clip(card / "100GOPRO" / "GX010001.MP4", count=5)
    assert set(statuses(card, out, strength=0.5).values()) == {"failed"}
    assert (out / "100GOPRO" / "GOPR0002.JPG").read_text() == "retouched"
    assert len(frames_of(out / "100GOPRO" / "GX010001.MP4")) == 3
    assert set(statuses(card, out, overwrite=True).values()) == {"corrected"}


def test_state_has_a_version_and_a_newer_one_is_respected(card, tmp_path):
    statuses(card, out := tmp_path / "out")
    for path in out.rglob("*.json"):
        state = json.loads(path.read_text())
        assert state["version"] == STATE_VERSION
        path.write_text(json.dumps(state | {"version": STATE_VERSION + 1}))
    assert all("newer" in outcome.error for outcome in correct_all(card, out, **LENS_ONLY) if outcome.output)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("DCIM -o DCIM", "its own"), ("DCIM -o all.mp4", "a folder"), ("DCIM --lens fisheye:999", "degrees")],
)
def test_refusals(cli, card, monkeypatch, arguments, words):
    monkeypatch.chdir(card.parent)
    assert cli("correct", *arguments.split()).refused(words)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_after_a_kill_the_same_command_carries_on(card, tmp_path, spawn):
    write_clip(card / "100GOPRO" / "GX010003.MP4", count=100)
    line = [*COMMAND, "correct", card, "-o", tmp_path / "out", "--size", "960x540", "--json", *LENS_FLAGS]
    process, first = spawn(*line), tmp_path / "out" / "100GOPRO" / "GX010001.MP4"
    eventually(lambda: first.exists() and list(tmp_path.glob("out/*/.streamcorrect/*/*.partial")))
    process.kill()
    process.wait()
    assert outputs(tmp_path / "out") == ["100GOPRO/GX010001.MP4"]
    report = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    assert [entry["status"] for entry in report] == ["skipped", "corrected", "corrected", *["passed_over"] * 4]
    assert not list(tmp_path.rglob("*.partial"))


def test_jobs_side_by_side(card, tmp_path):
    assert set(statuses(card, tmp_path / "two", jobs=2).values()) == {"corrected"}
    statuses(card, tmp_path / "one")
    for name in outputs(tmp_path / "one"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("retries", [3, 0])
def test_a_killed_dask_workers_file_is_redone_or_explained(retries, card, tmp_path):
    dask, distributed, psutil = map(pytest.importorskip, ("dask", "distributed", "psutil"))
    from concurrent.futures import ThreadPoolExecutor

    write_clip(card / "100GOPRO" / "GX010003.MP4", count=100)

    def kill_a_busy_worker():
        def busy():
            return [
                p for p in psutil.Process().children(True) if any("GX010003" in file.path for file in p.open_files())
            ]

        eventually(lambda: list(tmp_path.glob("out/*/.streamcorrect/*/*.partial")) and busy())[0].kill()

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    patience = dask.config.set({"distributed.scheduler.allowed-failures": retries})
    with patience, distributed.LocalCluster(**options) as cluster, ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_a_busy_worker)
        outcomes = correct_all(card, tmp_path / "out", scheduler=cluster.scheduler_address, size="960x540", **LENS_ONLY)
        errors = {outcome.input.name: outcome.error for outcome in outcomes if outcome.error}
        killing.result()
    if retries:
        assert not errors and len(frames_of(tmp_path / "out" / "100GOPRO" / "GX010003.MP4")) == 100
    else:
        assert "--memory-limit" in errors["GX010003.MP4"]


def test_one_file_of_a_full_card_looks_only_at_its_namesakes(tmp_path):
    for name in ("GX010001.MP4", "gx010001.srt", "GX020001.MP4", "GX010002.MP4", "GX010002.SRT"):
        (tmp_path / name).touch()
    assert sorted(path.name for path in namesakes([tmp_path / "GX010001.MP4"])) == ["GX010001.MP4", "gx010001.srt"]
    assert chapters_of(tmp_path / "GX010001.MP4") == Chapters(after=(tmp_path / "GX020001.MP4",))


def test_chapters_are_grouped_and_ordered():
    names = "GX020002.MP4 GX010003.MP4 GX010002.MP4 GP010007.MP4 GOPR0007.MP4"
    names += " dji_0004_002.mp4 dji_0004_001.mp4 GX040002.MP4 a.mp4"
    assert [" ".join(path.stem for path in group) for group in recordings(map(Path, names.split()))] == [
        "GX010002 GX020002",
        "GX040002",
        "GX010003",
        "GOPR0007 GP010007",
        "dji_0004_001 dji_0004_002",
        "a",
    ]


def test_chapters_share_the_first_ones_lens(tmp_path):
    tag_as_gopro(write_clip(tmp_path / "GX010001.MP4"), MINF="HERO8 Black", VFOV="W", EISE="N")
    write_clip(tmp_path / "GX020001.MP4")
    first, second = correct_all(tmp_path, tmp_path / "out", people="off")
    assert first.report.lens == second.report.lens and first.report.lens.source == "catalogue"


def test_the_warp_does_not_jump_at_a_seam(tmp_path):
    frames, lossless = [selfie(round(56 - 0.4 * i))[0] for i in range(50)], {"options": {"crf": "0"}}
    whole = write_clip(tmp_path / "whole.mp4", frames, **lossless)
    first, second = (
        write_clip(tmp_path / f"GX0{i + 1}0001.MP4", frames[25 * i : 25 * i + 25], **lossless) for i in (0, 1)
    )

    def meshes(path, chapters):
        settings = Settings(lens="hero10", preset="ultrafast", overwrite=True)
        correct_file(Job(path, tmp_path / "out.mp4", settings, save_warp=tmp_path / "w.npy", chapters=chapters))
        return np.load(tmp_path / "w.npy")

    (own,), (next_one,) = meshes(first, Chapters(after=(second,))), meshes(second, Chapters(before=(first,)))
    assert np.array_equal(own, next_one) and not np.array_equal(own, meshes(second, Chapters())[0])
    assert own == pytest.approx(meshes(whole, Chapters())[0], abs=LENS.size[0] / 50)


@pytest.mark.parametrize("speed", [0, 2])
def test_chapters_share_one_rectangle(tmp_path, speed):
    first = write_clip(tmp_path / "GX010001.MP4", [noisy(COURTYARD.view(speed * i, 5), i) for i in range(10)])
    second = write_clip(tmp_path / "GX020001.MP4", [noisy(COURTYARD.view(speed * 9, 5), 10 + i) for i in range(4)])
    settings = Settings(lens="hero10", people="off", frame="rectangle")
    correct_file(Job(first, tmp_path / "a.mp4", settings, None, tmp_path / "a.npy", None, Chapters(after=(second,))))
    correct_file(Job(second, tmp_path / "b.mp4", settings, None, tmp_path / "b.npy", None, Chapters(before=(first,))))
    assert np.load(tmp_path / "a.npy") == pytest.approx(np.load(tmp_path / "b.npy"), abs=1e-3)


def test_join_makes_one_file_with_unbroken_picture_and_sound(tmp_path):
    for chapter in (1, 2, 3):
        write_clip(
            tmp_path / f"GH0{chapter}0005.MP4", [pattern(16 * (chapter - 1) + i) for i in range(16)], audio="aac"
        )
    (outcome,) = correct_all(tmp_path, tmp_path / "out", join=True, strength=0, **LENS_ONLY)
    single = correct(tmp_path / "GH010005.MP4", tmp_path / "joined.mp4", join=True, strength=0, **LENS_ONLY)
    for output in (outcome.output, single.output):
        assert times_of(output) == [Fraction(i, 30) for i in range(48)]
        assert difference(rgb(frames_of(output)[40]), pattern(40)) < 3
        with av.open(str(output)) as container:
            assert sum(frame.samples for frame in container.decode(audio=0)) / 48000 == pytest.approx(1.6, abs=0.05)
        assert packets_of(output, "audio")[-1][0] == pytest.approx(1.6, abs=0.05)
