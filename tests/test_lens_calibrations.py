"""Calibrations from OpenCV, ROS and Kalibr."""

import contextlib
import json

import cv2
import numpy as np
import pytest
from hypothesis import given

from streamcorrect import LensError, find_lens
from streamcorrect.lens.calibrations import load_lens_file
from streamcorrect.lens.opencv import lens_from_opencv
from streamcorrect.lens.projections import Fisheye, RadialTangential, Rectilinear
from tests.test_lens_sources import mutated, saved

SIZE = (1280, 720)
MATRIX = np.array([[600, 0, 645.5], [0, 602, 355.25], [0, 0, 1]])
RATIONAL = np.array([0.4, -0.05, 1e-3, -2e-3, 0.001, 0.7, 0.01, -0.002])
RAYS = np.random.default_rng(0).uniform((-1, -0.5, 1), (1, 0.5, 2), (40, 3))
ROS = f"""\
image_width: 1280
image_height: 720
camera_name: head_camera
camera_matrix:
  rows: 3
  cols: 3
  data: {MATRIX.ravel().tolist()}
distortion_model: rational_polynomial
distortion_coefficients:
  rows: 1
  cols: 8
  data: {RATIONAL.tolist()}
"""
ROS_TOPIC = f"height: 720\nwidth: 1280\nD: {RATIONAL.tolist()}\nK: {MATRIX.ravel().tolist()}\nroi:\n  width: 0\n---\n"
KALIBR = """\
cam0:
  distortion_coeffs: [0.01, 0.002, 0, 0]
  distortion_model: equidistant
  intrinsics: [600, 602, 645.5, 355.25]
  resolution: [1280, 720]
"""


def loaded(path, size=SIZE):
    return load_lens_file(path, size).lens_for(size)


def test_the_rational_model_is_opencvs():
    expected = cv2.projectPoints(RAYS, np.zeros(3), np.zeros(3), MATRIX, RATIONAL)[0][:, 0]
    lens = lens_from_opencv(MATRIX, RATIONAL[None], SIZE)
    assert lens.pixels(RAYS) == pytest.approx(expected, abs=1e-2) and hash(lens)
    assert lens_from_opencv(MATRIX.T, RATIONAL, SIZE) == lens
    assert lens_from_opencv(MATRIX, None, SIZE).projection == Rectilinear()


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize("sized", [True, False])
def test_files_that_opencv_writes(tmp_path, suffix, sized):
    storage = cv2.FileStorage(str(path := tmp_path / f"camera{suffix}"), cv2.FILE_STORAGE_WRITE)
    sides = {"image_width": 1280, "image_height": 720} if sized else {}
    for name, value in (sides | {"cameraMatrix": MATRIX, "distCoeffs": RATIONAL[:, None]}).items():
        storage.write(name, value)
    storage.release()
    assert loaded(path) == lens_from_opencv(MATRIX, RATIONAL, SIZE)
    with contextlib.nullcontext() if sized else pytest.raises(LensError, match="no frame size"):
        assert loaded(path, (640, 360)).focal == (300, 301)


@pytest.mark.parametrize(
    "content",
    [
        ROS.encode(),
        ROS.encode("utf-8-sig"),
        ROS.encode("utf-16"),
        ROS.upper().replace("\n", "\r").replace(": ", ":\xa0").encode(),
        f"%YAML:1.0\n# étalonnée\n{ROS}".encode("cp1252"),
        ROS_TOPIC.encode(),
        ROS.replace(".", ",").encode(),
        ROS.replace(",", ";").replace(".", ",").encode(),
        ROS.replace("[", "").replace("]", "").replace(",", "").replace(".", ",").encode(),
        f"{ROS}alpha: 0.5\ncamera_model: HERO4".encode(),
        json.dumps({"mtx": MATRIX.tolist(), "dist": [RATIONAL.tolist()]}).encode(),
    ],
    ids=["ros", "bom", "utf-16", "typed", "opencv 4", "topic", "commas", "semicolons", "spaces", "other keys", "json"],
)
def test_files_as_people_save_them(tmp_path, content):
    assert loaded(saved(tmp_path / "CAMERA.YAML", content)) == lens_from_opencv(MATRIX, RATIONAL, SIZE)


