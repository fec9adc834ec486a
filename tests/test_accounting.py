"""Every file of a card is accounted for, and no run harms another's work."""

import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from streamcorrect import Settings, correct, correct_all, find_lens
from streamcorrect.live.encoder import Encoder
from streamcorrect.live.sinks import PacketSink
from tests.clips import LENS_FLAGS, LENS_ONLY, ffmpeg, frames_of, pattern, write_clip
from tests.conftest import COMMAND
from tests.waiting import eventually

QUICK = LENS_ONLY | {"preset": "ultrafast"}
CUES = b"1\r\n00:00:00,000 --> 00:00:00,200\r\nfirst\r\n\r\n2\r\n00:00:00,200 --> 00:00:00,400\r\nsecond\r\n"


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card").mkdir()
    return tmp_path / "card"


def by_name(outcomes):
    return {outcome.input.name: outcome for outcome in outcomes}


def dated(path, seconds):
    """A clip of 4 s."""
    return write_clip(path, rate=3, tags={"creation_time": f"2024-05-01T10:00:{seconds:02}Z"})


def test_every_file_has_an_outcome_and_the_summary_counts_each(cli, card):
    correct(write_clip(card / "a.mp4"), **QUICK)
    write_clip(card / "a.h264")
    write_clip(card / "b.mp4").rename(card / "b.insv")
    ffmpeg("-i", card / "a.mp4", "-c copy -metadata:s:v stereo_mode=left_right", card / "eyes.mkv")
    Image.fromarray(pattern()).save(card / "scan.tif")
    for name in ("a.SRT", "a.LRV", "eyes.srt", "GOPR0001.GPR", "notes.txt", "broken.mov", ".hidden"):
        (card / name).write_text("some words")
    ran = cli("correct", card, "-o", card.parent / "out", "--json", *LENS_FLAGS)
    entries = {Path(entry["input"]).name: entry for entry in json.loads(ran.out)}
    assert sorted(entries) == sorted(path.name for path in card.iterdir())
    assert ran.err.endswith("4 corrected, 0 already done, 1 failed, 0 left alone, 7 passed over, 1 copied\n")
    reasons = {"a_corrected.mp4": "made it", "GOPR0001.GPR": "raw", "eyes.mkv": "3D", "eyes.srt": "not corrected"}
    assert all(words in entries[name]["reason"] and name in ran.err for name, words in reasons.items())
    assert entries["a.mp4"]["output"].endswith("a.mp4") and entries["a.h264"]["output"].endswith("a-2.mp4")


def test_a_file_whose_lens_is_not_found_is_counted_apart_and_not_marked(card):
    write_clip(card / "a.mp4", [np.full((90, 160, 3), 128, np.uint8)] * 3)
    for _ in range(2):
        (outcome,) = correct_all(card, card.parent / "out")
        assert outcome.status == "left_alone" and outcome.reason
    assert find_lens(outcome.output).source == "none"


def test_sidecars_go_with_their_clip_unless_they_would_be_untrue_or_give_a_place(card):
    write_clip(card / "a.mp4")
    for name in ("a.SRT", "aM01.XML"):
        (card / name).write_bytes(CUES)

    def run(name, **settings):
        outcomes = by_name(correct_all(card, card.parent / name, **QUICK | settings))
        return [outcomes[name].status for name in ("a.SRT", "aM01.XML")]

    assert (run("whole"), run("whole")) == (["copied"] * 2, ["skipped"] * 2)
    assert (card.parent / "whole" / "aM01.XML").read_bytes() == CUES
    assert run("private", strip_location=True) == ["passed_over"] * 2
    assert run("trimmed", start=0.3) == ["copied", "passed_over"]
    assert (card.parent / "trimmed" / "a.SRT").read_bytes() == b"1\n00:00:00,000 --> 00:00:00,100\nsecond\n\n"
    correct(card / "a.mp4", card.parent / "single.mkv", **QUICK)
    assert (card.parent / "single.SRT").read_bytes() == CUES


