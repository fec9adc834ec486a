"""One file as keyframe ranges side by side: the result is that of one piece, and a stopped run carries on."""

import errno
import json
import logging
import os
import signal
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest

from streamcorrect import correct, correct_all
from streamcorrect.jobs import range_job, splitting
from streamcorrect.jobs.chapters import Chapters
from streamcorrect.jobs.files import correct_file
from streamcorrect.jobs.job import Job
from streamcorrect.media.decode.ranges import keyframe_ranges, range_count
from streamcorrect.settings import Settings
from streamcorrect.workers import Workers
from tests.clips import (
    LENS_FLAGS,
    LENS_ONLY,
    difference,
    frames_of,
    packets_of,
    pattern,
    rgb,
    times_of,
    with_sei,
    write_clip,
)
from tests.conftest import COMMAND
from tests.waiting import eventually, program

GOPS = {"g": "12", "bf": "3", "preset": "veryfast", "sc_threshold": "0"}
OPEN_HEVC = {"x265-params": "log-level=none:keyint=12:min-keyint=12:open-gop=1:bframes=4:b-adapt=0:scenecut=0"}
UNEVEN = np.cumsum([0, *np.random.default_rng(0).integers(20, 70, 59)]).tolist()
MOVING = {"key": [{"time": 0, "zoom": 1}, {"time": 2, "zoom": 1.6}]}  # so that each frame has a warp of its own


def gops(path, **changes):
    return write_clip(path, **{"count": 60, "options": GOPS, "audio": "aac"} | changes)


@pytest.fixture
def pieces(monkeypatch):
    """The number of frames in each piece that this process has encoded."""
    made, encode = [], range_job.encode_piece

    def counted(*arguments):
        made.append(len(times := encode(*arguments)))
        return times

    monkeypatch.setattr(range_job, "encode_piece", counted)
    return made


def corrected(source, output, jobs, later=(), progress=None, **settings):
    """On threads, which start sooner than processes."""
    settings = Settings.of(**LENS_ONLY | MOVING | {"preset": "veryfast", "crf": 0} | settings)
    warp, chapters = output.with_suffix(".npy"), Chapters(after=tuple(later))
    return correct_file(Job(source, output, settings, None, warp, progress, chapters, workers=Workers(jobs)))


def assert_alike(whole, split, most=0):
    assert (whole.frames, whole.notes, whole.dropped) == (split.frames, split.notes, split.dropped)
    assert whole.view_kept == pytest.approx(split.view_kept)
    assert times_of(whole.output) == times_of(split.output)
    pairs = zip(frames_of(whole.output), frames_of(split.output), strict=True)
    assert max(difference(rgb(first), rgb(second)) for first, second in pairs) <= most
    assert np.allclose(*(np.load(report.output.with_suffix(".npy")) for report in (whole, split)), atol=1e-3)
    assert not list(split.output.parent.glob(".*"))


def described(path):
    line = [program("ffprobe"), "-v", "error", "-show_streams", "-show_format", "-of", "json", path]
    found = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    varying = {"bit_rate", "extradata_size", "filename", "size", "max_bit_rate", "refs"}
    if found["streams"][0]["codec_name"] == "prores":  # which has only the usual of each
        varying |= {"chroma_location", "field_order"}
    parts = enumerate((found["format"], *found["streams"]))
    return {(index, key): part[key] for index, part in parts for key in part.keys() - varying}


@pytest.mark.parametrize(
    ("name", "clip", "settings"),
    [
        ("in.mp4", {}, {}),
        ("in.mkv", {"rate": Fraction(30000, 1001)}, {}),
        ("in.mp4", {"codec": "libx265", "options": OPEN_HEVC}, {"codec": "h264"}),
        ("in.mp4", {"options": GOPS | {"x264-params": "open-gop=1:b-adapt=0"}}, {}),
        ("in.mp4", {"times": UNEVEN, "time_base": Fraction(1, 1000)}, {}),
        ("in.mp4", {"times": list(range(9, 69))}, {}),
        ("in.mov", {}, {"start": 0.3, "end": 1.75}),
        ("in.mkv", {"count": 150}, {"start": 2.5}),
    ],
)
def test_ranges_give_the_same_frames_times_warps_and_sound(tmp_path, pieces, name, clip, settings):
    source, counts = gops(tmp_path / name, **clip), []
    whole = corrected(source, source.with_stem("whole"), 1, **settings)
    split = corrected(source, source.with_stem("split"), 3, (), lambda done, _: counts.append(done), **settings)
    assert len(pieces) == 3 and sum(pieces) == whole.frames and counts == list(range(1, whole.frames + 1))
    assert_alike(whole, split)
    assert packets_of(whole.output, "audio") == packets_of(split.output, "audio")


