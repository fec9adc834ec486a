"""`--bitrate`, DNxHR and `--lut`."""

from itertools import product

import cv2
import numpy as np
import pytest
from PIL import Image

from streamcorrect import Settings, SettingsError, correct
from streamcorrect.jobs.state import fingerprint
from streamcorrect.media.colour.cube import read_cube
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.picture import from_frame
from tests.clips import LENS_ONLY, difference, frames_of, packets_of, pattern, times_of, write_clip

UNWARPED = LENS_ONLY | {"strength": 0}


def shown(frame):
    """RGB by the frame's own tags."""
    picture = from_frame(frame)
    planes = [cv2.resize(plane.samples.astype(np.float32), picture.size) for plane in picture.planes]
    return np.dstack([*planes, np.ones_like(planes[0])]) @ picture.to_rgb.T


@pytest.mark.parametrize("text", ["2.5M", "2500k", "2500 kbps", "2.5 Mbit/s", "2.5m", "2500000", 2_500_000, 2.5e6])
def test_bitrates_as_people_type_them(text):
    assert Settings.of(bitrate=text).bitrate == 2_500_000


@pytest.mark.parametrize("settings", [{"bitrate": text} for text in ("12", "6000", "12MB/s", "2,500k", "fast", True)])
def test_a_bitrate_that_could_mean_two_things_is_refused(settings):
    with pytest.raises(SettingsError, match="12M"):
        Settings.of(**settings)


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1"])
def test_a_file_comes_out_near_its_bitrate(tmp_path, codec):
    grain = np.random.default_rng(0).integers(-30, 30, (90, 90, 160, 1))
    source = write_clip(tmp_path / "in.mp4", list((pattern() + grain).astype(np.uint8)))
    output = correct(source, codec=codec, bitrate="300k", preset="ultrafast", **UNWARPED).output
    assert 8 * sum(len(data) for _, data in packets_of(output, "video")) / 3 == pytest.approx(300_000, rel=0.35)


@pytest.mark.parametrize(
    ("pix_fmt", "tags", "expected"),
    [
        ("yuvj420p", {"colorspace": 1, "color_range": 2}, ("yuv422p", 1)),
        ("yuv420p", {"colorspace": 6}, ("yuv422p", 1)),
        ("yuv420p", {}, ("yuv422p", 1)),
        ("yuv420p10le", {"colorspace": 9, "color_primaries": 9, "color_trc": 18}, ("yuv422p10le", 9)),
    ],
)
def test_dnxhr_keeps_the_colours(tmp_path, pix_fmt, tags, expected):
    source = write_clip(tmp_path / "in.mp4", count=2, size=(320, 180), pix_fmt=pix_fmt, context=tags)
    output = correct(source, codec="dnxhr", **UNWARPED).output
    before, after = frames_of(source)[1], frames_of(output)[1]
    assert output.suffix == ".mov" and b"AVdh" in output.read_bytes() and times_of(output) == times_of(source)
    assert (after.format.name, after.colorspace) == expected and after.color_trc == before.color_trc
    assert difference(shown(after), shown(before)) < 1.5


def test_what_cannot_be_encoded_is_refused(clip):
    for settings, words in (
        ({"codec": "dnxhr"}, "at least 256x120"),
        ({"codec": "dnxhr", "bitrate": "9M"}, "DNxHR takes no"),
        ({"crf": 20, "bitrate": "9M"}, "only one"),
        ({"encoder": "hardware", "codec": "prores"}, "no hardware encoder"),
    ):
        with pytest.raises(SettingsError, match=words):
            correct(clip, **settings, **LENS_ONLY)
    assert list(clip.parent.iterdir()) == [clip]


def look(colours):
    """From 0 to 1. Its channels cannot be mistaken for each other."""
    return np.asarray(colours) @ [[0.1, 0.7, 0], [0.8, 0, 0.2], [0, 0.2, 0.5]] + 0.05


def cube_text(low=0.0, high=1.0, header=""):
    inputs = [colour[::-1] for colour in product(np.linspace(low, high, 3), repeat=3)]
    return f"LUT_3D_SIZE 3\n{header}" + "".join("{:.5f} {:.5f} {:.5f}\n".format(*row) for row in look(inputs))


@pytest.fixture
def lut(tmp_path):
    (path := tmp_path / "it's, a [look]; é.cube").write_text(cube_text())
    return path


