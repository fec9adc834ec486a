"""Aim, zoom, shapes and following."""

import cv2
import numpy as np
import pytest

from streamcorrect import Corrector, Lens, Settings, SettingsError
from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.records import Observation
from streamcorrect.geometry.mesh import corner_areas, unit_grid
from streamcorrect.lens.footage import Footage
from streamcorrect.media.orientation import Orientation
from streamcorrect.plan.camera.causal import CausalCamera
from streamcorrect.plan.camera.offline import plan_camera
from streamcorrect.plan.layout import Layout
from tests.clips import LENS_FLAGS, frames_of, write_clip
from tests.scenes import LENS, selfie, stretch_of
from tests.shaky import PANNING, composing, corrected, frames, is_sound


def mesh_of(lens=LENS, picture=None, **settings):
    corrector = Corrector(lens.size, lens=lens, **{"people": "off"} | settings)
    corrector.still(np.zeros(lens.size[::-1], np.uint8) if picture is None else picture)
    return corrector.mesh


def bearing(mesh, lens=LENS):
    x, y, z = lens.rays(cv2.resize(mesh, (1, 1))[0, 0])
    return np.degrees([np.arctan2(x, z), -np.arcsin(y)])


def followed(bearings_at, seconds, whole=True):
    """The view's yaw in each frame, from perfect masks of figures at (bearing, half-width)."""
    settings, composer, geometry = composing(size="9:16", follow=True)
    x, y, z = np.moveaxis(LENS.rays((unit_grid((96, 54)) + 1) / 2 * (479, 269)), -1, 0)
    times, records = np.arange(30 * seconds) / 30, []
    for index, time in enumerate(times):
        figures = [np.abs(np.degrees(np.arctan2(x, z)) - at) < width for at, width in bearings_at(time)]
        mask = (np.any(figures, axis=0) & (y > -0.25)).astype(np.float32)
        records.append([Motion(time, np.zeros(3)), Observation(time, 0, mask)][: 1 if index % 8 else 2])
    if whole:
        observations = [frame[1] for frame in records if len(frame) > 1]
        plan = plan_camera(CameraMotion.at_rest(times), observations, lambda time: geometry, composer, settings)
        poses = [plan.pose(time) for time in times]
    else:
        camera, poses = CausalCamera(composer, settings, lambda time: LENS), []
        for time, frame in zip(times, records, strict=True):
            list(map(camera.add, frame))
            poses.append(camera.pose(time, geometry))
    return np.degrees([np.arctan2(pose.matrix[0, 2], pose.matrix[2, 2]) for pose in poses])


@pytest.mark.parametrize(("lens", "aim"), [(LENS, (-25, 10)), (Lens.fisheye((300, 300), 260), (70, -20, 90))])
def test_an_aimed_view_is_a_true_perspective_one(lens, aim):
    wide, narrow = (mesh_of(lens, aim=aim, zoom=zoom) for zoom in (1, 3))
    assert bearing(narrow, lens) == pytest.approx(aim[:2], abs=0.01) and is_sound(wide[None])
    spans = [np.tan(np.arccos(lens.rays(mesh[0, 0]) @ lens.rays(mesh[-1, -1])) / 2) for mesh in (wide, narrow)]
    assert spans[0] / spans[1] == pytest.approx(3)
    assert np.linalg.svd(lens.rays(wide[3]), compute_uv=False)[2] < 1e-5  # a row lies in one plane


def test_roll_is_clockwise_and_strength_keeps_the_aim():
    left, right = mesh_of(aim="0,0,20")[36, [0, -1]]
    assert right[1] > left[1] + 50
    mesh = mesh_of(aim="30,0,180", zoom=2, strength=0.5)
    assert bearing(mesh) == pytest.approx((30, 0), abs=0.01) and corner_areas(mesh).min() > 0


def test_aim_is_in_the_upright_picture():
    turn = Orientation.from_rotation(90)
    _, composer, geometry = composing(footage=Footage(LENS.size, orientation=turn), aim="0,30", strength=0.5)
    stored = LENS.rays(cv2.resize(composer.mesh(geometry), (1, 1))[0, 0])
    assert turn.upright_vectors(stored) == pytest.approx([0, -0.5, 0.75**0.5], abs=1e-3)


