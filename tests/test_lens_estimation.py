"""Finding the lens from pictures."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from streamcorrect import Corrector, Lens, correct, find_lens
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.tags import CameraTags
from streamcorrect.media.picture import from_array
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.warp.mesh import to_pixels, unit_grid
from tests.clips import write_clip

SIZE = (640, 360)


def named(name, size=SIZE):
    return choose_lens(name, Footage(size)).lens


def found(frames, spec="auto", **facts):
    return choose_lens(spec, Footage(frames[0].shape[1::-1], sample=lambda: [map(from_array, frames)], **facts))


def forest(lens, count=12):
    """A turning camera in a scene with no straight edge."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(900, 1800)).astype(np.float32), (0, 0), 2.2)
    rays = lens.rays(to_pixels(unit_grid(lens.size), lens.size)).astype(np.float32)
    for index in range(count):
        x, y, z = cv2.split(
            cv2.transform(rays, Rotation.from_euler("xy", [index, 3 * index - 20], degrees=True).as_matrix())
        )
        where = (np.arctan2(x, z) * 286 + 900, np.arcsin(y) * 286 + 450)
        yield (128 + 350 * cv2.remap(noise, *where, cv2.INTER_CUBIC)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", ["hero10", "osmo action 3", "fisheye:100"])
def test_one_still_of_straight_edges(name):
    choice = found([Courtyard(named(name)).view(20, 8)])
    assert choice.source == "pictures" and distance(choice.lens, named(name)) < 6


def test_motion_alone_gives_the_lens_and_its_field_of_view():
    choice = found(list(forest(lens := named("hero10"))))
    assert distance(choice.lens, lens) < 2
    assert choice.lens.field_of_view()[0] == pytest.approx(lens.field_of_view()[0], abs=2)


def test_straight_footage_stays_straight_and_motion_gives_its_field_of_view():
    choice = found(list(forest(lens := Lens.rectilinear(SIZE, 95))))
    assert "already straight" in choice.reason and choice.lens.projection == lens.projection
    assert choice.lens.field_of_view()[2] == pytest.approx(95, abs=2)


@pytest.mark.parametrize("name", ["hero10", "rectilinear:100"])
def test_forward_motion(name):
    courtyard = Courtyard(named(name))
    assert distance(found([courtyard.view(0, 4, 0.1 * step - 3) for step in range(14)]).lens, named(name)) < 4


def test_handlebars_and_an_arch_do_not_bend_straight_footage():
    courtyard, frames = Courtyard(lens := Lens.rectilinear(SIZE, 90)), []
    for step in range(8):
        frames.append(frame := courtyard.view(4 * step, 5))
        for radius in range(520, 620, 14):
            cv2.circle(frame, (320, -250), radius, (20, 20, 20), 6, cv2.LINE_AA)
            cv2.circle(frame, (320, 640), radius, (240, 240, 240), 5, cv2.LINE_AA)
    assert found(frames).lens.projection == lens.projection


@pytest.mark.parametrize("size", [(2, 2), (15, 9), (300, 4), (320, 180)])
@pytest.mark.parametrize("level", [0, 128])
@pytest.mark.parametrize("frame", ["crop", "rectangle"])
def test_blank_and_tiny_pictures_pass_through(size, level, frame):
    pictures = [np.full((size[1], size[0], 3), level, np.uint8)] * 3
    assert np.array_equal(list(Corrector(size, frame=frame).stream(pictures)), pictures)


def test_a_plate_is_no_fisheye():
    plate = np.full((360, 640), 90, np.uint8)
    for radius in range(290, 370, 12):
        cv2.circle(plate, (320, 180), radius, 230, 4, cv2.LINE_AA)
    assert found([plate]).source == "none"


def test_with_too_little_evidence_the_job_finishes_and_says_what_to_pass(cli, clip):
    ran = cli("correct", clip, "--save-warp", warp := clip.with_name("warp.npy"))
    assert ran.status == 0 and all(words in ran.err for words in ("left alone", "75°", "--lens"))
    assert np.load(warp)[0] == pytest.approx(to_pixels(unit_grid((129, 73)), (160, 90)), abs=1e-3)


@pytest.mark.parametrize(("name", "word"), [("hero10 superview", "SuperView"), ("hero11 hyperview", "HyperView")])
def test_gopros_stretches_are_recognised(name, word):
    courtyard = Courtyard(named(name))
    choice = found([courtyard.view(3 * step, 5 + step) for step in range(10)])
    assert word in choice.reason and distance(choice.lens, named(name)) < 6


def test_letterbox_bars_are_left_out():
    boxed = np.pad(Courtyard(named("hero10")).view(20, 8), ((60, 60), (0, 0), (0, 0)))
    choice = found([boxed])
    assert distance(choice.lens, replace(named("hero10").cropped((640, 480)), bars=choice.lens.bars)) < 4
    assert Corrector((640, 480), lens=choice, people="off")(boxed).max(axis=2).min() > 20


@pytest.mark.parametrize("spec", ["auto", "fisheye:180"])
def test_a_circular_fisheye_shows_no_rim(spec):
    size, radius = (720, 540), 260
    lens = replace(Lens.fisheye(size, 180), focal=(radius / (np.pi / 2),) * 2)
    picture = Courtyard(lens).view(10, 5) * cv2.circle(
        np.zeros((540, 720, 3), np.uint8), (360, 270), radius, (1, 1, 1), -1
    )
    choice = found([picture], spec)
    assert "circular" in choice.reason and distance(choice.lens, lens) < 12
    for frame in ("crop", "rectangle"):
        assert Corrector(size, lens=choice, people="off", frame=frame)(picture).max(axis=2).min() > 20


def test_a_stabilisers_crop_refines_the_catalogues_lens():
    true = named("hero10").zoomed(1.2)
    choice = found(list(forest(true)), tags=CameraTags("GoPro HERO10 Black", "wide", "hseis"))
    assert choice.source == "catalogue" and choice.lens.focal == pytest.approx(true.focal, rel=0.02)


def test_the_lens_command_is_repeatable_and_its_profile_is_the_lens(cli, tmp_path):
    courtyard = Courtyard(named("hero10"))
    source = write_clip(tmp_path / "in.mp4", [courtyard.view(3 * step, 5) for step in range(8)], options={"g": "4"})
    report = json.loads(cli("lens", source, "--json", "-o", tmp_path / "p.json", "--plot", tmp_path / "plot.png").out)
    assert report == find_lens(source).as_json() and 0 < report["uncertainty"] < 4
    assert distance(correct(source, lens=tmp_path / "p.json", people="off").lens.lens, named("hero10")) < 3
    with Image.open(tmp_path / "plot.png") as plot:
        assert plot.size == (1280, 360) and (np.array(plot) == (0, 220, 60)).all(axis=2).sum() > 2000


def test_a_stream_finds_its_lens_from_its_first_frames():
    corrector, frames = Corrector(SIZE, people="off"), list(forest(named("hero10")))
    assert len(list(corrector.stream(frames))) == len(frames)
    assert distance(corrector.lens.lens, named("hero10")) < 2


def test_checkerboard(cli, tmp_path):
    lens = named("hero10")
    rays = lens.scaled((1280, 720)).rays(to_pixels(unit_grid((1280, 720)), (1280, 720))).astype(np.float32)
    for index, (yaw, pitch, tilt) in enumerate(
        [(0, 0, 20), (28, 8, -25), (-28, -8, 25), (30, -10, 15), (-30, 10, -15), (5, 5, -30)]
    ):
        turn, lean = (Rotation.from_euler("xy", angles, degrees=True) for angles in ((pitch, yaw), (tilt / 2, tilt)))
        centre = lean.inv().apply([0, 0, 10])
        local = cv2.transform(rays, (turn * lean).inv().as_matrix())
        x, y = (local[..., axis] * centre[2] / np.maximum(local[..., 2], 0.01) - centre[axis] for axis in (0, 1))
        dark = (np.abs(x) < 4.5) & (np.abs(y) < 3.5) & ((np.floor(x + 0.5) + np.floor(y + 0.5)) % 2 == 0)
        cv2.imwrite(
            str(tmp_path / f"{index}.png"),
            cv2.resize(np.where(dark, 20, 230).astype(np.uint8), SIZE, interpolation=cv2.INTER_AREA),
        )
    boards = sorted(tmp_path.glob("*.png"))
    assert cli("lens", *boards, "--checkerboard", "8x6", "-o", tmp_path / "p.json").status == 0
    assert distance(find_lens(boards[0], tmp_path / "p.json").lens, lens) < 3
    assert cli("lens", boards[0], "--checkerboard", "8x6").refused("4 are needed")


def test_a_rim_counts_as_evidence(shared):
    assert "circular fisheye" in find_lens(shared / "eval" / "photos" / "car_fisheye.png").reason