@pytest.mark.parametrize(
    ("ending", "settings"),
    [
        ("mp4", {"crf": 10}),
        ("mov", {"codec": "hevc", "crf": 10}),
        ("mkv", {"codec": "hevc", "crf": 10}),
        ("ts", {"crf": 10}),
        ("webm", {"crf": 10}),
        ("mov", {"codec": "prores", "crf": None, "preset": None}),
        ("mkv", {"codec": "prores", "crf": None, "preset": None}),
        ("mov", {"codec": "dnxhr", "crf": None, "preset": None, "size": "256x456"}),
    ],
)
def test_every_format_describes_itself_as_it_does_in_one_piece(tmp_path, pieces, ending, settings):
    colour = {"color_range": 2, "colorspace": 9, "color_primaries": 9, "color_trc": 18}
    context = colour | {"sample_aspect_ratio": Fraction(4, 3)}
    source = gops(tmp_path / "in.mp4", count=36, context=context, matrix=(0, 1, -1, 0), tags={"title": "Alps"})
    whole, split = (corrected(source, tmp_path / f"{jobs}.{ending}", jobs, **settings) for jobs in (1, 3))
    assert pieces == [12] * 3
    assert_alike(whole, split, most=2)
    assert described(whole.output) == described(split.output)


def test_captions_stay_with_their_frames(tmp_path, pieces):
    def caption(number):
        return 4, b"\xb5\x001GA94\x03\x41\xff\xfc" + bytes([0x80 + number, 0x80, 0xFF])

    source = with_sei(gops(tmp_path / "in.mp4", audio=None), caption)
    output = corrected(source, tmp_path / "out.mp4", 3).output
    ours, theirs = ([bytes(frame.side_data["A53_CC"]) for frame in frames_of(path)] for path in (output, source))
    assert len(pieces) == 3 and ours == theirs


