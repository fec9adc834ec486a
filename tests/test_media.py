"""Only the geometry changes."""

import gc
import os
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from unittest.mock import Mock

import av
import numpy as np
import pytest

from streamcorrect import MediaError, correct
from streamcorrect.media.decode.opening import TAG_HANDLING
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.metadata.timecode import advanced
from streamcorrect.media.orientation import Orientation
from streamcorrect.sample.clip import write_sample
from tests.clips import (
    LENS_FLAGS,
    LENS_ONLY,
    difference,
    frames_of,
    packets_of,
    pattern,
    record,
    rgb,
    tag_as_gopro,
    times_of,
    write_clip,
)
from tests.conftest import COMMAND
from tests.waiting import program

MATRICES = [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (-1, 0, 0, 1), (0, 1, 1, 0)]


@pytest.mark.parametrize("matrix", MATRICES)
def test_the_display_matrix_is_copied_and_the_picture_warped_as_stored(tmp_path, matrix):
    source = write_clip(tmp_path / "in.mp4", matrix=matrix)
    with open_clip(source) as before, open_clip(correct(source, **LENS_ONLY).output) as after:
        assert (after.display_matrix, after.size) == (before.display_matrix, before.size)
        assert before.orientation != Orientation()


@pytest.mark.parametrize("matrix", MATRICES)
def test_upright_is_what_ffmpeg_shows_and_the_original_is_compared_on_the_left(tmp_path, matrix):
    def shown(path):
        line = [program("ffmpeg"), "-v", "error", "-y", "-i", path, "-frames:v", "1", tmp_path / "shown.png"]
        subprocess.run(line, check=True)
        return rgb(frames_of(tmp_path / "shown.png")[0])

    source = write_clip(tmp_path / "in.mp4", matrix=matrix, count=2)
    with open_clip(source) as clip:
        assert difference(clip.orientation.upright(rgb(clip.first)), original := shown(source)) < 2
    left, right = np.hsplit(shown(correct(source, compare=True, **LENS_ONLY).output), 2)
    assert difference(left, original) < 3 < difference(right, original)


@pytest.mark.parametrize(
    "timing",
    [
        pytest.param(
            {"times": [round(0.85 * 600) + 20 * i for i in range(12)], "time_base": Fraction(1, 600)}, id="late"
        ),
        pytest.param(
            {"times": [0, 3000, 3426, 3852, 4278, 9000, 9426], "time_base": Fraction(1, 90000)}, id="variable"
        ),
        pytest.param({"rate": Fraction(60000, 1001), "count": 31}, id="59.94"),
    ],
)
def test_every_frame_and_sound_keeps_its_time(tmp_path, timing):
    source = write_clip(tmp_path / "in.mp4", audio="aac", **timing)
    output = correct(source, **LENS_ONLY).output
    assert times_of(output) == times_of(source)
    assert packets_of(output, "audio") == packets_of(source, "audio")


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "context"),
    [
        ("libx265", "yuvj420p", {"color_range": 2, "colorspace": 1, "color_primaries": 1, "color_trc": 1}),
        ("libx265", "yuv420p10le", {"color_range": 1, "colorspace": 9, "color_primaries": 9, "color_trc": 18}),
        ("libx264", "yuv422p10le", {"color_range": 1, "colorspace": 9, "color_primaries": 9, "color_trc": 16}),
        ("libx264", "yuv444p", {"color_range": 1, "colorspace": 6, "color_primaries": 6, "color_trc": 6}),
    ],
)
def test_colour_values_depth_and_tags_survive(tmp_path, codec, pix_fmt, context):
    flat = [np.full((90, 160, 3), (250, 20, 5), np.uint8)] * 3
    source = write_clip(tmp_path / "in.mp4", flat, codec=codec, pix_fmt=pix_fmt, context=context)
    with open_clip(source) as before, open_clip(correct(source, crf=1, **LENS_ONLY).output) as after:
        assert (after.codec, after.first.format.name) == (before.codec, pix_fmt)
        assert {name: getattr(after.first, name) for name in context} == context
        assert difference(rgb(after.first), rgb(before.first)) < 1


