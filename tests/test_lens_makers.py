"""What GoPro, DJI and Insta360 cameras write of their lenses, and our catalogue of them."""

import os
import struct
import subprocess
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given

from streamcorrect import LensError, find_lens
from streamcorrect.lens.choose import choose_lens, needs_pictures
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.profiles import load_profile, profile_json
from streamcorrect.lens.projections import Fisheye, Rectilinear
from streamcorrect.lens.stretch import HERO6_SUPERVIEW
from streamcorrect.lens.tags import CameraTags
from streamcorrect.live.lens_finder import first_live_lens
from streamcorrect.settings import Settings
from streamcorrect.telemetry import dji
from streamcorrect.telemetry.gopro import tags_from_boxes
from streamcorrect.telemetry.insta360 import insta360_tags
from tests.clips import record, tag_as_gopro
from tests.conftest import COMMAND
from tests.test_lens_sources import HD, HERO11, mutated, profile, saved


def width_of(name, size=HD.size):
    return choose_lens(name, Footage(size)).lens.field_of_view()[0]


@pytest.mark.parametrize(
    ("flags", "mode", "width"),
    [(0x40, "wide", 118), (0x41, "medium", 94), (0x42, "narrow", 64), (0x44, "linear", 85), (0x63, "superview", 122)],
)
def test_a_hero5s_modes(flags, mode, width):
    tags = tags_from_boxes({b"FIRM": b"HD5.02.02.00.00", b"SETT": bytes(7) + bytes([flags, 0])}, HD.size)
    lens = choose_lens("auto", Footage(HD.size, tags=tags)).lens
    assert (tags.mode, tags.stabilisation) == (mode, "no-eis")
    assert (lens.projection == Rectilinear()) == (mode == "linear")
    assert lens.field_of_view()[0] == pytest.approx(width, abs=2)


def test_a_hero5_says_when_it_stabilised():
    assert tags_from_boxes({b"FIRM": b"HD5.02", b"SETT": b"\0\0\0\0\0\x10\0\x40"}, HD.size).stabilisation == "eis-y"


@pytest.mark.parametrize(("letter", "projection", "width"), [("W", "GPRO", 116), ("W", "GPMW", 108), ("X", "", 127)])
def test_the_max_lens_mod_is_not_the_plain_lens(clip, letter, projection, width):
    choice = find_lens(tag_as_gopro(clip, MINF="HERO10 Black", VFOV=letter, PRJT=projection, EISE="N"))
    assert choice.lens.field_of_view()[0] == pytest.approx(width, abs=1)


@pytest.mark.parametrize(("stated", "zoom"), [([], 1.2), ([record("DZMX", (2.0,))], 1.5)])
def test_digital_zoom_reaches_1_4_unless_the_file_says(stated, zoom):
    records = record("DEVC", [record("MINF", "HERO8 Black"), record("DZST", (50.0,)), *stated])
    assert tags_from_boxes({b"GPMF": records}, HD.size).zoom == pytest.approx(zoom)


def test_the_hero6s_superview_loads_and_saves(tmp_path):
    lens = load_profile(saved(tmp_path / "p.json", profile(digital_lens="gopro6_superview"))).lens_for(HD.size)
    assert lens.stretch == HERO6_SUPERVIEW == choose_lens("hero6 superview", HD).lens.stretch
    assert lens.stretch.undo(np.array([-0.5, 0.5])) == pytest.approx((-0.38 * 4 / 3, 0.5), abs=1e-4)
    assert "gopro6_superview" in profile_json(lens, "again")


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("hero7", "GoPro HERO7 Black wide"),
        ("hero7 silver", "GoPro HERO7 Silver wide"),
        ("hero10 wide", "GoPro HERO10 Black wide"),
        ("hero10 max", "GoPro HERO10 Black max wide"),
        ("hero13 max superview", "GoPro HERO13 Black max superview"),
        ("gopro max", "GoPro MAX wide"),
        ("DJI OsmoAction3", "DJI Osmo Action 3 wide"),
        ("avata", "DJI Avata wide"),
        ("o4 flywoo", "DJI O4 Air Unit with Flywoo lens wide"),
        ("ace pro", "Insta360 Ace Pro wide"),
        ("go 3s", "Insta360 GO 3S wide"),
    ],
)
def test_cameras_by_name(name, found):
    assert choose_lens(name, HD).reason == f"{found}, from our catalogue"