@pytest.mark.parametrize(
    ("pix_fmt", "tags"),
    [
        ("yuv420p", {"colorspace": 1}),
        ("yuvj420p", {"colorspace": 6, "color_range": 2}),
        ("yuv420p10le", {"colorspace": 9, "color_primaries": 9, "color_trc": 18}),
    ],
)
def test_a_lut_grades_a_clip_into_rec_709(tmp_path, lut, pix_fmt, tags):
    source = write_clip(tmp_path / "in.mp4", count=3, pix_fmt=pix_fmt, context=tags)
    output = correct(source, lut=lut, crf=1, **UNWARPED).output
    assert times_of(output) == times_of(source)
    for before, after in zip(frames_of(source), frames_of(output), strict=True):
        assert (after.format.name, after.colorspace, after.color_primaries, after.color_trc) == (pix_fmt, 1, 1, 1)
        assert difference(shown(after), 255 * look(shown(before) / 255)) < 1


def test_a_lut_leaves_the_blank_black_and_grades_a_photo_but_not_its_alpha(tmp_path, lut, clip):
    assert shown(frames_of(correct(clip, lut=lut, frame="full", **LENS_ONLY).output)[0])[0, 80].max() < 4
    Image.fromarray(np.dstack([pattern(), pattern()[..., 0]])).save(photo := tmp_path / "in.png")
    graded = np.array(Image.open(correct(photo, lut=lut, **UNWARPED).output))
    assert np.abs(graded - np.dstack([255 * look(pattern() / 255), pattern()[..., 0]])).max() < 0.6


SHAPER = "LUT_1D_SIZE 2\nLUT_1D_INPUT_RANGE 0 2\nLUT_3D_INPUT_RANGE 0 4\n0 0 0\n8 8 8\n"
SPELLINGS = {
    "from Windows": b"\xef\xbb\xbf" + cube_text().replace("\n", "\r\n").encode(),
    "from PowerShell": cube_text().encode("utf-16"),
    "from an old Mac": cube_text().replace("\n", "\r").encode(),
    "with notes": b'# Cin\xe9\nTITLE "1 2 3"\n\n' + cube_text().replace("\n", " # note\n\n  ").encode(),
    "with tabs and commas": cube_text().replace(" ", "\t").replace(".", ",").lower().encode(),
    "Adobe's domain": cube_text(-0.5, 1.5, "DOMAIN_MIN -0.5 -0.5 -0.5\nDOMAIN_MAX 1.5 1.5 1.5\n").encode(),
    "Resolve's range": cube_text(-0.25, 1, "LUT_3D_INPUT_RANGE -0.25 1\n").encode(),
    "Resolve's shaper": cube_text(header=SHAPER).encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_cube_as_programs_and_people_write_it(lut, spelling):
    lut.write_bytes(SPELLINGS[spelling])
    assert np.abs(Grader(lut).photo(pattern()) - 255 * look(pattern() / 255)).max() < 0.6


def test_a_cube_of_curves_and_one_in_video_levels(lut):
    grey = np.array([[0, 21845, 65535]] * 2, np.uint16)
    lut.write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    assert Grader(lut).photo(grey) == pytest.approx(65535 - grey, abs=2)
    lut.write_text("LUT_1D_SIZE 2\nLUT_IN_VIDEO_RANGE\n0 0 0\n1 1 1\n")
    assert Grader(lut).photo(grey)[0] / 65535 * 1023 == pytest.approx([64, 356, 940], abs=0.1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (cube_text()[:-24], "27 rows, and it has 26"),
        (cube_text().replace("0.05000", "nan", 1), "line 2"),
        (cube_text(header="LUT_GAMMA 2.2\n"), "line 2, 'LUT_GAMMA 2.2'"),
        (cube_text(header="DOMAIN_MAX 0 1 1\n"), "range of inputs"),
        ("LUT_3D_SIZE 9000\n", "2 to 129"),
        ("", "no LUT_3D_SIZE"),
    ],
    ids=range(6),
)
def test_a_broken_cube_is_refused_with_the_cause(lut, text, words):
    lut.write_text(text)
    with pytest.raises(SettingsError, match=words):
        read_cube(lut)


def test_a_settings_file_finds_its_lut_and_a_batch_notices_an_edited_one(tmp_path):
    (tmp_path / "look.cube").write_text(cube_text())
    (tmp_path / "settings.toml").write_text('version = 1\nlut = "look.cube"\n')
    settings = Settings.from_toml(tmp_path / "settings.toml")
    before = fingerprint([], settings)
    settings.lut.write_text(cube_text(high=0.5))
    assert settings.lut == tmp_path / "look.cube" and fingerprint([], settings) != before
