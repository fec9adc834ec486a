"""A picture that is left alone comes out identical."""

import io
import os
import struct
from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from streamcorrect.media.copy.photo import copy_photo
from streamcorrect.media.copy.video import copy_video
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.metadata.nal import Message
from streamcorrect.media.metadata.quicktime import end_first_track_at, read_extras
from streamcorrect.media.photos.stills import read_still
from streamcorrect.settings import Settings
from streamcorrect.telemetry.gopro import gopro_tags
from tests.clips import (
    SIZE,
    box,
    ffmpeg,
    frames_of,
    packets_of,
    pattern,
    tag_as_gopro,
    times_of,
    with_sei,
    write_clip,
    xmp_packet,
)

REORDERED = {"preset": "veryfast", "bf": "3", "g": "8"}
STRIP = Settings(strip_location=True)
PLACE = "48.8577,2.2950"


def pictures(*paths):
    return [frame.to_ndarray(format="yuv444p").tobytes() for path in paths for frame in frames_of(path)]


def test_the_same_container_gets_the_same_bytes(tmp_path):
    source, output = write_clip(tmp_path / "in.MP4", audio="aac", telemetry=bytes(16)), tmp_path / "out.mp4"
    os.utime(source, (1e9, 1e9))
    seen = []
    copied = copy_video(source, output, Settings(), progress=lambda *counts: seen.append(counts))
    assert output.read_bytes() == source.read_bytes() and output.stat().st_mtime == 1e9
    assert (copied.frames, copied.notes, copied.dropped, seen[-1]) == (12, [], [], (12, 12))


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("endings", ["mp4 mkv", "mkv mp4", "mp4 ts", "ts mov", "mkv ts"])
def test_another_container_gets_the_same_pictures_at_the_same_times(tmp_path, codec, endings):
    source, output = (tmp_path / f"clip.{ending}" for ending in endings.split())
    write_clip(source, count=20, codec=codec, options=REORDERED, audio="aac")
    copied = copy_video(source, output, Settings(), comment="as it was")
    assert copied.frames == 20 and pictures(output) == pictures(source)
    assert np.diff(np.array(times_of(output), float)) == pytest.approx(1 / 30, abs=0.002)
    assert len(packets_of(output, "audio")) >= len(packets_of(source, "audio")) - 1
    with open_clip(output) as clip:
        assert clip.comment == "as it was"


@pytest.mark.parametrize(
    "flag",
    [
        *({"start": 0.1}, {"end": 0.2}, {"codec": "h264"}, {"crf": 0}, {"bitrate": "1M"}, {"preset": "fast"}),
        *({"lut": "log.cube"}, {"fps": 25}, {"size": "720p"}, {"compare": True}),
    ],
)
def test_a_flag_that_asks_for_encoding_gets_no_copy(clip, tmp_path, flag):
    assert copy_video(clip, tmp_path / "out.mp4", Settings(**flag)) is None
    assert list(tmp_path.iterdir()) == [clip]


def test_what_would_not_play_as_it_did_is_not_copied(tmp_path):
    turned = write_clip(tmp_path / "turned.mp4", matrix=(0, 1, -1, 0))
    other = write_clip(tmp_path / "other.mp4", matrix=(0, 1, -1, 0), options=REORDERED)
    assert copy_video(turned, tmp_path / "out.webm", Settings()) is None
    assert copy_video(turned, tmp_path / "out.ts", Settings()) is None
    assert copy_video(turned, tmp_path / "out.mp4", Settings(), later=[other]) is None
    assert set(tmp_path.iterdir()) == {turned, other}
    assert copy_video(turned, tmp_path / "out.mov", Settings())
    assert frames_of(tmp_path / "out.mov")[0].rotation == frames_of(turned)[0].rotation != 0


@pytest.mark.parametrize("ending", ["mp4", "mkv", "ts"])
def test_joined_files_keep_their_pictures_on_one_clock(tmp_path, ending):
    parts = [
        write_clip(tmp_path / f"{at}.{ending}", [pattern(at + i) for i in range(15)], options=REORDERED, audio="aac")
        for at in (0, 15)
    ]
    output = tmp_path / "out.mp4"
    copied = copy_video(parts[0], output, Settings(), later=parts[1:])
    assert copied.notes == [f"Joined 15.{ending}"] and pictures(output) == pictures(*parts)
    assert np.diff(np.array(times_of(output), float)) == pytest.approx(1 / 30, abs=0.002)


@pytest.mark.parametrize("ending", ["mp4", "ts"])
def test_stripping_takes_the_place_out_of_the_frames_too(tmp_path, ending):
    plain = write_clip(tmp_path / f"plain.{ending}", options=REORDERED)
    source, output = with_sei(plain, lambda _: Message(5, bytes(range(16)) + b"48.8577N")), tmp_path / "out.mp4"
    assert b"48.8577N" in source.read_bytes()
    assert copy_video(source, output, STRIP)
    assert b"48.8577" not in output.read_bytes() and pictures(output) == pictures(source)


def test_stripping_takes_free_text_out_of_hevcs_header(tmp_path):
    source, output = write_clip(tmp_path / "in.mp4", codec="libx265"), tmp_path / "out.mp4"
    assert b"x265 (build" in source.read_bytes()
    assert copy_video(source, output, STRIP)
    assert b"x265 (build" not in output.read_bytes() and pictures(output) == pictures(source)


