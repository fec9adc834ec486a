"""The library as vision work uses it: points, boxes, masks, the camera matrix, and lenses given as values."""

import json
import pickle

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from streamcorrect import Corrector, Lens, LensError, MediaError, SettingsError, Warp, correct, correct_all, find_lens
from tests import shaky
from tests.clips import LENS_ONLY, SIZE, pattern, write_clip
from tests.scenes import COURTYARD, LENS, selfie

VGA = (640, 480)
K = np.array([[400, 0, 325], [0, 402, 236], [0, 0, 1.0]])
D = np.array([-0.28, 0.07, 0.001, 0, 0])


def calibrated(**changes):
    return Corrector(VGA, lens=(K, D), people="off", **changes)


def filmed(rays):
    return cv2.projectPoints(np.array(rays, float), np.zeros(3), np.zeros(3), K, D)[0][:, 0]


def pinhole(rays, matrix):
    projected = np.array(rays) @ matrix.T
    return projected[:, :2] / projected[:, 2:]


def pixel_grid(size):
    return np.stack(np.meshgrid(*map(np.arange, size)), axis=-1)


def box_around(mask):
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([left, top, left + width, top + height]) - 0.5


RAYS = [(0, 0, 1), (0.5, 0.3, 1), (-0.6, 0.1, 1), (0.1, -0.45, 1)]


@pytest.mark.parametrize("changes", [{}, {"frame": "full"}, {"size": "320x200"}], ids=str)
def test_points_land_where_the_camera_matrix_projects_them(changes):
    corrector = calibrated(**changes)
    expected = pinhole(RAYS, corrector.camera_matrix)
    assert corrector.to_output(filmed(RAYS)) == pytest.approx(expected, abs=0.03)
    assert corrector.to_source(expected) == pytest.approx(filmed(RAYS), abs=0.03)


def test_zooming_a_straight_lens_multiplies_its_focal_length():
    corrector = Corrector((161, 91), lens=([[100, 0, 80], [0, 100, 45], [0, 0, 1]], None), people="off", zoom=2)
    assert corrector.camera_matrix == pytest.approx(np.array([[200, 0, 80], [0, 200, 45], [0, 0, 1]]), abs=0.05)


def test_an_aimed_view_has_the_matrix_of_a_turned_camera():
    corrector = calibrated(aim=(20, 0), zoom=2)
    to_camera = cv2.Rodrigues(np.radians([0, 20.0, 0]))[0]
    rays = np.array(RAYS) * (0.2, 0.2, 1)
    found = corrector.to_output(filmed(rays @ to_camera.T))
    assert found == pytest.approx(pinhole(rays, corrector.camera_matrix), abs=0.03)


def test_a_levelled_view_has_a_matrix_in_every_frame():
    corrector = Corrector(LENS.size, lens=LENS, people="off", horizon=True)
    for frame in shaky.frames(shaky.TILTED, 4):
        corrector(frame)
        assert corrector.camera_matrix[0, 0] == pytest.approx(corrector.camera_matrix[1, 1], rel=0.01)


@pytest.mark.parametrize("changes", [{}, {"people": "off", "frame": "rectangle"}, {"people": "off", "strength": 0.9}])
def test_a_bent_view_has_no_camera_matrix(changes):
    corrector = Corrector(LENS.size, lens=LENS, **changes)
    corrector(selfie(40)[0])
    assert corrector.camera_matrix is None


def test_points_out_of_view_are_nan_and_keep_their_places():
    found = calibrated().to_output([[(2, 2), (325, 236)], [(-40, 200), (np.nan, 5)]])
    assert np.isnan(found).all(axis=-1).tolist() == [[True, False], [True, True]]
    whole = calibrated(frame="full")
    assert np.isnan(whole.to_source([(320, 2), (700, 240), (np.inf, 0)])).all()
    assert whole.to_output([]).size == 0 and whole.to_source(np.zeros((0, 4))).shape == (0, 4)


