"""Burnt-in text is found, pooled, and kept in view."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from streamcorrect import Corrector, Lens
from streamcorrect.analysis.burnt_in import find_burnt_in
from streamcorrect.analysis.records import Observation
from streamcorrect.geometry.mesh import locate, nodes_of, to_pixels, unit_grid
from streamcorrect.lens.footage import Footage
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import from_array
from streamcorrect.plan.causal_shot import CausalShot
from streamcorrect.plan.restoring import Restoring
from streamcorrect.plan.summary import Summary
from streamcorrect.plan.text_tally import TextTally
from tests.fits import COARSE, bend_of, figure, fitted, in_frame, middle_of, shown_at, stretch_on, summary_of
from tests.scenes import COURTYARD, LENS

DATE, KEPT = "2024/05/17 14:03:59", "kept burnt-in text in view"
BOTTOM_LEFT, TOP_RIGHT = np.array([[(-0.95, 0.89), (-0.5, 0.95)], [(0.45, -0.97), (0.97, -0.9)]])
STRIP = np.array([(-0.97, 0.91), (0.97, 0.97)])
NO_TEXT = np.zeros((0, 2, 2))


def scene(size=(1280, 720), yaw=0):
    return cv2.resize(COURTYARD.view(yaw, 5), size, interpolation=cv2.INTER_CUBIC)


def stamped(pixels, corner=(0.02, 0.93), text=DATE, fill="white", outline="black"):
    """The picture with text on it, and the text's box in units."""
    image = Image.fromarray(pixels)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(round(0.04 * image.height))
    place = tuple(np.multiply(corner, image.size))
    draw.text(place, text, fill, font, stroke_width=bool(outline), stroke_fill=outline)
    return np.array(image), 2 * np.reshape(draw.textbbox(place, text, font), (2, 2)) / image.size - 1


def found_in(pixels, **footage):
    return find_burnt_in(from_array(pixels), Footage(pixels.shape[1::-1], **footage))


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((640, 360), {}),
        ((1920, 1080), {"corner": (0.6, 0.02), "text": "63 MPH  N37.7749 W122.4194"}),
        ((1280, 720), {"corner": (0.1, 0.02), "fill": "black", "outline": None}),
        ((1280, 720), {"text": "Front door camera", "fill": "yellow"}),
    ],
)
def test_text_is_found_from_end_to_end(size, options):
    pixels, box = stamped(scene(size), **options)
    assert found_in(pixels) == pytest.approx(box[None], abs=0.035)


def test_text_is_found_upright_in_a_turned_file():
    pixels, box = stamped(scene((720, 1280)))
    turn = Orientation(transpose=True, mirror_x=True)
    assert found_in(np.ascontiguousarray(turn.stored(pixels)), orientation=turn) == pytest.approx(box[None], abs=0.02)


def clutter():
    railings, windows, sign, page = (np.full((720, 1280, 3), 60, np.uint8) for _ in range(4))
    for x in np.cumsum(np.random.default_rng(0).integers(9, 22, 30)):
        railings[660:685, x : x + 3] = 230
    for x in range(20, 500, 24):
        cv2.rectangle(windows, (x, 660), (x + 15, 685), (230, 230, 230), 2)
    sign = cv2.warpAffine(stamped(sign, (0.02, 0.9))[0], cv2.getRotationMatrix2D((150, 660), -10, 1), (1280, 720))
    for y in np.arange(0.8, 0.99, 0.033):
        page = stamped(page, (0.02, y), "8350 2964 7183 5092", outline=None)[0]
    noise = np.random.default_rng(0).integers(0, 256, (180, 320, 3), np.uint8)
    return {
        "railings": railings,
        "a row of windows": windows,
        "a sign that the lens slants": sign,
        "a texture": page,
        "noise": cv2.resize(noise, (1280, 720)),
        "the courtyard": scene(yaw=70),
        "a tiny frame": noise[:2, :2].copy(),
    }


@pytest.mark.parametrize("name", clutter())
def test_clutter_is_no_text(name):
    assert found_in(clutter()[name]).shape == (0, 2, 2)


def tally_of(sightings):
    tally = TextTally()
    for boxes in sightings:
        tally = tally.plus(np.reshape(boxes, (-1, 2, 2)))
    return tally


def test_only_text_that_recurs_in_one_place_counts():
    passing = [[TOP_RIGHT + np.array([0, 0.04 * step])] for step in range(6)]
    assert not len(tally_of(passing).recurring) and not len(tally_of([[TOP_RIGHT], []]).recurring)
    assert not len(tally_of([[TOP_RIGHT]] * 3 + [[]] * 30).recurring)
    assert tally_of([[BOTTOM_LEFT], [], *passing[:1], [BOTTOM_LEFT]]).recurring == pytest.approx(BOTTOM_LEFT[None])