def test_people_keep_their_shape_in_an_aimed_view():
    picture, mask = selfie(40)
    plain, kept = (stretch_of(mesh_of(picture=picture, aim="6,0", people=way), mask) for way in ("off", "student"))
    assert kept < 1.12 < plain


@pytest.mark.parametrize(
    ("size", "source", "rotation", "expected"),
    [
        ("9:16", (1920, 1080), 0, (608, 1080)),
        ("2.39 : 1", (1920, 1080), 0, (1920, 804)),
        ("1080P", (4000, 3000), 0, (1440, 1080)),
        ("720p", (1920, 1080), 90, (1280, 720)),
        ("9:16", (1920, 1080), 90, (1920, 1080)),
    ],
)
def test_named_sizes(size, source, rotation, expected):
    footage = Footage(source, orientation=Orientation.from_rotation(rotation))
    assert Layout.of(Lens.fisheye(source, 130), footage, Settings.of(size=size)).size == expected


@pytest.mark.parametrize("whole", [True, False])
def test_following_rests_while_they_do_and_eases_when_they_go(whole):
    def walker(time):
        return np.interp(time, (3, 5), (-20, 20)) + np.sin(5 * time)

    yaws = followed(lambda time: [(walker(time), 7)], 9, whole)
    assert np.ptp(yaws[:45]) < 0.05 and np.ptp(yaws[-45:]) < 0.05
    assert np.abs(yaws - walker(np.arange(270) / 30)).max() < 13 and np.abs(np.diff(yaws, 2)).max() < 0.2


def test_a_passer_by_and_a_missed_look_do_not_draw_the_frame_away():
    yaws = followed(lambda time: [(35, 9 if time > 2 else 4)] + [(-30, 7)] * (not 1 < time < 1.6), 4)
    assert np.abs(yaws + 30).max() < 2


def test_someone_at_the_edge_is_brought_into_a_narrow_frame(tmp_path):
    clip = write_clip(tmp_path / "in.mp4", [selfie(40)[0]] * 3)
    report, meshes = corrected(clip, size="9:16", follow=True)
    assert report.size == (152, 270) and bearing(meshes[0])[0] == pytest.approx(40, abs=4) and is_sound(meshes)


def test_flags_as_they_are_typed(cli, clip):
    flags = ("--aim", "-20,5", "--size", "1:1", "--stabilize", "Smooth", "--readout", "12ms")
    assert cli("correct", clip, *LENS_FLAGS, *flags).status == 0
    assert frames_of(clip.with_name("clip_corrected.mp4"))[0].width == 90
    (path := clip.with_name("settings.toml")).write_text('stabilize = "locked"\ngyro = "a.gcsv"\naim = [1, 2]')
    assert Settings.from_toml(path) == Settings.of(stabilise="locked", gyro=clip.with_name("a.gcsv"), aim="1, 2, 0")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"aim": "25"}, "YAW,PITCH"),
        ({"aim": "nan,0"}, "YAW,PITCH"),
        ({"aim": "100,0"}, "outside the picture"),
        ({"zoom": 0.5}, "zoom"),
        ({"zoom": 2, "frame": "full"}, "--frame crop"),
        ({"follow": True}, "narrower"),
        ({"follow": True, "zoom": 2, "stabilise": "locked"}, "holds still"),
        ({"smoothness": 2}, "needs --stabilise"),
        ({"gyro": "a.gcsv"}, "needs --stabilise"),
        ({"stabilise": "smooth", "readout": "fast"}, "milliseconds"),
        ({"size": "0:9"}, "a shape"),
    ],
    ids=str,
)
def test_mistakes_are_named(settings, words):
    with pytest.raises(SettingsError, match=words):
        mesh_of(**settings)


def test_exports_move_with_the_camera_or_refuse(cli, tmp_path):
    clip, flags = write_clip(tmp_path / "in.mp4", frames(PANNING)[:4]), (*LENS_FLAGS, "--stabilise", "smooth")
    assert cli("export", clip, "--remap", "-o", tmp_path / "map", *flags).status == 0
    assert len(frames_of(tmp_path / "map_x.nut")) == 4
    assert cli("export", clip, "--obs", "-o", tmp_path / "a.lua", *flags).refused("fixed warp")
    assert cli("export", "--stmap", "-o", tmp_path / "a.exr", *flags).refused("needs a clip")