def test_hdr10_metadata_is_kept_in_hevc_and_named_when_lost(tmp_path):
    light = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=900,300"
    options = {"x265-params": f"log-level=none:{light}"}
    source = write_clip(tmp_path / "in.mp4", codec="libx265", pix_fmt="yuv420p10le", options=options, count=3)
    with open_clip(source) as before, open_clip(correct(source, **LENS_ONLY).output) as after:
        for kind in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
            assert after.side_data[kind] == before.side_data[kind]
    dropped = correct(source, tmp_path / "out.mp4", codec="h264", **LENS_ONLY).dropped
    assert dropped == ["the HDR content light level", "the HDR mastering display metadata"]


@pytest.mark.parametrize("count", [1, 2])
def test_hevc_too_short_for_x265_to_time(tmp_path, count):
    output = correct(write_clip(tmp_path / "in.mp4", count=count), codec="hevc", **LENS_ONLY).output
    assert [frame.time for frame in frames_of(output)] == pytest.approx([0, 1 / 30][:count])


@pytest.mark.parametrize("siting", ["left", "center", "topleft", "top", "bottomleft", "bottom"])
def test_chroma_siting_is_read_and_kept(tmp_path, siting):
    source = write_clip(tmp_path / "in.mp4", options={"chroma_sample_location": siting}, count=2)
    with open_clip(correct(source, **LENS_ONLY).output) as after:
        assert after.siting == siting


@pytest.mark.skipif(av.__version__.startswith("18."), reason="it tells the siting only in its log")
def test_ffmpegs_log_stays_off_since_threads_crash_in_it(clip, monkeypatch):
    monkeypatch.setattr("av.logging.set_level", levels := Mock())
    correct(clip, **LENS_ONLY)
    levels.assert_not_called()


@pytest.mark.parametrize("settings", [LENS_ONLY, {"lens": "none"}], ids=["encoded", "copied"])
def test_the_picture_stays_the_default_track(clip, settings):
    with av.open(str(correct(clip, clip.with_suffix(".mkv"), **settings).output)) as container:
        assert container.streams.video[0].disposition == av.stream.Disposition.default


def test_telemetry_timecode_and_date_survive_but_lens_tags_do_not(tmp_path):
    telemetry, date = record("DEVC", [record("ACCL", (1, 2, 3))]), "2024-05-06T07:08:09.000000Z"
    details = {"tags": {"creation_time": date}, "video_tags": {"timecode": "01:02:03:04"}}
    source = write_clip(tmp_path / "in.mp4", audio="aac", telemetry=telemetry, **details)
    report = correct(tag_as_gopro(source, MINF="HERO8 Black", VFOV="W", EISE="N"), people="off")
    assert packets_of(report.output, "data")[0][1] == telemetry
    with av.open(str(report.output)) as container:
        assert container.metadata["creation_time"] == date
        assert container.streams.video[0].metadata["timecode"] == "01:02:03:04"
        assert (container.metadata["make"], container.metadata["model"]) == ("GoPro", "HERO8 Black")
    assert b"VFOV" not in report.output.read_bytes()
    assert correct(source, tmp_path / "out.mkv", people="off").dropped == ["GoPro's telemetry"]


def test_a_real_gopro_keeps_its_telemetry_and_has_nothing_to_report(shared, tmp_path):
    source = shared / "eval" / "clips" / "hero7.mp4"
    report = correct(source, tmp_path / "out.mp4", end=1.5, preset="ultrafast", **LENS_ONLY)
    assert report.notes == []
    assert b"GPS5" in packets_of(report.output, "data")[0][1]


def test_an_odd_size_is_rounded_and_said(tmp_path):
    source = write_clip(tmp_path / "in.mkv", size=(151, 95), codec="ffv1")
    report = correct(source, **LENS_ONLY)
    assert report.size == (150, 94) and "151x95 to 150x94" in report.notes[0]


def test_non_square_pixels_give_the_picture_that_square_ones_do(tmp_path):
    square = write_clip(tmp_path / "square.mp4")
    narrow = write_clip(tmp_path / "narrow.mp4", size=(120, 90), context={"sample_aspect_ratio": Fraction(4, 3)})
    with open_clip(correct(narrow, **LENS_ONLY).output) as kept:
        assert (kept.size, kept.pixel_aspect) == ((120, 90), Fraction(4, 3))
    with open_clip(correct(narrow, tmp_path / "sized.mp4", size="160x90", **LENS_ONLY).output) as sized:
        assert sized.pixel_aspect == 1
        assert difference(rgb(sized.first), rgb(frames_of(correct(square, **LENS_ONLY).output)[0])) < 2.5


