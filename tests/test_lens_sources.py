"""Profiles, names and camera metadata."""

import contextlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamcorrect import LensError, correct, find_lens
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.profiles import load_profile, profile_json
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.stretch import HYPERVIEW
from streamcorrect.media.metadata.location import only_harmless
from streamcorrect.telemetry import gpmf
from streamcorrect.telemetry.gopro import tags_from_boxes
from tests.clips import LENS_ONLY, box, record, tag_as_gopro

HD = Footage((1920, 1080))
# What a HERO11 Black writes in HyperView.
HERO11 = {
    "MINF": "HERO11 Black",
    "VFOV": "H",
    "POLY": (0, 1.822953, 0.1068096, -0.6631866, 0.356311, -1.07438e-13, 4.531437e-14),
    "ZMPL": (0.6548828,),
    "ARUW": (8 / 7,),
    "ARWA": (16 / 9,),
    "MXCF": "x1x3x5x7x9x11x13x1y2",
    "MAPX": tuple(term[2] for term in HYPERVIEW.x_terms),
    "MYCF": "y1y3y1x2y1x4",
    "MAPY": tuple(term[2] for term in HYPERVIEW.y_terms),
}


def profile(focal=900, size=(1920, 1080), k=(0.03, 0.06, -0.07, 0.03), **more):
    matrix = [[focal, 0, 11], [0, focal, 22], [0, 0, 1]]
    return {
        "calib_dimension": dict(zip("wh", size, strict=True)),
        "fisheye_params": {"camera_matrix": matrix, "distortion_coeffs": k},
    } | more


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def test_a_profile_scales_turns_and_centres(tmp_path):
    loaded = load_profile(saved(tmp_path / "p.json", profile()))
    assert (loaded.lens_for((960, 540)).focal, loaded.lens_for((960, 540)).centre) == ((450, 450), (479.5, 269.5))
    assert loaded.lens_for((1080, 1920)).field_of_view()[1] == pytest.approx(
        loaded.lens_for(HD.size).field_of_view()[0]
    )
    with pytest.raises(LensError, match="would stretch"):
        loaded.lens_for((1440, 1080))


def test_compatible_settings_crop_the_sensor_or_stretch_it(tmp_path):
    more = [{"width": 1920, "height": 1080, "crop": 0.9}, {"width": 1920, "height": 1920, "digital_lens": "new"}]
    loaded = load_profile(saved(tmp_path / "p.json", profile(size=(1920, 1440), compatible_settings=more)))
    assert loaded.lens_for(HD.size).focal == pytest.approx((1000, 1000))
    more = [{"width": 1920, "height": 1080, "digital_lens": "gopro_superview"}]
    loaded = load_profile(saved(tmp_path / "p.json", profile(size=(1920, 1440), compatible_settings=more)))
    assert loaded.lens_for(HD.size).field_of_view()[2] == pytest.approx(
        loaded.lens_for((1920, 1440)).field_of_view()[2], abs=1
    )