def test_pieces_of_a_line_are_joined_and_the_tally_is_bounded():
    left, right = BOTTOM_LEFT - np.array([(0, 0), (0.2, 0)]), BOTTOM_LEFT + np.array([(0.2, 0), (0, 0)])
    assert tally_of([[left], [right]]).recurring == pytest.approx(BOTTOM_LEFT[None])
    stray = (TOP_RIGHT * (1, 0.01) + np.array([0, y]) for y in np.linspace(-1, 0.8, 200))
    tally = tally_of([BOTTOM_LEFT, box] for box in stray)
    assert len(tally._places) <= 16 and tally.recurring == pytest.approx(BOTTOM_LEFT[None])


def test_merged_summaries_keep_their_text():
    assert len(summary_of(text=STRIP[None]).merged(summary_of(text=TOP_RIGHT[None])).text.recurring) == 2


@pytest.mark.parametrize("boxes", [[BOTTOM_LEFT], [BOTTOM_LEFT, TOP_RIGHT], [STRIP]], ids=["one", "two", "a strip"])
def test_text_stays_whole_level_and_legible_with_nobody_in_view(boxes):
    wall = [(-0.6, -0.5), (-0.65, 0.45)]
    fit, mesh, plain = fitted(summary_of(lines=in_frame([wall]), text=np.array(boxes)))
    assert fit.done == (KEPT,) and not fit.held_back and middle_of(mesh, plain)[0] < 1 and bend_of(mesh, wall) < 2
    for (left, top), (right, bottom) in boxes:
        upper, lower = (np.linspace((left, y), (right, y), 9) for y in (top, bottom))
        along, down = np.diff(shown_at(mesh, lower)), shown_at(mesh, lower) - shown_at(mesh, upper)
        assert np.isnan(shown_at(plain, lower)).any() and np.abs(np.angle(along, deg=True)).max() < 5
        assert along.real / ((right - left) / 8 * 240) == pytest.approx(1, abs=0.2)
        assert down.imag / ((bottom - top) * 135) == pytest.approx(1, abs=0.2)


def test_text_and_people_are_both_provided_for():
    fit, mesh, _ = fitted(summary_of(figure(78), text=BOTTOM_LEFT[None]))
    assert KEPT in fit.done and np.isfinite(shown_at(mesh, BOTTOM_LEFT)).all() and stretch_on(mesh, figure(78)) < 1.08


def test_the_edges_of_text_are_not_held_as_lines_of_the_scene():
    baseline = np.array([[(-0.95, 0.95), (-0.5, 0.95)]])
    with_line, without = (fitted(summary_of(lines=lines, text=BOTTOM_LEFT[None]))[1] for lines in (baseline, None))
    assert with_line == pytest.approx(without, abs=0.01)


@pytest.mark.parametrize(
    ("box", "lens"),
    [([(-0.15, 0.75), (0.15, 0.8)], LENS), ([(-1, 0.94), (-0.5, 1)], Lens.rectilinear((480, 270), 100))],
    ids=["a caption in the middle", "a straight lens"],
)
def test_text_that_the_crop_shows_well_changes_nothing(box, lens):
    fit, mesh, plain = fitted(summary_of(text=np.array([box], float)), lens=lens)
    assert np.array_equal(mesh, plain) and not fit.done and not fit.held_back


def test_text_beyond_any_view_is_reported():
    fit, mesh, plain = fitted(summary_of(text=BOTTOM_LEFT[None]), lens=Lens.fisheye((480, 270), 200))
    assert np.array_equal(mesh, plain) and fit.held_back[0].startswith("burnt-in text is cut off")


def test_live_fits_again_when_text_appears_and_not_while_it_stays():
    fits = []
    shot = CausalShot(lambda summary, lens: fits.append(len(summary.text.recurring)), Summary())
    seen = Observation(0, 0, burnt_in=NO_TEXT)
    for time, boxes in enumerate([NO_TEXT] * 2 + [BOTTOM_LEFT[None]] * 8):
        shot.add(replace(seen, time=time, burnt_in=boxes), LENS, time)
    assert fits == [0, 1]


def test_peoples_correction_is_weakened_before_it_makes_text_illegible():
    def crushing(scene):
        x, y = np.moveaxis(unit_grid(nodes_of(flow := COARSE(scene).flow)), -1, 0)
        return Restoring(flow + np.dstack([0 * x, -0.1 * (x < -0.75) * (y > 0.7)]), np.ones((1, 1)))

    fit, _, _ = fitted(summary_of(figure(78), text=BOTTOM_LEFT[None]), crushing)
    assert KEPT in fit.done and "the burnt-in text" in fit.held_back[0]


def test_text_in_one_corner_leaves_the_other_corners_in_place():
    _, mesh, plain = fitted(summary_of(text=BOTTOM_LEFT[None]))
    moved = np.linalg.norm(mesh - plain, axis=-1)[[0, 0, -1, -1], [0, -1, -1, 0]]
    assert moved[:3].max() < 1 and moved[3] > 30


def test_a_live_stream_keeps_its_date_from_the_first_frame():
    pixels, box = stamped(scene((960, 540)))
    corrector = Corrector((960, 540), lens="hero10", device="cpu")
    corrector(pixels)
    assert np.isfinite(locate(corrector.mesh, to_pixels(box, (960, 540)))).all()