def test_a_file_without_its_index_is_explained(clip):
    clip.write_bytes(clip.read_bytes().split(b"moov")[0])
    with pytest.raises(MediaError, match="power is lost"):
        correct(clip, **LENS_ONLY)
    assert list(clip.parent.iterdir()) == [clip]


def damage(path, indices):
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packets = list(container.demux(video=0))
    for index in indices:
        content[packets[index].pos : packets[index].pos + 4] = b"\xff" * 4
    path.write_bytes(content)


def test_a_few_damaged_packets_are_counted_and_sync_is_kept(tmp_path):
    source = write_clip(tmp_path / "in.mp4", count=40, options={"g": "1"}, audio="aac")
    damage(source, [10, 20])
    report = correct(source, **LENS_ONLY)
    assert times_of(report.output) == [Fraction(i, 30) for i in range(40) if i not in (10, 20)]
    assert "2 damaged" in report.notes[0]


def test_heavy_damage_is_refused(tmp_path):
    source = write_clip(tmp_path / "in.mp4", count=80, options={"g": "1"})
    damage(source, range(5, 70))
    with pytest.raises(MediaError, match="too damaged"):
        correct(source, **LENS_ONLY)
    assert list(tmp_path.iterdir()) == [source]


def test_odd_names_and_tags_that_are_not_utf8(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = write_clip(tmp_path / "in.mp4", tags={"title": "cafe"})
    name = "滑雪 ñ 100%d.mp4" if os.name == "nt" else "pipe:滑雪 ñ 100%d.mp4"
    (tmp_path / name).write_bytes(source.read_bytes().replace(b"cafe", b"caf\xe9"))
    report = correct(name, **LENS_ONLY)
    with av.open(str(report.output.resolve()), **TAG_HANDLING) as container:
        assert container.streams.video[0].frames == 12
    assert b"caf\xe9" in report.output.read_bytes()


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mov", "prores", "yuv422p10le"),
        ("a.mp4", "hevc", "yuv420p10le"),
        ("a.webm", "av1", "yuv420p10le"),
        ("a.ts", "h264", "yuv420p10le"),
    ],
)
def test_masters_in_each_codec(tmp_path, name, codec, pix_fmt):
    source = write_clip(tmp_path / "in.mp4", pix_fmt="yuv420p10le", audio="aac", count=5)
    with open_clip(correct(source, tmp_path / name, codec=codec, strength=0, **LENS_ONLY).output) as after:
        frames = list(after.frames())
        assert (after.codec, frames[0].format.name, len(frames)) == (codec, pix_fmt, 5)
        assert difference(rgb(frames[4]), pattern(4)) < 4
        assert len(after.container.streams.audio) == 1


@pytest.mark.parametrize("count", [1, 2, 3])
def test_clips_shorter_than_the_encoders_reordering(tmp_path, count):
    source = write_clip(tmp_path / "in.mp4", count=count)
    assert times_of(correct(source, codec="hevc", **LENS_ONLY).output) == times_of(source)


def test_start_and_end_cut_picture_sound_and_timecode_alike(tmp_path):
    source = write_clip(tmp_path / "in.mp4", count=60, audio="aac", video_tags={"timecode": "01:00:00:00"})
    output = correct(source, start=0.5, end="0:01", strength=0, **LENS_ONLY).output
    assert times_of(output) == [Fraction(i, 30) for i in range(15)]
    assert difference(rgb(frames_of(output)[0]), pattern(15)) < 3
    assert packets_of(output, "audio")[-1][0] == pytest.approx(0.5, abs=0.03)
    with av.open(str(output)) as container:
        assert container.streams.video[0].metadata["timecode"] == "01:00:00:15"


def test_drop_frame_timecode():
    assert advanced("00:00:59;29", 1, Fraction(30000, 1001)) == "00:01:00;02"
    assert advanced("00:09:59;29", 1, Fraction(30000, 1001)) == "00:10:00;00"