def test_repeated_timestamps_do_not_stop_a_split(tmp_path, pieces):
    with av.open(str(gops(tmp_path / "even.mp4"))) as even, av.open(str(source := tmp_path / "in.mp4"), "w") as copy:
        track = copy.add_stream_from_template(even.streams.video[0])
        for packet in (packet for packet in even.demux(video=0) if packet.size):
            packet.pts += packet.duration * (packet.pts // packet.duration % 12 == 5)
            packet.stream = track
            copy.mux(packet)
    whole, split = (corrected(source, tmp_path / f"{jobs}.mp4", jobs) for jobs in (1, 3))
    assert len(pieces) == 3 and sum(pieces) == 60
    assert_alike(whole, split)


def test_joined_chapters_are_split_too(tmp_path, pieces):
    first, second = gops(tmp_path / "GX010001.MP4", count=36), gops(tmp_path / "GX020001.MP4", count=48)
    whole, split = (corrected(first, tmp_path / f"{jobs}.mp4", jobs, [second], join=True) for jobs in (1, 2))
    assert len(pieces) == 4 and split.frames == 84
    assert_alike(whole, split)
    assert packets_of(whole.output, "audio") == packets_of(split.output, "audio")


def test_a_seam_is_no_step_in_quality(tmp_path):
    grain = np.random.default_rng(0).integers(0, 40, (180, 560, 1), np.uint8)
    frames = [pattern(0, (320, 180)) + grain[:, index : index + 320] for index in range(240)]
    source = gops(tmp_path / "in.mp4", frames=frames)
    exact = frames_of(corrected(source, tmp_path / "exact.mp4", 1, key=[]).output)

    def decibels(jobs):
        lossy = frames_of(corrected(source, tmp_path / f"{jobs}.mp4", jobs, key=[], crf=18).output)
        errors = [
            np.square(a.to_ndarray() - b.to_ndarray().astype(float)).mean() for a, b in zip(exact, lossy, strict=True)
        ]
        return 10 * np.log10(255**2 / np.array(errors))

    whole, split = decibels(1), decibels(2)
    assert split.min() > whole.min() - 0.5 and abs(split.mean() - whole.mean()) < 0.5


def damaged(path):
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[30]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    return path


def test_a_damaged_file_comes_out_as_it_does_in_one_piece(tmp_path, caplog):
    source = damaged(gops(tmp_path / "in.mp4"))
    with caplog.at_level(logging.INFO):
        whole, split = (corrected(source, tmp_path / f"{jobs}.mp4", jobs) for jobs in (1, 3))
    assert "Beginning again in one piece" in caplog.text and "damaged" in split.notes[0]
    assert_alike(whole, split)


def test_a_disk_with_room_only_for_the_output_is_enough(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(range_job, "encode_piece", full)
    source = gops(tmp_path / "in.mp4")
    assert_alike(*(corrected(source, tmp_path / f"{jobs}.mp4", jobs) for jobs in (1, 3)))


@pytest.mark.parametrize(
    ("name", "output", "settings"),
    [("in.ts", "out.ts", {}), ("in.mp4", "out.avi", {}), ("in.mp4", "out.mp4", {"crf": None, "bitrate": "1M"})],
)
def test_what_cannot_be_split_is_corrected_whole_and_says_why(tmp_path, pieces, caplog, name, output, settings):
    with caplog.at_level(logging.INFO):
        assert corrected(gops(tmp_path / name), tmp_path / output, 3, **settings).frames == 60
    assert not pieces and "in one piece, since" in caplog.text


def test_ranges_begin_at_keyframes_and_grow_with_the_file(tmp_path):
    ranges = keyframe_ranges(gops(tmp_path / "in.mp4", count=96), at_least=4)
    assert [span.start for span in ranges] == pytest.approx([0, 0.8, 1.6, 2.4])
    assert len(keyframe_ranges(gops(tmp_path / "one.mp4", options={"g": "250"}), at_least=4)) == 1
    assert [range_count(frames) for frames in (0, 300, 900, 3600, 36000, 108000)] == [1, 1, 4, 16, 32, 60]


def stop_in_the_last_range(monkeypatch, source, output, error=KeyboardInterrupt):
    run = range_job.RangeJob.__call__

    def stopping(job):
        if job.span.following is None:
            eventually(lambda: len(list(job.tally.parent.glob("*.json"))) == 2)
            raise error
        return run(job)

    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(range_job.RangeJob, "__call__", stopping)
        corrected(source, output, 3)


@pytest.mark.parametrize("change", [None, "settings", "source", "piece"])
def test_a_stopped_run_keeps_only_ranges_that_are_still_right(tmp_path, pieces, monkeypatch, change):
    source, output = gops(tmp_path / "in.mp4"), tmp_path / "out.mp4"
    stop_in_the_last_range(monkeypatch, source, output)
    assert len(pieces) == 2 and not output.exists()
    settings = {"strength": 0.5} if change == "settings" else {}
    if change == "source":
        gops(source, frames=[pattern(100 + index) for index in range(60)])
    if change == "piece":
        os.truncate(next(tmp_path.rglob("*.piece")), 100)
    split = corrected(source, output, 3, **settings)
    assert len(pieces) - 2 == {None: 1, "piece": 2}.get(change, 3)
    assert_alike(corrected(source, tmp_path / "whole.mp4", 1, **settings), split)


def test_a_clip_of_some_length_is_split_unasked(tmp_path, pieces, monkeypatch):
    monkeypatch.setattr(splitting, "HD", 160 * 90)
    monkeypatch.setattr(splitting, "cores", lambda: 2)
    for count in (60, 480):
        correct(gops(tmp_path / f"{count}.mp4", count=count), **LENS_ONLY)
    assert pieces == [240, 240]


def test_a_cancelled_job_leaves_nothing(tmp_path):
    def cancel(done, total):
        if done > 30:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        correct(gops(tmp_path / "in.mp4"), tmp_path / "out.mp4", progress=cancel, jobs=2, **LENS_ONLY)
    assert [path.name for path in tmp_path.iterdir()] == ["in.mp4"]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("victim", ["run", "worker"])
def test_after_a_kill_the_finished_ranges_are_not_done_again(tmp_path, spawn, victim):
    psutil = pytest.importorskip("psutil")
    source, output = gops(tmp_path / "in.mp4", count=720), tmp_path / "out.mp4"
    line = [*COMMAND, "correct", source, "-o", output, "--jobs", "2", "--size", "640x360", *LENS_FLAGS]
    process = spawn(*line)
    eventually(lambda: list(tmp_path.glob(".*/*/*.json")) and list(tmp_path.glob(".*/*/3.tally")))
    workers = psutil.Process(process.pid).children()
    if victim == "worker":
        for worker in workers:
            worker.kill()
        assert process.wait() == 0
    else:
        process.send_signal(signal.SIGKILL)
        process.wait()
        eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))
        assert not output.exists()
        assert (
            "of the 4 ranges were finished" in subprocess.run(line, capture_output=True, check=True, text=True).stderr
        )
    assert times_of(output) == times_of(source)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mp4", "out.mp4"]


def test_one_file_is_split_over_a_cluster(tmp_path, monkeypatch, pieces):
    distributed = pytest.importorskip("distributed")
    source = gops(tmp_path / "in.mp4")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:
        monkeypatch.chdir(tmp_path)  # and the workers are elsewhere
        settings = LENS_ONLY | {"crf": 0, "scheduler": cluster.scheduler_address}
        assert str(correct("in.mp4", "split.mp4", **settings).output) == "split.mp4"
        assert [outcome.status for outcome in correct_all("in.mp4", "out", **settings)] == ["corrected"]
    whole = correct(source, "whole.mp4", crf=0, **LENS_ONLY).output
    assert not pieces  # none was encoded here
    for output in (tmp_path / "split.mp4", tmp_path / "out" / "in.mp4"):
        with av.open(str(output)) as container:
            assert sum(packet.is_keyframe for packet in container.demux(video=0)) == 2
        assert all(np.array_equal(rgb(a), rgb(b)) for a, b in zip(frames_of(output), frames_of(whole), strict=True))
