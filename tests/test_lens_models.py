import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamcorrect import Lens
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens import catalogue
from streamcorrect.lens.projections import AnglePolynomial, Division, Fisheye, Polynomial, RadialTangential, Rectilinear
from streamcorrect.media.orientation import Orientation

PROJECTIONS = [
    Rectilinear(),
    Fisheye(),
    Fisheye((0.0342, 0.0677, -0.0741, 0.0299)),
    Division((-0.29, -0.01)),
    Polynomial((0.3, 0.1)),
    AnglePolynomial((1, 0.02, -0.1)),
    RadialTangential((-0.28, 0.074, 0), (2e-4, -3e-4)),
]
sizes = st.tuples(st.integers(60, 8000), st.floats(0.5, 2.2)).map(lambda pair: (round(pair[0] * pair[1]), pair[0]))


def probes(lens):
    return to_pixels(unit_grid((9, 7)), lens.size)


@given(st.sampled_from(PROJECTIONS), sizes, st.floats(20, 110))
def test_every_model_round_trips_and_has_the_view_asked_for(projection, size, degrees):
    lens = Lens.from_fov(projection, size, degrees)
    assert lens.pixels(3 * lens.rays(probes(lens))) == pytest.approx(probes(lens), abs=1e-3)
    assert lens.field_of_view()[2] == pytest.approx(degrees, abs=0.02)


@pytest.mark.parametrize("entry", catalogue.entries(), ids=lambda entry: f"{entry.name} {entry.lens.size}")
def test_catalogue_lenses_round_trip(entry):
    assert entry.lens.pixels(entry.lens.rays(probes(entry.lens))) == pytest.approx(probes(entry.lens), abs=0.01)
    assert 50 < entry.lens.field_of_view()[2] < 240


def test_opencvs_models_are_opencvs():
    rays, matrix, still = (
        np.random.default_rng(0).uniform((-1, -0.6, 1), (1, 0.6, 2), (1, 50, 3)),
        np.diag([500, 490, 1.0]),
        np.zeros(3),
    )
    fisheye, standard = (Lens((99, 99), (500, 490), (0, 0), PROJECTIONS[index]) for index in (2, 6))
    expected = cv2.fisheye.projectPoints(rays, still, still, matrix, np.array(PROJECTIONS[2].k))[0]
    assert fisheye.pixels(rays) == pytest.approx(expected, abs=1e-3)
    expected = cv2.projectPoints(rays, still, still, matrix, np.array([-0.28, 0.074, 2e-4, -3e-4]))[0]
    assert standard.pixels(rays)[0] == pytest.approx(expected.reshape(-1, 2), abs=1e-3)


def test_the_papers_models_follow_their_equations():
    assert np.tan(Division((-0.3,)).angle(0.8)) == pytest.approx(0.8 / (1 - 0.3 * 0.64), rel=1e-6)
    assert np.tan(Polynomial((0.3, 0.1)).angle(0.8)) == pytest.approx(0.8 * (1 + 0.3 * 0.64 + 0.1 * 0.64**2), rel=1e-6)


@pytest.mark.parametrize("code", range(1, 9))
def test_a_lens_turns_with_its_frames(code):
    turn, lens = Orientation.from_exif(code), Lens((160, 90), (80, 82), (84, 41), Fisheye())
    assert turn.upright(lens.rays(to_pixels(unit_grid((9, 9)), lens.size))[..., 2]) == pytest.approx(
        lens.turned(turn).rays(to_pixels(unit_grid((9, 9)), turn.pair(lens.size)))[..., 2]
    )
    flow = np.random.default_rng(0).normal(size=(3, 4, 2))
    assert np.array_equal(turn.stored_flow(turn.upright_flow(flow)), flow)