@pytest.mark.parametrize("stabilise", ["off", "smooth"])
def test_no_decoder_waits_for_the_garbage_collector(tmp_path, stabilise):
    def codecs():
        return sum(type(thing) is av.VideoCodecContext for thing in gc.get_objects())

    source = write_clip(tmp_path / "in.mp4", count=40, rate=10, options={"g": "10"})
    gc.collect()
    gc.disable()
    try:
        before = codecs()
        correct(source, stabilise=stabilise)
        assert codecs() == before
    finally:
        gc.enable()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's scheduler")
@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "prores"])
def test_no_thread_becomes_real_time(clip, tmp_path, codec):
    policies = set()

    def progress(done, total):
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                policies.add(os.sched_getscheduler(int(thread.name)))

    correct(clip, tmp_path / "out.mkv", codec=codec, progress=progress, **LENS_ONLY)
    assert policies and os.SCHED_FIFO not in policies


@pytest.mark.parametrize(
    ("codec", "size"),
    [*(("h264", (width, 90)) for width in (160, 192, 256, 1920)), *((c, (160, 90)) for c in ("hevc", "av1", "prores"))],
)
def test_pictures_do_not_depend_on_what_memory_held(tmp_path, codec, size):
    source, results = write_clip(tmp_path / "in.mkv", size=size), []
    for filler in ("1", "170"):
        output = tmp_path / f"{filler}.mkv"
        line = [*COMMAND, "correct", source, "-o", output, "--codec", codec, *LENS_FLAGS]
        subprocess.run(line, env=os.environ | {"MALLOC_PERTURB_": filler}, capture_output=True, check=True)
        results.append([rgb(frame) for frame in frames_of(output)])
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    "script",
    [
        "from streamcorrect.media.encode.preview import write_preview\n"
        "write_preview(Path('in.mp4'), Path('out.mp4'), print)",
        "from streamcorrect.sample.clip import write_sample; write_sample(Path('out.mp4'), 12, (160, 90))",
    ],
    ids=["preview", "sample"],
)
def test_nor_do_the_preview_and_the_sample(tmp_path, script):
    write_sample(tmp_path / "in.mp4", 12, (160, 90))
    line, results = [sys.executable, "-c", f"from pathlib import Path; {script}"], []
    for filler in ("1", "170"):
        subprocess.run(line, cwd=tmp_path, env=os.environ | {"MALLOC_PERTURB_": filler}, check=True)
        results.append([rgb(frame) for frame in frames_of(tmp_path / "out.mp4")])
    assert np.array_equal(*results)


def test_pipes_in_and_out(tmp_path):
    source = write_clip(tmp_path / "in.mkv", audio="aac")
    done = subprocess.run(
        [*COMMAND, "correct", "-", "-o", "-", *LENS_FLAGS], input=source.read_bytes(), capture_output=True, check=True
    )
    (tmp_path / "piped.mkv").write_bytes(done.stdout)
    expected = frames_of(correct(source, **LENS_ONLY).output)
    assert [difference(rgb(a), rgb(b)) for a, b in zip(frames_of(tmp_path / "piped.mkv"), expected, strict=True)] == [
        0
    ] * 12
    assert len(packets_of(tmp_path / "piped.mkv", "audio")) == len(packets_of(source, "audio"))


def test_strip_location_clears_tags_and_telemetry_and_keeps_the_rest(tmp_path):
    def telemetry(place):
        return record("DEVC", [record("STRM", [record("GPS5", place)]), record("STRM", [record("ACCL", (1, 2, 3))])])

    tags = {"location": "+48.8577+002.2950/", "title": "ride"}
    source = write_clip(tmp_path / "in.mp4", tags=tags, telemetry=telemetry((48.8, 2.2)))
    with av.open(str(correct(source, tmp_path / "kept.mp4", **LENS_ONLY).output)) as kept:
        assert kept.metadata["location"].startswith("+48.85")
    output = correct(source, strip_location=True, **LENS_ONLY).output
    with av.open(str(output)) as stripped:
        assert stripped.metadata["title"] == "ride" and not any("location" in key for key in stripped.metadata)
    assert packets_of(output, "data")[0][1] == telemetry((0, 0))