def test_zero_coefficients_mean_a_pinhole(tmp_path):
    assert load_profile(saved(tmp_path / "p.json", profile(k=[0] * 4))).lens_for(HD.size).projection == Rectilinear()


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.upper().encode(),
    ],
)
def test_profiles_as_people_save_them(tmp_path, rewrite):
    clean = saved(tmp_path / "clean.json", profile())
    assert (
        load_profile(saved(tmp_path / "P.JSON", rewrite(json.dumps(profile(), indent=1)))).variants
        == load_profile(clean).variants
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (profile(k=[-0.9, 0, 0, 0]), "folds back"),
        (profile(focal=0), "impossible"),
        (profile(distortion_model="sony"), "not supported"),
        (profile(streamcorrect_version=2), "newer"),
        (b"[" * 100_000, "not JSON"),
        (b" " * (5 << 20), "over 4 MiB"),
        (json.dumps(profile()).replace("900", "NaN").encode(), "finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_profiles_say_why(tmp_path, content, words):
    with pytest.raises(LensError, match=words):
        load_profile(saved(tmp_path / "p.json", content))


@pytest.mark.parametrize("name", ["hero10", "hero11 hyperview", "hero8 superview", "hero8 linear", "fisheye:150"])
def test_a_saved_profile_is_the_same_lens(tmp_path, name):
    lens = choose_lens(name, HD).lens
    assert (
        distance(load_profile(saved(tmp_path / "p.json", profile_json(lens, name).encode())).lens_for(HD.size), lens)
        < 0.5
    )


def test_all_of_gyroflows_profiles_load_or_say_why(shared, tmp_path):
    outcomes = []
    with tarfile.open(shared / "lens_profiles" / "all_gyroflow_profiles.tar.xz") as archive:
        for member in (member for member in archive if member.name.endswith(".json")):
            try:
                outcomes.append(load_profile(saved(tmp_path / "p.json", archive.extractfile(member).read())))
            except LensError as error:
                outcomes.append(str(error))
    refusals = [outcome for outcome in outcomes if isinstance(outcome, str)]
    assert len(outcomes) == 9810 and len(refusals) < 50
    assert all("cannot be used: its" in refusal for refusal in refusals)


@pytest.mark.parametrize("name", ["GoPro HERO10 Black wide", "hero10", " Hero-10  WIDE ", "gopro hero 10"])
def test_names_as_people_type_them(name):
    assert choose_lens(name, HD).reason == "GoPro HERO10 Black wide, from our catalogue"


def test_an_ambiguous_name_lists_its_meanings():
    with pytest.raises(LensError, match="fits different lenses"):
        choose_lens("gopro", HD)


def test_a_folder_is_searched_for_the_official_wide_profile_of_the_right_shape(tmp_path):
    saved(tmp_path / "Acme" / "Acme_Z9_Wide_16by9.json", profile(900, official=True))
    saved(tmp_path / "Acme" / "Acme_Z9_Wide_4by3.json", profile(900, (1920, 1440), official=True))
    saved(tmp_path / "Acme" / "Acme_Z9_Wide_mine.json", profile(1200))
    saved(tmp_path / "Acme" / "Acme_Z9_Narrow.json", profile(1700, official=True))
    assert "Wide_16by9" in choose_lens("acme z9", HD, tmp_path).reason
    assert "Narrow" in choose_lens("acme z9 narrow", HD, tmp_path).reason


def test_downloaded_profiles_are_found_by_name_and_survive_a_failed_download(cli, clip, tmp_path):
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(saved(tmp_path / "p.json", profile()), "main/Acme/Acme_Z9_Wide.json")
    with tarfile.open(tmp_path / "escapes.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "p.json", "../../escaped.json")
    (tmp_path / "cut.tar.gz").write_bytes((tmp_path / "all.tar.gz").read_bytes()[:90])
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        assert cli("lens", clip, "--lens", "acme z9").refused("--download-profiles")
        assert "Saved 1 profiles" in cli("lens", "--download-profiles", "--from", f"{address}/all.tar.gz").out
        for name in ("absent", "cut", "escapes"):
            assert cli("lens", "--download-profiles", "--from", f"{address}/{name}.tar.gz").refused("cannot fetch")
        server.shutdown()
    assert "Acme_Z9_Wide.json" in cli("lens", clip, "--lens", "acme z9").out


def test_a_hero11s_polynomial_and_hyperview_stretch(clip):
    choice = find_lens(tag_as_gopro(clip, **HERO11))
    assert choice.source == "metadata"
    assert choice.lens.field_of_view() == pytest.approx((113.4, 100.3, 141.1), abs=0.06)


def test_camera_and_mode_lead_to_the_catalogue(clip):
    choice = find_lens(tag_as_gopro(clip, MINF="HERO8 Black", VFOV="S", EISE="N"))
    assert choice.source == "catalogue" and choice.lens.stretch


def test_linear_gets_no_lens_correction(clip):
    correct(tag_as_gopro(clip, **HERO11 | {"VFOV": "L"}), people="off", save_warp=clip.with_name("warp.npy"))
    assert np.load(clip.with_name("warp.npy"))[0, [0, -1], [0, -1]] == pytest.approx(
        np.array([(0, 0), (159, 89)]), abs=1e-3
    )


def test_our_output_is_not_corrected_twice(clip):
    straightened = correct(clip, **LENS_ONLY).output
    assert (find_lens(straightened).source, find_lens(straightened).reshaped) == ("mark", False)
    assert find_lens(reshaped := correct(clip, clip.with_name("wide.mp4"), lens="fisheye:120").output).reshaped
    assert find_lens(correct(reshaped).output).reshaped
    assert "a second time" in correct(reshaped, clip.with_name("again.mp4"), **LENS_ONLY).notes[0]


def mutated(content):
    edits = st.lists(st.tuples(st.integers(0, len(content) - 1), st.binary(max_size=4)), min_size=1, max_size=4)

    def edit(changes):
        result = bytearray(content)
        for at, replacement in changes:
            result[at : at + len(replacement)] = replacement
        return bytes(result)

    return edits.map(edit)


DESCRIPTION = record("DEVC", [record(key, value) for key, value in HERO11.items()])


@settings(max_examples=400)
@given(mutated(box(b"moov", box(b"udta", box(b"GPMF", DESCRIPTION)))))
def test_fuzzed_boxes_give_a_sound_lens_or_none(content):
    lens = tags_from_boxes(gpmf.user_data(io.BytesIO(content), {b"GPMF"}), HD.size).lens
    assert lens is None or 10 < lens.field_of_view()[2] < 300


@given(mutated(record("DEVC", [record("STRM", [record("GPS5", (48.8, 2.2))])])))
def test_fuzzed_telemetry_keeps_its_length_and_no_gps(content):
    blanked = only_harmless(content)
    assert len(blanked) == len(content)
    assert not any(any(values) for key, values in gpmf.records(blanked) if key == "GPS5")


def test_deep_nesting_ends_quietly():
    nested = record("POLY", (1.0,))
    for _ in range(3000):
        nested = record("DEVC", [nested])
    assert list(gpmf.records(nested)) == [] and len(only_harmless(nested)) == len(nested)


values = (
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3) | st.lists(st.floats(), max_size=5)
)
keys = st.sampled_from(
    ["crop", "width", "height", "asymmetrical", "distortion_coeffs", "input_vertical_stretch", "digital_lens"]
)


@settings(max_examples=300)
@given(mutated(json.dumps(profile()).encode()) | st.dictionaries(keys, values).map(lambda more: profile(**more)))
def test_fuzzed_profiles_give_a_sound_lens_or_a_reason(tmp_path, content):
    with contextlib.suppress(LensError):
        lens = load_profile(saved(tmp_path / "p.json", content)).lens_for(HD.size)
        assert np.isfinite(lens.field_of_view()).all()
