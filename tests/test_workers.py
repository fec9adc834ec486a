"""Jobs in processes of their own, and what is measured side by side."""

import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import av
import numpy as np
import pytest
from PIL import Image

from streamcorrect import correct_all
from streamcorrect.jobs import batch, small_files
from streamcorrect.jobs.analysing import recording_of
from streamcorrect.media.decode import ranges
from streamcorrect.pipeline import analysing, frame_pass, passes
from streamcorrect.pipeline.needs import EVERYTHING, Needs
from streamcorrect.settings import Settings
from streamcorrect.workers import Processes, WorkerDiedError, Workers
from tests.clips import LENS_ONLY, pattern, write_clip
from tests.scenes import COURTYARD, LENS, selfie
from tests.test_tracking import TRIPOD, covered, frames, region, shifted, texture
from tests.waiting import eventually

KEYFRAMES = {"g": "10", "sc_threshold": "0"}


def results(workers, jobs, at_once):
    with workers.running(jobs, at_once) as futures:
        return [future.exception() or future.result() for future in futures]


def test_a_worker_is_kept_until_it_dies_and_its_printing_does_no_harm():
    with closing(Processes()) as workers:
        jobs = [os.getpid, partial(print, "noise", flush=True), partial(int, "x"), os.getpid, partial(os._exit, 3)]
        first, printed, refused, same, died, other = results(workers, [*jobs, os.getpid], 1)
    assert first == same != os.getpid() and other not in (first, os.getpid()) and printed is None
    assert isinstance(refused, ValueError) and isinstance(died, WorkerDiedError)


def test_leaving_the_block_stops_the_jobs(tmp_path):
    psutil = pytest.importorskip("psutil")
    with closing(Processes()) as workers:
        (worker,) = results(workers, [os.getpid], 1)
        with workers.running([partial(time.sleep, 600), (tmp_path / "later").touch], 1) as futures:
            eventually(futures[0].running)
    assert not psutil.pid_exists(worker) and not (tmp_path / "later").exists()


def test_a_script_needs_no_main_guard(tmp_path):
    write_clip(tmp_path / "in.mp4", count=40, options=KEYFRAMES)
    script = f"import streamcorrect\nprint('once')\nstreamcorrect.correct('in.mp4', jobs=2, **{LENS_ONLY})"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["once"] and (tmp_path / "in_corrected.mp4").exists()


def test_many_photos_are_corrected_side_by_side_unasked(tmp_path, monkeypatch):
    (tmp_path / "card").mkdir()
    for index in range(12):
        Image.fromarray(pattern(index)).save(tmp_path / "card" / f"{index}.jpg")
    write_clip(tmp_path / "card" / "clip.mp4", count=3)
    monkeypatch.setattr(small_files, "cores", lambda: 2)
    here = []
    for name, jobs in (("one", 1), ("usual", None)):
        here.clear()
        watch = lambda name: here.append(name) or batch.unwatched(name)  # noqa: E731
        outcomes = correct_all(tmp_path / "card", tmp_path / name, jobs=jobs, watch=watch, **LENS_ONLY)
        assert [outcome.status for outcome in outcomes] == ["corrected"] * 13
    assert here == ["clip.mp4"]
    for path in (tmp_path / "one").glob("*.jpg"):
        assert path.read_bytes() == (tmp_path / "usual" / path.name).read_bytes()


