"""Finding the lens from pictures."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from streamcorrect import Corrector, Lens, correct, find_lens
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.estimation.cues import Lines
from streamcorrect.lens.estimation.distortion import Canvas
from streamcorrect.lens.estimation.edges import Arcs, find_arcs, inside_bars
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.projections import FlatPort, Rectilinear
from streamcorrect.lens.tags import CameraTags
from streamcorrect.media.picture import from_array
from streamcorrect.sample.courtyard import Courtyard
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


def test_a_curved_thing_that_a_shaky_camera_is_held_on_counts_once():
    hull, random = np.full((360, 640), 90, np.uint8), np.random.default_rng(0)
    for centre, radius in (((320, -850), 1150), ((320, 1200), 1130)):
        cv2.circle(hull, centre, radius, 230, 12, cv2.LINE_AA)
    shaken = [np.roll(hull, random.integers(-12, 12, 2), (0, 1)) for _ in range(14)]
    lines = [Lines(Arcs.of(frames, inside_bars(SIZE, (12, 12))), Canvas.whole(SIZE)) for frames in ([hull], shaken)]
    assert lines[1].weights.sum() < 2 * lines[0].weights.sum()


def test_a_plate_is_no_fisheye():
    plate = np.full((360, 640), 90, np.uint8)
    for radius in range(290, 370, 12):
        cv2.circle(plate, (320, 180), radius, 230, 4, cv2.LINE_AA)
    assert found([plate]).source == "none"


def test_with_too_little_evidence_the_job_finishes_and_says_what_to_pass(cli, clip):
    ran = cli("correct", clip, "--save-warp", warp := clip.with_name("warp.npy"))
    assert ran.status == 0 and all(words in ran.err for words in ("left alone", "--lens"))
    assert np.load(warp)[0] == pytest.approx(to_pixels(unit_grid((129, 73)), (160, 90)), abs=1e-3)


@pytest.mark.parametrize(("name", "word"), [("hero10 superview", "SuperView"), ("hero11 hyperview", "HyperView")])
def test_gopros_stretches_are_recognised(name, word):
    courtyard = Courtyard(named(name))
    choice = found([courtyard.view(3 * step, 5 + step) for step in range(10)])
    assert word in choice.reason and distance(choice.lens, named(name)) < 6


def test_a_picture_stretched_evenly_to_16_by_9_gets_its_shape_back():
    courtyard = Courtyard(true := named("hero10", (640, 480)).scaled(SIZE))
    lens = found([courtyard.view(8 * step, 5 + step) for step in range(3)]).lens
    assert lens.focal[0] / lens.focal[1] == pytest.approx(4 / 3) and distance(lens, true) < 4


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


def in_a_circle(picture):
    return picture * cv2.circle(np.zeros_like(picture), (320, 180), 175, (1, 1, 1), -1)


@pytest.mark.parametrize("tags", [CameraTags(), CameraTags("Canon EOS R", diagonal_fov=70)])
def test_a_circular_fisheye_is_corrected_whatever_its_exif(tags):
    choice = found([in_a_circle(Courtyard(named("fisheye:180").zoomed(0.48)).view(10, 5))], tags=tags)
    assert "circular fisheye" in choice.reason
    assert choice.lens.field_of_view()[1] == pytest.approx(175, abs=10)


def test_a_circle_alone_is_no_fisheye():
    choice = found([in_a_circle(next(forest(named("rectilinear:60"))))])
    assert choice.lens.projection == Rectilinear() and not choice.restores_people


def test_a_straight_picture_cut_to_a_circle_stays_straight():
    assert found([in_a_circle(Courtyard(named("rectilinear:100")).view(20, 8))]).lens.projection == Rectilinear()


def test_uneven_bars_and_a_caption_are_no_evidence_of_straightness():
    def overlaid(picture):
        picture = cv2.rectangle(picture.copy(), (40, 290), (600, 340), (255, 255, 255), -1)
        cv2.putText(picture, "CAM 01  2027-01-01 ___________", (50, 325), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
        picture[:, :6] = picture[:, -15:] = 3
        return picture

    assert found([overlaid(next(forest(named("hero10"))))]).source == "none"
    lens = found([overlaid(Courtyard(named("hero10")).view(20, 8))]).lens
    assert lens.bars == (16, 0) and distance(lens, named("hero10")) < 6


def test_dashes_along_one_curve_are_one_arc():
    y, x = np.indices(SIZE[::-1])
    across, along = np.hypot(x - 320, y - 1000) - 920, x % 40
    picture = (60 + 120 * np.exp(-(across**2) / 8) * (along < 26)).astype(np.uint8)
    arcs = find_arcs(picture, inside_bars(SIZE))
    assert len(arcs) == 2 and np.ptp(arcs[..., 0], axis=1).min() > 550  # its upper and lower sides
    assert np.ptp(np.hypot(arcs[..., 0] - 320, arcs[..., 1] - 1000), axis=1).max() < 0.3


def test_a_fixed_cameras_noise_is_averaged_away():
    scene, random = Courtyard(named("hero10")).view(20, 8)[..., 1] / 18 + 30, np.random.default_rng(0)
    frames = [(scene + random.normal(0, 6, scene.shape)).clip(0, 255).astype(np.uint8) for _ in range(14)]
    assert found(frames[:1]).source == "none"
    assert distance(found(frames).lens, named("hero10")) < 10


@pytest.mark.parametrize("degrees", [65, 100, 118])
def test_vanishing_points_give_a_straight_photos_field_of_view(degrees):
    choice = found([Courtyard(named(f"rectilinear:{degrees}")).view(35, 12)])
    assert choice.lens.projection == Rectilinear()
    assert choice.lens.field_of_view()[2] == pytest.approx(degrees, abs=4)


def test_the_true_error_is_within_twice_the_stated_one_nine_times_in_ten():
    random, honest = np.random.default_rng(0), []
    for name in ["hero10", "hero4", "osmo action 3", "go 2", "runcam 6", "fisheye:100", "fisheye:60"] * 3:
        picture = Courtyard(lens := named(name, (400, 225))).view(random.uniform(0, 360), random.uniform(-15, 15))
        choice = found([(picture[..., 1] + random.normal(0, 4, (225, 400))).clip(0, 255).astype(np.uint8)])
        honest += [distance(choice.lens, lens) < 2 * choice.uncertainty] if choice.uncertainty else []
    assert len(honest) >= 15 and np.mean(honest) >= 0.9


HERO10 = CameraTags("GoPro HERO10 Black", "wide", "no-eis")


@pytest.mark.parametrize("tags", [HERO10, replace(HERO10, lens=named("hero10"))])
def test_tags_that_the_pictures_bear_out_stand_as_they_are(tags):
    assert found([Courtyard(named("hero10")).view(20, 8)], tags=tags).lens == named("hero10")


def test_a_flat_port_under_water_is_seen_through_the_tags():
    true = replace(named("hero10"), projection=FlatPort(named("hero10").projection))
    choice = found(list(forest(true)), tags=HERO10)
    assert "under water" in choice.reason and distance(choice.lens, true) < 2
    assert choice.lens.field_of_view()[0] == pytest.approx(79, abs=2)


@pytest.mark.parametrize(
    ("true", "tags"),
    [
        ("rectilinear:100", HERO10),
        ("hero12 max superview", replace(HERO10, mode="narrow", lens=named("hero10 narrow"))),
        ("hero10", replace(HERO10, mode="linear")),
    ],
)
def test_the_pictures_overrule_tags_that_are_plainly_wrong(true, tags):
    courtyard = Courtyard(named(true))
    choice = found([courtyard.view(10 * step, 8) for step in range(3)], tags=tags)
    assert "rules out" in choice.reason and distance(choice.lens, named(true)) < 8


def test_naming_the_camera_is_as_good_as_its_tags():
    frames = list(forest(true := named("hero10").zoomed(1.15)))
    assert distance(found(frames, "hero10").lens, true) < 2
    own = replace(HERO10, lens=true)
    assert found(frames[:1], "hero 10", tags=own) == found(frames[:1], tags=own)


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