@settings(max_examples=30)
@given(st.floats(20, 180), st.sampled_from(["crop", "full", "rectangle"]), st.sampled_from([None, "64x64", "400x100"]))
def test_every_point_that_is_shown_comes_back(degrees, frame, size):
    corrector = Corrector(SIZE, lens=Lens.fisheye(SIZE, degrees), people="off", frame=frame, size=size)
    height, width, _ = corrector(pattern()).shape
    points = pixel_grid((21, 21)) / 20 * (width, height) - 0.5
    sources = corrector.to_source(points)
    shown = np.isfinite(sources[..., 0])
    assert shown.any() and corrector.to_output(sources[shown]) == pytest.approx(points[shown], abs=0.1)


@pytest.mark.parametrize("box", [(100, 60, 540, 420), (0, 0, 200, 150), (-50, 300, 900, 700), (-9, -9, 999, 999)])
@pytest.mark.parametrize("frame", ["crop", "full"])
def test_a_box_is_the_one_around_its_warped_mask(box, frame):
    corrector, grid = calibrated(frame=frame), pixel_grid(VGA)
    mask = ((grid >= box[:2]) & (grid < box[2:])).all(axis=-1)
    assert corrector.to_output(np.subtract(box, 0.5)) == pytest.approx(box_around(corrector.warp(mask)), abs=2)


def test_a_box_bulges_past_its_corners_in_the_source():
    corrector = calibrated()
    left, top, *_ = corrector.to_source([20, 20, 619, 459])
    assert (left, top) == pytest.approx(corrector.to_source([(20, 239.5), (319.5, 20)]).diagonal(), abs=0.1)
    assert (corrector.to_source([20, 20]) > (left + 10, top + 10)).all()
    assert np.isnan(corrector.to_output([[0, 0, 9, 9], [700, 0, 800, 50], [np.nan] * 4])).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int32, np.int64, np.uint64, ">i4"])
def test_labels_are_never_blended(dtype):
    most = np.iinfo(dtype).max
    labels = np.full((480, 640), 3, dtype)
    labels[:, 325:] = most
    warped = calibrated(frame="full").warp(labels, fill=7)
    assert warped.dtype == dtype and set(warped.ravel().tolist()) == {3, 7, most}
    assert warped[240, [300, 340]].tolist() == [3, most] and warped[0, 320] == 7


@pytest.mark.parametrize(("how", "error"), [(None, 0.05), ("cubic", 0.2), ("nearest", 0.501)])
def test_a_field_of_coordinates_warps_into_what_to_source_gives(how, error):
    corrector = calibrated(frame="full")
    warped = corrector.warp(pixel_grid(VGA).astype(float), how, fill=np.nan)[::7, ::7]
    expected = corrector.to_source(pixel_grid(VGA)[::7, ::7]).clip(0, (639, 479))
    assert warped == pytest.approx(expected, abs=error, nan_ok=True)


@pytest.mark.parametrize(("shape", "dtype"), [((1,), np.float32), ((600,), np.float16), ((2, 3), np.uint8)])
def test_any_channels_keep_their_shape_and_type(shape, dtype):
    warped = Corrector((32, 18), **LENS_ONLY).warp(np.full((18, 32, *shape), 255, dtype), "cubic")
    assert (warped.shape, warped.dtype) == ((18, 32, *shape), dtype) and warped == pytest.approx(255)


def test_shrinking_averages_fine_detail():
    stripes = np.tile(np.float32([0, 1]), (480, 320))
    assert calibrated(size="128x96").warp(stripes) == pytest.approx(0.5, abs=0.11)


def test_a_mask_follows_the_person_in_the_frame_just_corrected():
    (picture, mask), corrector = selfie(40), Corrector(LENS.size, lens=LENS)
    with pytest.raises(SettingsError, match="correct a frame first"):
        corrector.warp(mask)
    corrected = corrector(np.dstack([picture, 255 * mask.astype(np.uint8)]))
    assert (corrector.warp(mask) != (corrected[..., 3] > 127)).sum() < 0.02 * mask.sum()


def marked(picture, point):
    """With a green dot, which nothing else in the courtyard resembles."""
    return cv2.circle(picture.copy(), point, 3, (0, 255, 0), -1)


def centre_of(mask):
    return np.argwhere(mask).mean(axis=0)[::-1]