def test_another_makers_lens_is_not_taken_for_the_cameras_own():
    with pytest.raises(LensError, match="no camera that we know"):
        choose_lens("dji o4", HD)


@pytest.mark.parametrize(("name", "filmed_in"), [("hero10 medium", ""), ("hero10", "medium")])
def test_a_known_camera_in_an_unknown_mode_lists_its_modes(name, filmed_in):
    with pytest.raises(LensError, match=r"has that camera in .*wide, but not in medium mode"):
        choose_lens(name, Footage(HD.size, tags=CameraTags(mode=filmed_in)))


def test_another_shape_is_a_crop_of_the_sensor():
    assert width_of("go 3s") == pytest.approx(width_of("go 3s", (1440, 1080)), abs=0.01)
    nearly = choose_lens("hero10", Footage((784, 448))).lens
    assert nearly.focal[0] == pytest.approx(nearly.focal[1], rel=1e-3)
    assert nearly.field_of_view()[1] == pytest.approx(choose_lens("hero10", HD).lens.field_of_view()[1], abs=0.01)
    with pytest.raises(LensError, match="would stretch"):
        choose_lens("hero10 superview", Footage((1080, 1080)))


def test_none_leaves_the_lens_alone_but_keeps_a_stated_field_of_view():
    gopro, phone = CameraTags("GoPro HERO10 Black", "wide"), CameraTags("Pixel", diagonal_fov=104)
    assert choose_lens("None", Footage(HD.size, tags=gopro)).lens.projection == Rectilinear()
    assert choose_lens("none", Footage(HD.size, tags=phone)).lens.field_of_view()[2] == pytest.approx(104)
    assert not needs_pictures("none")


@pytest.mark.parametrize("lens", ["auto", "hero10"])
def test_a_live_file_starts_with_the_lens_of_its_tags(clip, lens):
    tag_as_gopro(clip, MINF="HERO10 Black", VFOV="W", EISE="Y", EISA="HS Boost")
    source = SimpleNamespace(input=SimpleNamespace(kind="file", address=str(clip)))
    choice, search = first_live_lens(source, Settings(lens=lens), (160, 90), on_disk=False)
    assert search and choice.lens == find_lens(clip).lens and choice.lens.field_of_view()[0] < 100


def test_names_and_degrees_in_an_ascii_locale(clip, tmp_path):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for lens in (saved(tmp_path / "caméra.json", profile()), "fisheye:120°"):
        ran = subprocess.run([*COMMAND, "lens", clip, "--lens", lens], env=ascii_only, capture_output=True)
        assert (ran.returncode, ran.stdout[:6]) == (0, b"Lens: ")


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(fields):
    """Protocol Buffers, from numbers, text, bytes and other such tables."""
    encoded = b""
    for number, value in fields.items():
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            body = message(value) if isinstance(value, dict) else value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(body)) + body
    return encoded


DJI_K = (0.25, 0.125, -0.0625, 0.0)


def dji_sample(schema="dvtm_ac203.proto", focal_field=8, stabilised=0):
    clip = {1: {1: schema, 10: "DJI OsmoAction4"}, 3: {1: struct.pack("<4f", *DJI_K)}}
    return message({1: clip | {focal_field: {1: 1500.0}, focal_field + 1: {1: stabilised}}, 2: {3: {1: 3840, 2: 2160}}})


@pytest.mark.parametrize("layout", [("dvtm_ac203.proto", 8), ("dvtm_eagle4_wa530.proto", 6)])
def test_djis_own_lens(layout):
    choice = choose_lens("auto", Footage(HD.size, tags=dji.tags_from_sample(dji_sample(*layout), HD.size)))
    assert (choice.source, choice.lens.focal, choice.lens.projection) == ("metadata", (750, 750), Fisheye(DJI_K))
    assert dji.tags_from_sample(dji_sample(*layout, stabilised=1), HD.size).lens is None


@given(mutated(dji_sample()))
def test_a_fuzzed_dji_sample_gives_a_sound_lens_or_none(sample):
    tags = dji.tags_from_sample(sample, HD.size)
    assert not tags or not tags.lens or tags.lens.is_sound()