def test_join_goes_by_the_times_of_djis_files_and_joins_their_subtitles(card):
    paths = [dated(card / f"DJI_202405011000{at:02}_000{n}_D.MP4", at) for n, at in enumerate((0, 4, 30))]
    for path in paths:
        path.with_suffix(".SRT").write_bytes(CUES)
    outcomes = by_name(correct_all(card, card.parent / "out", join=True, **QUICK))
    first, last = outcomes[paths[0].name], outcomes[paths[2].name]
    assert (first.joined, first.report.frames, last.report.frames) == ((paths[1],), 24, 12)
    assert "Joined nothing" in last.report.notes[0]
    assert b"4\n00:00:04,200 --> 00:00:04,400\nsecond" in first.output.with_suffix(".SRT").read_bytes()
    assert correct(paths[0], card.parent / "one.mp4", join=True, **QUICK).frames == 24


def test_join_keeps_a_dashcams_front_and_rear_apart(card):
    for name, at in {"01F": 0, "01R": 0, "02F": 4, "02R": 4}.items():
        dated(card / f"{name}.mp4", at)
    outcomes = correct_all(sorted(card.iterdir()), card.parent / "out", join=True, **QUICK)
    assert [(outcome.input.stem, outcome.joined[0].stem) for outcome in outcomes] == [("01F", "02F"), ("01R", "02R")]


def test_join_takes_the_files_that_it_is_given(cli, card):
    undated = [write_clip(card / name) for name in ("b.mp4", "a.mp4")]
    assert "2 corrected" in cli("correct", *undated, "--join", "-o", card.parent / "out", *LENS_FLAGS).err
    assert len(frames_of(card.parent / "out" / "b.mp4")) == 24
    apart = dated(card / "GX010001.MP4", 0), dated(card / "GX010002.MP4", 30)
    assert cli("correct", *apart, "--join", "-o", card.parent / "both.mp4", *LENS_FLAGS).status == 0
    assert len(frames_of(card.parent / "both.mp4")) == 24


def test_a_second_run_waits_for_the_first_and_finds_the_file_done(card, caplog):
    write_clip(card / "a.mp4")
    caplog.set_level("INFO", "streamcorrect")
    working = threading.Event()

    @contextmanager
    def dawdle(name):
        working.set()
        yield eventually(lambda: "Waiting for another run" in caplog.text) and None

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(list, correct_all(card, card.parent / "out", watch=dawdle, **QUICK))
        working.wait()
        (second,) = correct_all(card, card.parent / "out", **QUICK)
    assert (first.result()[0].status, second.status, len(frames_of(second.output))) == ("corrected", "skipped", 12)


def test_a_batch_keeps_a_file_that_appears_meanwhile(card):
    write_clip(card / "a.mp4")

    @contextmanager
    def intrude(name):
        (card.parent / "out" / name).write_text("theirs")
        yield None

    (outcome,) = correct_all(card, card.parent / "out", watch=intrude, **QUICK)
    assert outcome.status == "failed" and outcome.output.read_text() == "theirs"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("name", "send"), [("SIGINT", "killpg"), ("SIGTERM", "kill"), ("SIGHUP", "killpg")])
def test_a_signal_leaves_no_partial_file_of_any_worker(card, spawn, children_hear_hangups, name, send):
    os.link(write_clip(card / "a.mp4", count=200), card / "b.mp4")
    line = [*COMMAND, "correct", card, "-o", card.parent / "out", "--jobs", "2", "--size", "1920x1080", *LENS_FLAGS]
    process = spawn(*line, stderr=subprocess.PIPE, text=True, start_new_session=True)
    eventually(lambda: len(list(card.parent.glob("out/.streamcorrect/*/*.partial"))) == 2)
    getattr(os, send)(process.pid, getattr(signal, name))
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    assert [path for path in (card.parent / "out").rglob("*") if path.is_file() and path.suffix != ".lock"] == []


@pytest.mark.parametrize("strength", [0, 1])
def test_a_late_recording_replaces_nothing_and_is_marked_only_if_corrected(tmp_path, strength):
    sink = PacketSink(str(wanted := tmp_path / "live.mkv"))
    wanted.write_text("theirs")
    frame = av.VideoFrame.from_ndarray(pattern(), "rgb24").reformat(format="yuv420p")
    encoder = Encoder(frame, Fraction(30), False, Settings(strength=strength))
    sink.streams, sink.comment = encoder.streams, "streamcorrect: reshaped"
    sink.has_corrected = bool(strength)
    for packet in encoder.encode(frame, 0, []):
        sink.offer(packet)
    sink.end()
    sink.run()
    assert wanted.read_text() == "theirs"
    assert (find_lens(tmp_path / "live-2.mkv").source == "mark") == bool(strength)