def is_green(picture):
    return (picture[..., 1] > 170) & (picture[..., [0, 2]].max(axis=-1) < 90)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"frame": "rectangle"},
        {"stabilise": "smooth", "horizon": True},
        {"aim": (12, -4, 10), "zoom": 1.1, "size": "400x300"},
        {"follow": True, "size": "1:1"},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_turned", [False, True], ids=["upright", "turned"])
def test_points_and_masks_go_where_the_pixels_went(changes, is_turned, tmp_path):
    upright = [marked(selfie(25, yaw)[0], (310, 100)) for yaw in (0, 1, -1, 1)]
    stored = [np.ascontiguousarray(np.rot90(picture, is_turned)) for picture in upright]
    matrix, size = (0, 1, -1, 0) if is_turned else None, stored[0].shape[1::-1]
    clip = write_clip(tmp_path / "in.mp4", stored, matrix=matrix, pix_fmt="yuv444p", options={"crf": "0"})
    corrector, dot = Corrector(size, lens="fisheye:130", **changes), is_green(stored[0])
    with av.open(clip) as container:
        for frame in corrector.stream(container.decode(video=0)):
            shown = centre_of(is_green(frame.to_ndarray(format="rgb24")))
            assert corrector.to_output(centre_of(dot)) == pytest.approx(shown, abs=0.5)
            assert corrector.to_source(shown) == pytest.approx(centre_of(dot), abs=0.5)
            assert centre_of(corrector.warp(dot)) == pytest.approx(shown, abs=0.5)