def insta360_trailer(lenses=1, indexed=False):
    """A 4032x3024 sensor, whose middle 3840x2160 fill the frame."""
    calibration = f"{lenses}_2_5400_5400_2026_1500_0_0_0_0_0_0_0.2_-0.1_0.05_0.001_-0.002_4032_3024_70_1"
    description = message({2: "Insta360 Ace Pro 2", 19: {1: 1920, 2: 1080}, 27: {3: 3840, 4: 2160}, 54: calibration})
    records = [(1, description), (3, bytes(99))] + [(0, struct.pack("<BBII", 1, 1, len(description), 0))] * indexed
    body = b"".join(content + struct.pack("<BBI", 0, kind, len(content)) for kind, content in records)
    return body + struct.pack("<32xII", len(body) + 72, 3) + b"8db42d694ccc418790edff439fe026bf"


@pytest.mark.parametrize("indexed", [False, True])
def test_insta360s_own_lens(clip, indexed):
    clip.write_bytes(clip.read_bytes() + insta360_trailer(indexed=indexed))
    choice, ray = find_lens(clip), np.array([0.6, -0.3, 0.74162])
    # The unified model is OpenCV's standard one, seen from ξ behind the centre of the unit sphere.
    matrix = np.array([[5400, 0, 1929.5], [0, 5400, 1067.5], [0, 0, 1]])
    k = np.array([0.2, -0.1, 0.001, -0.002, 0.05])
    expected = cv2.projectPoints(ray[None], np.zeros(3), np.array([0, 0, 2.0]), matrix, k)[0].ravel()
    assert choice.source == "metadata" and choice.lens.scaled((3840, 2160)).pixels(ray) == pytest.approx(
        expected, abs=0.05
    )


def test_a_360_cameras_two_lenses_are_not_taken_for_one(tmp_path):
    tags = insta360_tags(saved(tmp_path / "a.insv", insta360_trailer(lenses=2)), HD.size)
    assert (tags.camera, tags.lens) == ("Insta360 Ace Pro 2", None)


@given(mutated(insta360_trailer(indexed=True)) | mutated(insta360_trailer()))
def test_a_fuzzed_insta360_trailer_gives_a_sound_lens_or_none(tmp_path, trailer):
    tags = insta360_tags(saved(tmp_path / "a.mp4", trailer), HD.size)
    assert not tags or not tags.lens or tags.lens.is_sound()


def profile_lens(tmp_path, **fields):
    return load_profile(saved(tmp_path / "lens.json", profile(**fields))).variants[0].lens


def test_a_profile_in_gopros_model_is_the_cameras_own_lens(tmp_path):
    """Gyroflow makes such a profile from a file's POLY and ZMPL."""
    poly, (scale,) = HERO11["POLY"], HERO11["ZMPL"]
    focal = np.hypot(*HD.size) / 2 / scale / poly[1]
    lens = profile_lens(tmp_path, focal=focal, k=poly, distortion_model="gopro")
    own = tags_from_boxes({b"GPMF": record("POLY", poly) + record("ZMPL", (scale,))}, HD.size).lens
    assert lens.field_of_view() == pytest.approx(own.field_of_view(), abs=0.01)


def test_a_profile_in_insta360s_model(tmp_path):
    lens = profile_lens(tmp_path, focal=2700, k=(0.2, -0.1, 0.05, 0.001, -0.002, 2), distortion_model="insta360")
    matrix, ray = np.array([[2700, 0, 959.5], [0, 2700, 539.5], [0, 0, 1]]), np.array([0.6, -0.3, 0.74162])
    k = np.array([0.2, -0.1, 0.001, -0.002, 0.05])
    expected = cv2.projectPoints(ray[None], np.zeros(3), np.array([0, 0, 2.0]), matrix, k)[0].ravel()
    assert lens.pixels(ray) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("model", ["poly3", "poly5", "ptlens", "sony"])
def test_models_that_we_lack_are_refused_by_name(tmp_path, model):
    with pytest.raises(LensError, match=f"model, {model} with"):
        profile_lens(tmp_path, distortion_model=model)
