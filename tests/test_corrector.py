"""The library, as its users call it."""

from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from streamcorrect import Corrector, Lens, LensChoice, LensError, MediaError, Settings, SettingsError, correct
from streamcorrect.geometry.mesh import border_of, corner_areas, regrid
from streamcorrect.lens import catalogue
from streamcorrect.lens.footage import Footage
from streamcorrect.media.frames import source_frame
from streamcorrect.media.orientation import Orientation
from streamcorrect.pipeline.devices import CPU
from streamcorrect.pipeline.pictures import PicturePlanner
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.planner import Planner
from streamcorrect.research.evaluation.cases import true_lines
from streamcorrect.research.evaluation.measures import bend, forward_map
from tests.clips import LENS_ONLY, SIZE, difference, frames_of, pattern, rgb, write_clip
from tests.scenes import COURTYARD, LENS, noisy, selfie, slide, stretch_of


def mesh_for(picture, **settings):
    corrector = Corrector(LENS.size, lens=LENS, **settings)
    corrector.still(picture)
    return corrector.mesh


def meshes_for(frames, **settings):
    corrector = Corrector(LENS.size, lens=LENS, **settings)
    return np.array([corrector.mesh for _ in corrector.stream(frames)]) * 4  # in pixels of 1080p


def kept(mesh, size=LENS.size):
    return corner_areas(mesh).mean(axis=0).sum() / np.prod(np.subtract(size, 1))


def mean_bend(picture, mesh, mask=None):
    lines = true_lines(picture, LENS, np.zeros(picture.shape[:2]) if mask is None else mask)
    return np.mean([4 * bend(line) for line in forward_map(mesh, LENS)(lines) if np.isfinite(line).all()])


def test_a_known_lens_is_undone_exactly_with_the_widest_crop():
    rays = LENS.rays(mesh := mesh_for(COURTYARD.view(), people="off"))
    plane = rays[..., :2] / rays[..., 2:]
    assert np.abs(np.diff(plane, 2, axis=0)).max() < 1e-6 and np.abs(np.diff(plane, 2, axis=1)).max() < 1e-6
    assert min(mesh.min(), *(np.subtract(LENS.size, 1) - mesh.max(axis=(0, 1)))) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    "settings", [{}, {"refine": False}, {"people": "teacher", "detector": "builtin"}, {"frame": "rectangle"}], ids=str
)
def test_people_keep_their_shape(settings):
    picture, mask = selfie(40)
    assert stretch_of(mesh_for(picture, people="off"), mask) > 1.3
    assert stretch_of(mesh_for(picture, **settings), mask) < 1.1


def test_lines_stay_straight_beside_people():
    picture, mask = selfie(40)
    assert mean_bend(picture, mesh_for(picture), mask) < 0.6


def test_with_nobody_the_people_stage_is_exactly_zero():
    assert np.array_equal(mesh_for(COURTYARD.view(30, 5)), mesh_for(COURTYARD.view(30, 5), people="off"))


@pytest.mark.parametrize("code", [2, 3, 6, 7])
@pytest.mark.parametrize("frame", ["crop", "rectangle"])
def test_networks_see_the_picture_upright(code, frame):
    turn, picture = Orientation.from_exif(code), selfie(40)[0]
    footage, settings = Footage(turn.pair(LENS.size), orientation=turn), Settings(frame=frame)
    planner = Planner(footage, LensChoice(LENS, "given", ""), settings)
    stored = source_frame(turn.stored(picture), 0)
    result = render(stored, PicturePlanner(planner)(stored.picture).mesh(0), planner.layout, CPU)
    assert difference(turn.upright(result), Corrector(LENS.size, settings, lens=LENS).still(picture)) < 2.5


def test_strength_blends_the_whole_mesh():
    none, half, full = (mesh_for(selfie(40)[0], strength=strength) for strength in (0, 0.5, 1))
    assert half == pytest.approx((none + full) / 2)
    assert np.array_equal(Corrector(SIZE, strength=0, **LENS_ONLY)(pattern()), pattern())