def test_a_lossless_trim_keeps_its_hidden_frames_hidden(tmp_path):
    whole = write_clip(tmp_path / "whole.mp4", count=24, options=REORDERED)
    source = ffmpeg("-ss 0.1 -i", whole, "-c copy", tmp_path / "in.mp4")
    assert copy_video(source, tmp_path / "out.mp4", STRIP).frames == 21
    assert pictures(tmp_path / "out.mp4") == pictures(source)
    assert copy_video(source, tmp_path / "out.mkv", Settings()) is None


def test_frames_that_an_edit_list_hides_at_the_end_stay_hidden(tmp_path):
    source = write_clip(tmp_path / "in.mov", count=8, options=REORDERED)
    end_first_track_at(source, Fraction(6, 30))
    assert copy_video(source, tmp_path / "out.mov", STRIP).frames == len(frames_of(source)) == 6
    assert pictures(tmp_path / "out.mov") == pictures(source)


def test_interlaced_video_stays_interlaced(tmp_path):
    source = ffmpeg(
        "-f lavfi -i testsrc2=s=160x96:r=25:d=0.4 -flags +ilme+ildct -timecode 01:00:00:07", tmp_path / "in.mov"
    )
    copied = copy_video(source, tmp_path / "out.mp4", Settings())
    assert (copied.frames, copied.notes) == (10, [])
    assert all(frame.interlaced_frame for frame in frames_of(tmp_path / "out.mp4"))
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert container.streams.video[0].metadata["timecode"] == "01:00:00:07"


@pytest.mark.parametrize("name", ["out.mkv", "out.mp4"])
def test_a_copy_reports_that_its_source_is_cut_short(tmp_path, name):
    source = write_clip(tmp_path / "in.mkv", count=60)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    assert "cut short" in copy_video(source, tmp_path / name, Settings()).notes[0]


def test_a_cancelled_copy_leaves_nothing(clip, tmp_path):
    def cancel(*_):
        raise KeyboardInterrupt

    for name in ("out.mp4", "out.mkv"):
        with pytest.raises(KeyboardInterrupt):
            copy_video(clip, tmp_path / name, Settings(), progress=cancel)
    assert list(tmp_path.iterdir()) == [clip]


def test_a_gopro_that_is_left_alone_can_be_corrected_later(clip, tmp_path):
    tag_as_gopro(clip, MINF="HERO9 Black", VFOV="W", HLMT=(48.875, 2.25))
    assert copy_video(clip, tmp_path / "out.mp4", STRIP)
    assert gopro_tags(tmp_path / "out.mp4", SIZE).name == "GoPro HERO9 Black wide"
    assert struct.pack(">2f", 48.875, 2.25) not in (tmp_path / "out.mp4").read_bytes()


def located_photo(path, **options):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "Ann", ExifTags.Base.ImageDescription: PLACE})
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 51.0, 27.0)
    Image.fromarray(pattern()).save(path, exif=exif, **options)
    return path


def test_a_photo_in_its_own_format_gets_the_same_bytes(tmp_path):
    source = located_photo(tmp_path / "in.jpg")
    still = read_still(source)
    assert copy_photo(source, still, "JPEG", Settings()) == (source.read_bytes(), [])
    assert copy_photo(source, still, "PNG", Settings()) is None
    assert copy_photo(source, still, "JPEG", Settings(size="64x64")) is None


@pytest.mark.parametrize("progressive", [False, True])
def test_a_stripped_jpeg_keeps_its_compressed_picture(tmp_path, progressive):
    source = located_photo(tmp_path / "in.jpg", comment=PLACE, progressive=progressive, dpi=(300, 300))
    source.write_bytes(source.read_bytes() + PLACE.encode())
    content, dropped = copy_photo(source, read_still(source), "JPEG", STRIP)
    copy = Image.open(io.BytesIO(content))
    assert np.array_equal(copy, Image.open(source)) and copy.info["dpi"] == (300, 300)
    assert PLACE.encode() not in content and not copy.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    assert (copy.getexif()[ExifTags.Base.Orientation], copy.getexif()[ExifTags.Base.Artist]) == (6, "Ann")
    assert "the GPS position" in dropped


@pytest.mark.parametrize("kind", ["HEIC", "AVIF", "WEBP"])
def test_other_lossy_photos_keep_their_compressed_picture_too(tmp_path, kind):
    source = tmp_path / f"in.{kind}"
    with Image.open(located_photo(tmp_path / "in.jpg")) as photo:
        tags = {"exif": photo.info["exif"], "xmp": xmp_packet(f"<dc:description>{PLACE}</dc:description>")}
        pillow_heif.from_pillow(photo).save(source, **tags) if kind == "HEIC" else photo.save(source, **tags)
    if kind != "WEBP":
        source.write_bytes(source.read_bytes() + box(b"sefd", PLACE.encode()))
    content, dropped = copy_photo(source, still := read_still(source), kind, STRIP)
    (output := source.with_stem("out")).write_bytes(content)
    copy = read_still(output)
    assert np.array_equal(copy.pixels, still.pixels) and copy.orientation == still.orientation
    assert PLACE.encode() not in content and "the GPS position" in dropped and copy.exif[ExifTags.Base.Artist] == "Ann"


def test_a_real_iphone_clip_keeps_its_dolby_vision_and_loses_its_place(shared, tmp_path):
    source, output = shared / "eval" / "clips" / "dolbyVision-hdr.MOV", tmp_path / "out.mov"
    assert copy_video(source, output, STRIP).frames == 4 and pictures(output) == pictures(source)
    assert read_extras(output).dolby_vision == read_extras(source).dolby_vision != {}
    assert b"ISO6709" in source.read_bytes() and b"ISO6709" not in output.read_bytes()