def test_saved_meshes_carry_tracks(tmp_path):
    report = correct(write_clip(tmp_path / "in.mp4"), save_warp=tmp_path / "warp.npy", **LENS_ONLY)
    warp = Warp(np.load(tmp_path / "warp.npy")[0], SIZE, report.size)
    assert warp.to_output([40, 30]) == pytest.approx(Corrector(SIZE, **LENS_ONLY).to_output([40, 30]), abs=0.01)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda it: it.to_output([1, 2, 3]), r"not \(3,\)"),
        (lambda it: it.to_output("here"), "numbers"),
        (lambda it: it.to_source([300, 200, 50, 40]), "not a width and height"),
        (lambda it: it.warp(np.zeros((3, 480, 640))), r"\(480, 640, \.\.\.\)"),
        (lambda it: it.warp(np.zeros((480, 640), complex)), "complex128"),
        (lambda it: it.warp(np.zeros((480, 640), bool), "linear"), "convert it to float"),
        (lambda it: it.warp(np.zeros((480, 640)), "bilinear"), "'linear'"),
        (lambda it: it.warp(np.zeros((480, 640), np.uint8), fill=-1), "cannot hold"),
        (lambda it: it.warp(np.zeros((480, 640), np.int32), fill=np.nan), "cannot hold"),
        (lambda it: calibrated(compare=True).to_output([1, 2]), "compare"),
        (lambda it: calibrated(lut="look.cube"), "applied to files"),
        (lambda it: Corrector(640), "width and height"),
        (lambda it: Corrector(VGA, "hero10"), "lens="),
        (lambda it: find_lens([]), "one or more frames"),
        (lambda it: find_lens([pattern(), pattern(size=VGA)]), "of one size"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises((SettingsError, MediaError), match=words):
        call(calibrated())


def test_the_lens_is_found_in_arrays_as_in_their_file(tmp_path):
    Image.fromarray(picture := COURTYARD.view(25, 8)).save(tmp_path / "photo.png")
    found = find_lens(picture)
    assert found.source == "pictures"
    bgr_frames = iter([picture[..., ::-1]])
    for other in (find_lens(tmp_path / "photo.png"), find_lens(picture[None]), find_lens(bgr_frames, bgr=True)):
        assert other.lens.field_of_view() == pytest.approx(found.lens.field_of_view())


@pytest.mark.parametrize(
    "lens",
    [
        (K, D[None]),
        [K.tolist(), D.tolist()],
        {"K": K, "D": D},
        {"camera_matrix": [800, 0, 650.5, 0, 804, 472.5, 0, 0, 1], "dist": D, "size": (1280, 960)},
    ],
    ids=["arrays", "lists", "dict", "at twice the size"],
)
def test_every_call_takes_a_calibration(lens, tmp_path):
    Image.new("RGB", VGA).save(photo := tmp_path / "photo.png")
    choices = Corrector(VGA, lens=lens).lens, find_lens(photo, lens), correct(photo, lens=lens, people="off").lens
    for choice in choices:
        assert choice.lens.pixels(np.array(RAYS)) == pytest.approx(filmed(RAYS))


def test_a_dict_names_opencvs_fisheye_model():
    matrix, coefficients = K * [[1.3], [1.3], [1]] - [[0, 0, 100], [0, 0, 70], [0, 0, 0]], np.array([0.02, 0, 0, 0])
    with pytest.raises(LensError, match="distortion_model"):
        Corrector(VGA, lens=(matrix, coefficients))
    lens = Corrector(VGA, lens={"K": matrix, "D": coefficients, "distortion_model": "fisheye"}).lens.lens
    expected = cv2.fisheye.projectPoints(np.array([RAYS]), np.zeros(3), np.zeros(3), matrix, coefficients)[0][0]
    assert lens.pixels(np.array(RAYS)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "lens",
    [7, 0, False, K, b"auto", object(), (), (K, D, VGA), (D, K), ("a", "b"), (K / 2, D), (K, [[1], [2, 3]]), {}, ""],
    ids=lambda lens: type(lens).__name__,
)
def test_nonsense_is_no_lens(lens, tmp_path):
    Image.new("RGB", VGA).save(photo := tmp_path / "photo.png")
    for call in (Corrector, correct, find_lens):
        with pytest.raises((SettingsError, LensError), match=r"^[^\n]*lens[^\n]*$"):
            call(VGA if call is Corrector else photo, lens=lens)
    assert list(tmp_path.iterdir()) == [photo]


def test_a_batch_takes_its_calibration_from_a_file(tmp_path):
    Image.new("RGB", VGA).save(photo := tmp_path / "photo.png")
    with pytest.raises(SettingsError, match=r"^[^\n]*\.json file$"):
        correct_all([photo], lens=(K, D))
    (tmp_path / "lens.json").write_text(json.dumps({"K": K.tolist(), "D": D.tolist()}))
    [outcome] = correct_all([photo], lens=tmp_path / "lens.json", people="off")
    assert outcome.report.lens.lens == calibrated().lens.lens


def copied(corrector):
    return pickle.loads(pickle.dumps(corrector))


def test_a_pickled_corrector_keeps_the_lens_that_it_found():
    corrector = copied(Corrector(LENS.size, people="off", strength=0.8))
    first = corrector(COURTYARD.view(25, 8))
    before = pickle.dumps(corrector)
    corrector.warp(first)
    assert len(pickle.dumps(corrector)) == len(before)  # with no maps as large as a frame
    copy = copied(corrector)
    assert np.array_equal(copy(np.zeros_like(first)), corrector(np.zeros_like(first)))
    assert copy.lens == corrector.lens and np.array_equal(copy.mesh, corrector.mesh)


def test_a_copy_made_mid_stream_remembers_who_was_there():
    corrector, empty = Corrector(LENS.size, lens=LENS), COURTYARD.view(0, 5)
    corrector(selfie(40)[0])
    copy = copied(corrector)
    assert np.array_equal(copy.people, corrector.people) and copy.people.any()
    assert np.array_equal(copy.to_output([400, 100]), corrector.to_output([400, 100]))
    assert np.array_equal(copy(empty), corrector(empty))
    assert not np.array_equal(copy(empty), Corrector(LENS.size, lens=LENS)(empty))


def test_a_corrector_pickles_while_it_stabilises_a_stream():
    corrector = Corrector(LENS.size, lens=LENS, stabilise="smooth")
    stream = corrector.stream(COURTYARD.view(yaw, 5) for yaw in range(3))
    next(stream)
    assert np.array_equal(copied(corrector).mesh, corrector.mesh) and len(list(stream)) == 2