def test_full_shows_everything_in_black():
    corrector = Corrector(SIZE, frame="full", **LENS_ONLY)
    result = corrector(np.full((90, 160), 200, np.uint8))
    assert (result[45, 80], result[0, 80]) == (200, 0)
    assert corrector.mesh[0, 0] == pytest.approx((0, 0), abs=0.5)


def test_fulls_edge_has_no_steps():
    result = Corrector(SIZE, frame="full", **LENS_ONLY)(np.full((90, 160), 200, np.uint8))
    heights = result[:45, 30:130].sum(axis=0) / 200  # of each column, to a fraction of a pixel
    assert np.ptp(heights) > 3 and np.abs(np.diff(heights, 2)).max() < 0.35


def test_auto_size_keeps_more_of_the_view():
    assert (
        kept(mesh_for(COURTYARD.view(), people="off", size="auto"))
        > 0.86
        > kept(mesh_for(COURTYARD.view(), people="off"))
    )


@pytest.mark.parametrize(("refine", "share"), [(True, 0.35), (False, 0.6)])
def test_rectangle_keeps_the_whole_view_and_straightens_lines(refine, share):
    picture = COURTYARD.view(25, 8)
    mesh = mesh_for(picture, people="off", frame="rectangle", refine=refine)
    assert kept(mesh) > 0.99
    assert mean_bend(picture, mesh) < share * mean_bend(picture, mesh_for(picture, strength=0))


def test_rectangle_turns_four_by_three_into_sixteen_by_nine():
    corrector = Corrector((160, 120), frame="rectangle", size="160x90", **LENS_ONLY)
    assert corrector(pattern(size=(160, 120))).shape == (90, 160, 3) and kept(corrector.mesh, (160, 120)) > 0.99


@pytest.mark.parametrize("speed", [0, 2])
def test_rectangle_holds_one_mesh_for_a_still_scene_and_for_a_pan(speed):
    meshes = meshes_for((noisy(COURTYARD.view(speed * i, 5), i) for i in range(12)), people="off", frame="rectangle")
    assert not np.diff(meshes, axis=0).any()


def test_a_live_rectangle_only_drifts_once_the_camera_moves():
    corrector = Corrector(LENS.size, lens=LENS, people="off", frame="rectangle", fps=10)
    meshes = np.array([(corrector(COURTYARD.view(2 * max(i - 3, 0), 5)), corrector.mesh)[1] for i in range(56)])
    assert slide(meshes[:4]) == 0 < slide(meshes, fps=10) <= 8


