"""What a clip holds is carried and stays true, or is named."""

import json
import os
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from streamcorrect import MediaError, correct, find_lens
from streamcorrect.errors import UnsuitableError
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.encode.tracks import Tracks
from streamcorrect.media.encode.writer import ClipWriter
from streamcorrect.media.metadata import sei
from streamcorrect.media.metadata.quicktime import read_extras
from tests.clips import (
    LENS_FLAGS,
    LENS_ONLY,
    add_boxes,
    box,
    difference,
    ffmpeg,
    frames_of,
    packets_of,
    pattern,
    rgb,
    times_of,
    with_sei,
    write_clip,
)

QUICK = LENS_ONLY | {"preset": "ultrafast"}
UNCHANGED = QUICK | {"strength": 0}
PICTURE, TONE = "-f lavfi -i testsrc2=s=160x90:r=25:d=1", "-f lavfi -i sine=r=48000:d=1"
XMP_ID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
xmlns:ps="http://ns.adobe.com/photoshop/1.0/" xmp:CreateDate="2024-05-01T10:00:00+02:00" ps:City="Ulm">
<dc:creator>Ann</dc:creator></rdf:Description></rdf:RDF></x:xmpmeta>"""


def tags_of(path):
    with av.open(str(path)) as container:
        return {key.lower(): value for key, value in container.metadata.items()}


def marks_of(path):
    with av.open(str(path)) as container:
        return [(float(c["start"] * c["time_base"]), c["metadata"].get("title")) for c in container.chapters()]


def samples_of(path):
    with av.open(str(path)) as container:
        as_floats = av.AudioResampler("flt", "mono")
        return np.concatenate([as_floats.resample(frame)[0].to_ndarray()[0] for frame in container.decode(audio=0)])


@pytest.mark.parametrize(
    ("name", "codec", "ending", "becomes"),
    [
        ("in.m2ts", "pcm_bluray", ".MTS", "pcm_bluray"),
        ("in.m2ts", "pcm_bluray", ".mov", "pcm_s16le"),
        ("in.m2ts", "pcm_bluray", ".mp4", "aac"),
        ("in.mov", "pcm_s24le", ".ts", "aac"),
        ("in.avi", "pcm_u8", ".avi", "pcm_u8"),
        ("in.avi", "adpcm_ima_wav", ".mp4", "aac"),
        ("in.avi", "adpcm_ima_wav", ".avi", "pcm_s16le"),
        ("in.mkv", "truehd -strict -2", ".mkv", "truehd"),
        ("in.mkv", "flac", ".mkv", "flac"),
        ("in.mkv", "pcm_s24le", ".mkv", "pcm_s24le"),
    ],
)
def test_sound_is_kept_or_converted_and_never_passed_off_as_data(tmp_path, name, codec, ending, becomes):
    source = ffmpeg(PICTURE, TONE, f"-c:v libx264 -preset ultrafast -ac 2 -c:a {codec}", tmp_path / name)
    report = correct(source, tmp_path / f"out{ending}", **QUICK)
    with av.open(str(report.output)) as container:
        assert [sound.codec_context.name for sound in container.streams.audio] == [becomes]
    assert any("Converted" in note for note in report.notes) == (becomes not in codec)
    before, after = samples_of(source), samples_of(report.output)
    assert after.std() == pytest.approx(before.std(), rel=0.05) and (becomes == "aac" or np.array_equal(before, after))


@pytest.mark.parametrize("ending", [".mp4", ".mkv"])
def test_chapter_marks_follow_a_trim(tmp_path, ending):
    chapters = "".join(f"[CHAPTER]\nTIMEBASE=1/10\nSTART={n}\nEND={n + 4}\ntitle=at {n}\n" for n in (0, 4, 8))
    (tmp_path / "marks.txt").write_text(f";FFMETADATA1\n{chapters}")
    source = ffmpeg(PICTURE, "-i", tmp_path / "marks.txt", "-map_chapters 1", tmp_path / "in.mp4")
    whole = correct(source, tmp_path / f"whole{ending}", **QUICK)
    assert marks_of(whole.output) == marks_of(source) and not whole.dropped
    assert marks_of(correct(source, tmp_path / f"a{ending}", start=0.6, **QUICK).output) == [(0, "at 4"), (0.2, "at 8")]
    assert "the chapter marks" in correct(source, tmp_path / "out.ts", **QUICK).dropped


def test_hilights_follow_a_trim_and_a_join(tmp_path):
    for name in ("GOPR0001.MP4", "GP010001.MP4"):
        add_boxes(write_clip(tmp_path / name, count=30), box(b"HMMT", struct.pack(">3I", 2, 100, 700) + bytes(8)))

    def times(name, **settings):
        return [time for time, _ in marks_of(correct(tmp_path / "GOPR0001.MP4", tmp_path / name, **settings).output)]

    assert times("trimmed.mp4", start=0.2, **QUICK) == [0.5]
    assert times("joined.mp4", join=True, **QUICK) == times("joined.mkv", join=True, **QUICK) == [0.1, 0.7, 1.1, 1.7]


@pytest.mark.parametrize(("name", "codec", "ending"), [("in.mkv", "srt", ".mp4"), ("in.mp4", "mov_text", ".mkv")])
def test_subtitles_become_the_containers_own_kind(tmp_path, name, codec, ending):
    (tmp_path / "words.txt").write_text("1\n00:00:00,400 --> 00:00:00,900\nHéllo\n", "utf-8")
    source = ffmpeg(PICTURE, "-f srt -i", tmp_path / "words.txt", f"-c:s {codec}", tmp_path / name)
    output = correct(source, tmp_path / f"out{ending}", start=0.2, **QUICK).output
    _, times, words = ffmpeg("-i", output, tmp_path / "back.srt").read_text("utf-8").strip().splitlines()
    assert times == "00:00:00,200 --> 00:00:00,700" and "Héllo" in words


@pytest.mark.parametrize(("codec", "ending"), [("h264", ".mp4"), ("hevc", ".mkv"), ("av1", ".mp4")])
def test_captions_inside_the_frames_stay_with_their_frames(tmp_path, codec, ending):
    def captions(number):
        return bytes([0xFC, 0x20 + number, 0x80, 0xFA, 0, 0, 0xFA, 0, 0])

    plain = write_clip(tmp_path / "in.ts", count=6)
    source = with_sei(plain, lambda number: next(sei.messages_in([("A53_CC", captions(number))])))
    report = correct(source, tmp_path / f"out{ending}", codec=codec, **QUICK)
    found = [dict(sei.side_data_of(frame)).get("A53_CC") for frame in frames_of(report.output)]
    assert found == [None if codec == "av1" else captions(number) for number in range(6)]
    assert report.dropped == ["the closed captions"] * (codec == "av1")


def test_avchds_date_and_maker(tmp_path):
    table = bytes.fromhex("03 1804202405 1901100000 e001080000")
    message = sei.Message(5, bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM" + table)
    source = with_sei(write_clip(tmp_path / "in.ts"), lambda number: message)
    again = correct(source, tmp_path / "out.mts", **UNCHANGED)
    tags = tags_of(correct(again.output, tmp_path / "out.mp4", **QUICK).output)
    assert (tags["creation_time"], tags["make"], again.dropped) == ("2024-05-01T08:00:00.000000Z", "Sony", [])


def test_mpeg_ts_has_no_tags_and_is_still_marked(clip):
    assert find_lens(correct(clip, clip.with_suffix(".ts"), **QUICK).output).source == "mark"


@pytest.mark.parametrize("ending", [".mp4", ".mov", ".mkv", ".avi"])
def test_tags_are_kept_and_dates_move_with_a_trim(tmp_path, ending):
    tags = {"creation_time": "2024-05-01T10:00:00Z", "make": "Acme", "model": "One", "mood": "sunny", "title": "Ride"}
    source = write_clip(tmp_path / "in.mkv", rate=5, tags=tags)
    os.utime(source, (1e9, 1e9))
    report = correct(source, tmp_path / f"out{ending}", start=2, **QUICK)
    after = tags_of(report.output)
    assert after["date" if ending == ".avi" else "creation_time"].startswith("2024-05-01T10:00:02")
    assert report.output.stat().st_mtime == 1e9
    for key in ("make", "model", "mood", "title"):
        assert (after.get(key) == tags[key]) != (key in "".join(report.dropped))
    assert ending == ".avi" or not report.dropped


def test_xmp_is_kept_and_a_box_that_nobody_knows_is_named(cli, clip):
    own = box(b"ZZZZ", b"secret sauce") + box(b"modl", b"\0\0\0\0\x15\xc7Two\0")
    add_boxes(clip, own, after=box(b"uuid", XMP_ID + XMP) + b"\1\2\3" * 9)
    report = json.loads(cli("correct", clip, "--json", *LENS_FLAGS).out)
    assert len(report["dropped"]) == 2 and "ZZZZ" in report["dropped"][0] and "after the end" in report["dropped"][1]
    kept = read_extras(clip.with_stem("clip_corrected"))
    assert kept.xmp == XMP and b"Two" in kept.user_data[b"modl"]
    assert "XMP metadata" in correct(clip, clip.with_suffix(".mkv"), **QUICK).dropped


def test_so_is_an_unknown_chunk_of_an_avi(tmp_path):
    source = ffmpeg(PICTURE, "-c:v mjpeg", tmp_path / "in.avi")
    source.write_bytes(source.read_bytes().replace(b"JUNK", b"ACME", 1))
    assert correct(source, **QUICK).dropped == ["a block of the maker's own data (ACME)"]


def test_a_tracks_name_and_language_are_kept(tmp_path):
    source = ffmpeg(PICTURE, TONE, "-metadata:s:a title=Dubbed -metadata:s:a language=fra", tmp_path / "in.mp4")
    report = correct(source, **QUICK)
    with av.open(str(report.output)) as container:
        assert {"Dubbed", "fra"} <= set(container.streams.audio[0].metadata.values()) and not report.dropped


def test_xmp_stays_true_of_a_trim_and_gives_no_place_when_asked(tmp_path):
    source = add_boxes(write_clip(tmp_path / "in.mp4", rate=5), box(b"XMP_", XMP))
    packet = read_extras(correct(source, start=2, strip_location=True, **QUICK).output).xmp
    assert b"2024-05-01T10:00:02+02:00" in packet and b"Ann" in packet and b"Ulm" not in packet


def test_no_field_keeps_a_place(tmp_path):
    tags = {"comment": "in Ulm", "description": "Ulm minster", "town": "Ulm", "title": "N 48.3985, E 9.9925"}
    source = write_clip(tmp_path / "in.mkv", tags=tags | {"artist": "Ann"}, video_tags={"where": "Ulm"})
    report = correct(source, strip_location=True, **QUICK)
    content = report.output.read_bytes()
    assert b"Ulm" not in content and b"48.3985" not in content and tags_of(report.output)["artist"] == "Ann"
    assert all(name in "".join(report.dropped) for name in tags)


@pytest.mark.parametrize("ending", [".ts", ".avi", ".mkv"])
@pytest.mark.parametrize("matrix", [(0, 1, -1, 0), (-1, 0, 0, 1)])
def test_the_picture_is_turned_where_a_rotation_cannot_be_stated(tmp_path, ending, matrix):
    source = write_clip(tmp_path / "in.mp4", matrix=matrix, count=3)
    with open_clip(source) as clip:
        upright = clip.orientation.upright(rgb(clip.first))
    assert difference(rgb(frames_of(correct(source, tmp_path / f"out{ending}", **UNCHANGED).output)[0]), upright) < 3


def test_transparency_is_kept_in_prores_and_named_elsewhere(tmp_path):
    source = ffmpeg(PICTURE, "-frames:v 2 -vf format=argb,lut=a=100 -c:v qtrle", tmp_path / "in.mov")
    alpha = frames_of(correct(source, **LENS_ONLY).output)[0].to_ndarray(format="rgba")[..., 3]
    assert np.abs(alpha - 100.0).max() <= 1
    assert correct(source, tmp_path / "out.mp4", **QUICK).dropped == ["the transparency"]


@pytest.mark.parametrize("name", ["in.ts", "in.avi", "in.mov"])
def test_each_field_becomes_a_frame(tmp_path, name):
    bar = "-f lavfi -i color=black:s=160x96:r=50:d=0.4,format=gray,geq=255*lt(X\\,8*N+8),interlace=lowpass=0"
    source = ffmpeg(
        bar, "-pix_fmt yuv420p -c:v libx264 -flags +ildct+ilme -x264-params tff=1 -top 1 -crf 5 -bf 0", tmp_path / name
    )
    output = correct(source, tmp_path / "out.mp4", **UNCHANGED).output
    assert times_of(output) == [Fraction(index, 50) for index in range(20)]
    assert [round((rgb(frame) > 128).mean() * 20) for frame in frames_of(output)][:-1] == list(range(1, 20))


@pytest.mark.parametrize("ending", [".mp4", ".mkv"])
def test_the_moving_track_is_the_picture(tmp_path, ending):
    poster = "-f lavfi -i testsrc2=s=320x180:r=25:d=0.04"
    report = correct(ffmpeg(poster, PICTURE, "-map 0 -map 1", tmp_path / f"in{ending}"), **QUICK)
    assert (report.frames, report.size, report.dropped) == (25, (160, 90), ["picture track 0 (h264)"])


@pytest.mark.parametrize("square", [{"size": (90, 90)}, {"context": {"sample_aspect_ratio": Fraction(9, 16)}}])
def test_a_change_of_shape_is_not_squeezed(tmp_path, square):
    pieces = [write_clip(tmp_path / "wide.ts"), write_clip(tmp_path / "square.ts", **square)]
    pieces[0].write_bytes(b"".join(piece.read_bytes() for piece in pieces))
    report = correct(pieces[0], tmp_path / "out.mp4", **UNCHANGED)
    last = rgb(frames_of(report.output)[-1])
    assert last[:, :28].max() < 8 and difference(last[:, 32:122], pattern(11, (90, 90))) < 4
    assert report.frames == 24 and "90x90" in report.notes[0]


@pytest.mark.parametrize("ending", [".mkv", ".avi", ".flv", ".mp4"])
def test_a_file_cut_short_says_how_much_is_gone(tmp_path, ending):
    source = ffmpeg(PICTURE, "-c:v libx264 -g 1 -qp 20 -movflags faststart", tmp_path / f"in{ending}")
    assert not correct(source, tmp_path / "whole.mp4", **QUICK).notes
    os.truncate(source, source.stat().st_size // 2)
    report = correct(source, **QUICK)
    (note,) = (note for note in report.notes if "cut short" in note)
    assert int(next(filter(str.isdecimal, note.split()))) == pytest.approx(25 - report.frames, abs=2)


@pytest.mark.parametrize(("name", "options"), [("in.ts", "-g 5"), ("in.wmv", "-g 5"), ("in.mkv", "-live 1")])
def test_so_does_one_that_states_no_length(tmp_path, name, options):
    source = ffmpeg(PICTURE, options, tmp_path / name)
    assert not correct(source, tmp_path / "whole.mp4", **QUICK).notes
    os.truncate(source, source.stat().st_size * 3 // 4 | 1)
    assert "cut short" in "".join(correct(source, **QUICK).notes)


@pytest.mark.parametrize("ending", [".mkv", ".ts"])
def test_a_hole_in_the_middle_is_counted_and_the_rest_keeps_its_time(tmp_path, ending):
    line = "-f lavfi -i testsrc2=s=160x90:r=25:d=3 -c:v libx264 -g 1 -qp 20 -cluster_time_limit 200"
    source = ffmpeg(line, tmp_path / f"in{ending}")
    content = bytearray(source.read_bytes())
    content[len(content) // 2 : len(content) * 3 // 5] = bytes(len(content) * 3 // 5 - len(content) // 2)
    source.write_bytes(content)
    report = correct(source, tmp_path / "out.mp4", **QUICK)
    assert report.frames < 72 and f"About {75 - report.frames} frames are missing" in "".join(report.notes)
    assert times_of(report.output)[-1] == Fraction(74, 25)
    for start, end, holds_it in ((0, 1, False), (1, 2.5, True), (2.5, 3, False)):
        notes = correct(source, tmp_path / f"{start}.mp4", start=start, end=end, **QUICK).notes
        assert ("frames are missing" in "".join(notes)) == holds_it


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".ts", ".flv"])
def test_a_trim_of_a_sound_file_misses_nothing(tmp_path, ending):
    line = "-f lavfi -i testsrc2=s=160x90:r=25:d=2 -c:v libx264 -x264-params b-adapt=0:bframes=3"
    source = ffmpeg(line, tmp_path / f"in{ending}")
    for frames in range(10, 14):  # every place in a group of reordered frames
        report = correct(source, tmp_path / f"{frames}.mp4", start=0.2, end=0.2 + frames / 25 - 0.01, **QUICK)
        assert (report.frames, report.notes) == (frames, [])


def test_stereo_and_spheres_are_refused(tmp_path):
    stereo = ffmpeg(PICTURE, "-frames:v 2 -metadata:s:v stereo_mode=top_bottom", tmp_path / "stereo.mkv")
    circles = np.zeros((90, 180, 3), np.uint8)
    for x in (45, 135):
        cv2.circle(circles, (x, 45), 44, (90, 140, 200), -1)
    sphere = add_boxes(write_clip(tmp_path / "sphere.mp4"), box(b"XMP_", b'GPano:ProjectionType="equirectangular"'))
    cases = {
        stereo: "each eye",
        sphere: "360°",
        write_clip(tmp_path / "circles.mp4", [circles] * 2): "two circles",
        ffmpeg(PICTURE, "-map 0 -map 0 -frames:v 2 -f mp4", tmp_path / "two.insv"): "360°",
    }
    for source, words in cases.items():
        with pytest.raises(UnsuitableError, match=words):
            correct(source, **QUICK)
    circles[:, 90:] = 0
    assert correct(write_clip(tmp_path / "one.mp4", [np.roll(circles, 45, 1)] * 2), **QUICK).frames == 2


@pytest.mark.parametrize(
    ("owner", "method", "words"), [(ClipWriter, "write", "0 of the 12 frames"), (Tracks, "convert", "sound tracks")]
)
def test_an_output_that_fails_its_check_never_takes_its_name(tmp_path, monkeypatch, owner, method, words):
    source = write_clip(tmp_path / "in.mp4", audio="aac")
    monkeypatch.setattr(owner, method, lambda *arguments: ())
    with pytest.raises(MediaError, match=words):
        correct(source, **QUICK)
    assert list(tmp_path.iterdir()) == [source] and packets_of(source, "audio")


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_replaced(clip, monkeypatch, hard_links):
    def refuse(*paths):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    output = clip.with_name("out.mp4")
    with pytest.raises(MediaError, match="appeared"):
        correct(clip, output, progress=lambda done, total: output.write_text("theirs"), **QUICK)
    assert output.read_text() == "theirs" and len(list(clip.parent.iterdir())) == 2
    assert len(frames_of(correct(clip, **QUICK).output)) == 12