@pytest.mark.parametrize(
    "content",
    [
        f"camera_matrix: {MATRIX.ravel().tolist()}\nxi: 1,1",
        "camera_model: omni\ndistortion_model: radtan\nintrinsics: [1.1, 600, 602, 645.5, 355.25]",
    ],
    ids=["opencv", "kalibr"],
)
def test_an_omnidirectional_camera_follows_meis_model(tmp_path, content):
    k = [-0.05, 0.01, 1e-3, -2e-3]
    on_sphere = RAYS / np.linalg.norm(RAYS, axis=1, keepdims=True)
    expected = cv2.projectPoints(np.add(on_sphere, (0, 0, 1.1)), np.zeros(3), np.zeros(3), MATRIX, np.array(k))[0][:, 0]
    lens = loaded(saved(tmp_path / "c.yaml", f"{content}\ndistortion_coeffs: {k}".encode()))
    assert lens.pixels(RAYS) == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("line", ["camera_model: OPENCV_FISHEYE", "fisheye: true", "model: kannala-brandt"])
def test_a_fisheye_is_known_by_any_of_its_names(tmp_path, line):
    content = KALIBR.replace("distortion_model: equidistant", line)
    assert loaded(saved(tmp_path / "c.yaml", content.encode())).projection == Fisheye((0.01, 0.002, 0, 0))


def test_a_kalibr_fisheye_is_scaled_to_the_clip(clip, tmp_path):
    lens = find_lens(clip, saved(tmp_path / "camchain.yaml", KALIBR.encode())).lens
    assert (lens.projection, lens.focal) == (Fisheye((0.01, 0.002, 0, 0)), (75, 75.25))


@pytest.mark.parametrize(
    ("k", "focal", "kind"),
    [
        ((0.03, 0.07, -0.07, 0.03), 600, Fisheye),
        ((-0.28, 0.07, 2e-4, 0), 800, RadialTangential),
        ((-0.04, 0, 0, 0), 400, Fisheye),
    ],
)
def test_four_coefficients_show_their_model(k, focal, kind):
    assert isinstance(lens_from_opencv([[focal, 0, 640], [0, focal, 360], [0, 0, 1]], k, SIZE).projection, kind)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (KALIBR.replace("distortion_model", "note"), "suit both"),
        (KALIBR + KALIBR.replace("cam0", "cam1"), "2 cameras"),
        (KALIBR.replace("equidistant", "fov"), "not supported"),
        (KALIBR.replace("645.5, 355.25", "645,5,355,25"), "6 numbers, not 9; if they have decimal commas"),
        (ROS_TOPIC.replace(str(RATIONAL.tolist()), "[-0,25,0,06,0,0001,0,0002]"), "decimal commas"),
        (KALIBR + "  camera_model: eucm", "eucm, is not supported"),
        (KALIBR + "  camera_model: omni", "has no xi"),
        (KALIBR + "  xi: 1.1", "xi is not supported with the distortion model equidistant"),
        (ROS + "xi: -0.2\nalpha: 0.6", "double-sphere"),
        (ROS + "alpha: 0.6\nbeta: 1.1", "extended unified"),
        (ROS + "invpol: [1, 2]", "Scaramuzza"),
        (ROS.replace("600.0, 0.0", "600.0, 40.0"), "skew"),
        (KALIBR.replace("602", "six"), "other than numbers"),
        (KALIBR.replace("distortion_coeffs", "note"), "no distortion_coefficients"),
        (ROS.replace("-0.002]", "-0.002, 0.1, 0, 0, 0]"), "thin-prism"),
        ("name: [", "not YAML"),
        ("", "no camera_matrix"),
    ],
    ids=lambda value: value[:12],
)
def test_unusable_files_say_why(tmp_path, content, words):
    with pytest.raises(LensError, match=words):
        loaded(saved(tmp_path / "c.yaml", content.encode()))


@given(mutated(ROS.encode()) | mutated(KALIBR.encode()))
def test_fuzzed_files_give_a_sound_lens_or_a_reason(tmp_path, content):
    with contextlib.suppress(LensError):
        assert np.isfinite(loaded(saved(tmp_path / "c.yaml", content)).field_of_view()).all()