def test_many_short_clips_are_corrected_side_by_side_unasked(tmp_path, monkeypatch):
    (card := tmp_path / "card").mkdir()
    for index in range(6):
        write_clip(card / f"{index}.mp4", count=2 + index)
    write_clip(card / "long.mp4", count=90)
    (card / "broken.mp4").write_bytes(b"no video")
    with av.open(str(card / "long.mp4")) as container:
        decoder = container.streams.video[0].codec_context
        monkeypatch.setattr(small_files, "HD", decoder.width * decoder.height)
    monkeypatch.setattr(small_files, "_FRAMES_A_CORE", 20)
    monkeypatch.setattr(small_files, "cores", lambda: 2)
    here = []
    for name, jobs in (("one", 1), ("usual", None)):
        here.clear()
        watch = lambda name: here.append(name) or batch.unwatched(name)  # noqa: E731
        outcomes = correct_all(card, tmp_path / name, jobs=jobs, watch=watch, **LENS_ONLY)
        assert sorted(outcome.status for outcome in outcomes) == ["corrected"] * 7 + ["failed"]
    assert set(here) - {"broken.mp4"} == {"long.mp4"}
    for path in (tmp_path / "one").glob("*.mp4"):
        assert path.read_bytes() == (tmp_path / "usual" / path.name).read_bytes()


def analysed(path, workers, needs):
    settings = Settings(lens="fisheye:135", stabilise="smooth")
    with closing(workers):
        return analysing.analyse(recording_of(path, settings), settings, needs=needs, workers=workers)


def rotations(analysis):
    """In pixels."""
    return np.concatenate([shot.rotations for shot in analysis.frame_pass.motion.shots]) * LENS.focal[0]


def in_ranges_of_30(monkeypatch):
    monkeypatch.setattr(ranges, "_USUAL_FRAMES", 30)


@pytest.fixture(scope="module")
def shaky(tmp_path_factory):
    yaws = np.cumsum(np.random.default_rng(0).normal(0, 0.4, 120))
    pictures = [COURTYARD.view(yaw, 5) for yaw in yaws]
    pictures[66:] = [255 - frame[::-1] for frame in pictures[66:]]  # a cut, among the frames that two ranges share
    return write_clip(tmp_path_factory.mktemp("shaky") / "in.mp4", pictures, options=KEYFRAMES)


def test_ranges_see_the_same_motion_and_cuts_on_any_workers(shaky, monkeypatch):
    whole = analysed(shaky, Workers(), EVERYTHING)
    in_ranges_of_30(monkeypatch)
    assert len(recording_of(shaky, Settings()).keyframe_ranges()) == 4
    here, apart = (analysed(shaky, workers, EVERYTHING) for workers in (Workers(), Processes(2)))
    assert np.array_equal(rotations(here), rotations(apart))
    assert 0 < np.abs(rotations(here) - rotations(whole)).max() < 0.1
    assert here.frame_pass.cuts == whole.frame_pass.cuts == pytest.approx((2.2,))
    gaps = np.diff([seen.time for seen in here.frame_pass.subjects])
    assert gaps.min() > 0 and gaps.max() < 0.27


def test_a_lorry_that_fills_the_view_at_a_seam_does_not_move_a_tripod(tmp_path, monkeypatch):
    pictures = covered(
        frames(TRIPOD, 1) * 120,
        lambda index: region(np.s_[:, max(14 * index - 1120, 0) : max(14 * index - 140, 0)]),
        lambda index: shifted(texture(), 14 * index),
    )
    source = write_clip(tmp_path / "in.mp4", pictures, options=KEYFRAMES)
    in_ranges_of_30(monkeypatch)
    assert not rotations(analysed(source, Workers(), Needs(motion=True))).any()
    monkeypatch.setattr(frame_pass._Found, "agrees_with", lambda *_: True)  # a new tracker would be fooled
    assert rotations(analysed(source, Workers(), Needs(motion=True))).any()


def test_looking_ahead_on_many_cores_changes_no_observation(tmp_path, monkeypatch):
    pictures = [selfie(bearing)[0] for bearing in (35, 35.5, 35, 35.5, 35, -35, -20, -5)]
    source = write_clip(tmp_path / "in.mp4", pictures, rate=1, options={"g": "1"})

    def observed(cores):
        for module in (analysing, passes):
            monkeypatch.setattr(module, "cores", lambda: cores)
        people = analysed(source, Workers(), Needs(people=True)).keyframe_pass.people
        return [(seen.time, seen.camera_speed, seen.people.deflated, seen.lines.tobytes()) for seen in people]

    assert observed(16) == observed(1) and len(observed(1)) < len(pictures)