@pytest.mark.parametrize("size", ["152x270", "270x270", "960x180"])
def test_rectangle_into_a_very_different_shape_crops_sooner_than_squash(size):
    corrector = Corrector(LENS.size, lens=LENS, frame="rectangle", size=size)
    height, width, _ = corrector.still(selfie(0)[0]).shape
    mesh = corrector.mesh
    rows, cols = mesh.shape[:2]
    across = np.ptp(mesh[rows // 2, cols // 2 - 2 : cols // 2 + 3, 0]) * (cols - 1) / width
    down = np.ptp(mesh[rows // 2 - 2 : rows // 2 + 3, cols // 2, 1]) * (rows - 1) / height
    assert across / down == pytest.approx(1, abs=0.15)


def test_rectangle_keeps_a_circular_fisheyes_rim():
    lens = replace(Lens.fisheye((200, 200), 180 * 2**0.5), rim=np.pi / 2)
    corrector = Corrector(lens.size, lens=lens, frame="rectangle", people="off")
    corrector.still(np.zeros((200, 200), np.uint8))
    assert np.degrees(np.arccos(lens.rays(border_of(corrector.mesh))[:, 2])) == pytest.approx(89.7, abs=0.4)


@pytest.mark.parametrize("bearing", [52, -52])
def test_the_border_gives_way_for_a_head_and_only_there(bearing):
    picture, mask = selfie(bearing)
    rows = np.flatnonzero(mask.any(axis=1))
    head = np.argwhere(mask[: rows[0] + len(rows) // 4])[:, ::-1].astype(float)
    plain, ours = mesh_for(picture, people="off"), mesh_for(picture)
    shown = [np.isfinite(forward_map(mesh, LENS)(head)[:, 0]).mean() for mesh in (plain, ours)]
    assert shown[0] < 0.7 and shown[1] > 0.97 and stretch_of(ours, mask) < 1.1
    far_side = 0 if bearing > 0 else -1
    assert ours[:, far_side, 0].mean() == pytest.approx(plain[:, far_side, 0].mean(), abs=1.5)


def test_people_is_the_mask_in_the_source_frame():
    corrector, (picture, mask) = Corrector(LENS.size, lens=LENS), selfie(40)
    assert not corrector.people.any()
    corrector(picture)
    found = corrector.people
    assert (found.shape, found.dtype) == (mask.shape, np.float32) and 0 <= found.min() <= found.max() <= 1
    assert ((found > 0.5) & mask).sum() / ((found > 0.5) | mask).sum() > 0.85


def test_looking_at_a_corrector_or_changing_its_mesh_changes_nothing():
    corrector = Corrector(LENS.size, people="off")
    assert [getattr(corrector, name) for name in dir(corrector)] and corrector.lens is None
    first = corrector(COURTYARD.view(25, 8))
    corrector.mesh[:] = 0
    assert corrector.lens.source == "pictures" and np.array_equal(corrector(COURTYARD.view(25, 8)), first)


def test_the_blind_branch_sees_a_wide_lens():
    corrector = Corrector(LENS.size, lens="conbo", people="off")
    corrector(picture := COURTYARD.view(25, 8))
    assert mean_bend(picture, corrector.mesh) < 0.7 * mean_bend(picture, mesh_for(picture, strength=0))


lenses = st.sampled_from(catalogue.entries()).map(
    lambda entry: entry.lens.scaled((96, round(96 * entry.lens.size[1] / entry.lens.size[0])))
)
lenses |= st.builds(Lens.fisheye, st.just((96, 54)), st.floats(5, 270)) | st.builds(
    Lens.rectilinear, st.just((54, 96)), st.floats(5, 170)
)


@settings(max_examples=40)
@given(
    lenses,
    st.sampled_from(["crop", "rectangle", "full"]),
    st.floats(0, 1),
    st.sampled_from([None, "auto", "64x64", "120x30"]),
)
def test_no_settings_fold_the_picture_or_leave_blank(lens, frame, strength, size):
    picture = np.array(Image.fromarray(selfie(40)[0]).resize(lens.size))
    corrector = Corrector(lens.size, lens=lens, frame=frame, strength=strength, size=size)
    corrector(picture)
    assert corner_areas(corrector.mesh).min() > 0
    assert frame == "full" or ((corrector.mesh > -0.51) & (corrector.mesh < np.subtract(lens.size, 0.49))).all()


def test_a_still_scene_does_not_shimmer():
    meshes = meshes_for(noisy(selfie(40)[0], seed) for seed in range(45))
    assert np.sqrt((np.diff(meshes[15:], axis=0) ** 2).sum(axis=-1).mean()) < 0.05


def test_reset_forgets_people():
    corrector = Corrector(LENS.size, lens=LENS)
    corrector(selfie(40)[0])
    corrector(COURTYARD.view(0, 5))
    assert not np.array_equal(corrector.mesh, mesh_for(COURTYARD.view(), people="off"))
    corrector.reset()
    corrector(COURTYARD.view(0, 5))
    assert np.array_equal(corrector.mesh, mesh_for(COURTYARD.view(), people="off"))


def test_stream_reads_a_bounded_way_ahead_and_survives_a_reused_buffer():
    read, buffer = [], np.empty((90, 160, 3), np.uint8)

    def frames():
        for index in range(90):
            read.append(index)
            buffer[:] = index
            yield buffer

    for index, frame in enumerate(Corrector(SIZE, lens="fisheye:120").stream(frames())):
        assert frame[45, 80, 0] == index and len(read) - index <= 30


@pytest.mark.parametrize("shape", [(90, 160), (90, 160, 1), (90, 160, 3), (90, 160, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_arrays_come_back_in_their_own_form(shape, dtype):
    result = Corrector(SIZE, lens="fisheye:120")(np.full(shape, 77, dtype))
    assert (result.shape, result.dtype, set(result.ravel())) == (shape, dtype, {77})


def test_bgr_arrays():
    picture = selfie(40)[0]
    assert np.array_equal(mesh_for(picture[..., ::-1], bgr=True), mesh_for(picture))


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "nv12", "yuyv422", "rgb24", "bgra", "gray"])
def test_pyav_frames_come_back_in_their_own_format(layout):
    frame = av.VideoFrame.from_ndarray(pattern(), "rgb24").reformat(format=layout)
    frame.pts = 7
    result = Corrector(SIZE, **LENS_ONLY)(frame)
    assert (result.format.name, result.pts) == (layout, 7)
    assert difference(rgb(result), Corrector(SIZE, **LENS_ONLY)(rgb(frame))) < 2.5


def test_opencvs_camera_matrix_and_coefficients_are_a_lens():
    matrix, coefficients = np.array([[120, 0, 82], [0, 121, 44], [0, 0, 1.0]]), np.array([-0.25, 0.06, 0.001, 0, 0])
    corrector = Corrector(SIZE, lens=(matrix, coefficients), people="off")
    corrector(pattern())
    flat = cv2.undistortPoints(corrector.mesh[36, ::8, None], matrix, coefficients)[:, 0]
    assert np.abs(np.diff(flat, 2, axis=0)).max() < 1e-3 < np.abs(np.diff(corrector.mesh[36, ::8], 2, axis=0)).max()


def test_wrong_frames_and_lenses_are_refused():
    with pytest.raises(MediaError, match="160x90 frames, not 90x160"):
        Corrector(SIZE, **LENS_ONLY)(pattern().swapaxes(0, 1))
    with pytest.raises(MediaError, match="uint8 or uint16"):
        Corrector(SIZE, **LENS_ONLY)(pattern() / 255)
    with pytest.raises(LensError, match="would stretch"):
        Corrector((100, 100), lens=LENS)
    with pytest.raises(SettingsError, match="lens"):
        Corrector(SIZE, lens=7)


def test_the_saved_warp_is_the_one_in_the_pixels(tmp_path):
    source = write_clip(tmp_path / "in.mp4", [255 - COURTYARD.view(140)] * 6 + [selfie(40)[0]] * 6, rate=12)
    output = correct(source, lens=LENS, crf=5, save_warp=tmp_path / "warp.npy").output
    meshes = np.load(tmp_path / "warp.npy")
    assert (meshes.shape, meshes.dtype) == ((12, 73, 129, 2), np.float32)
    expected = cv2.remap(
        rgb(frames_of(source)[9]), regrid(meshes[9], LENS.size).astype(np.float32), None, cv2.INTER_CUBIC
    )
    assert difference(rgb(frames_of(output)[9]), expected) < 2.5
    correct(source, overwrite=True, save_warp=tmp_path / "warp.npy", **LENS_ONLY)
    assert len(np.load(tmp_path / "warp.npy")) == 1


def test_the_sample(cli, tmp_path):
    ran = cli("sample", tmp_path)
    assert ran.status == 0 and "a wide lens" in ran.err
    assert len(frames_of(tmp_path / "after.mp4")) == 60 and (tmp_path / "before-after.png").exists()
