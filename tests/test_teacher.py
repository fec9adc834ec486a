"""The quasi-conformal solver, against maps whose μ is known in closed form."""

import cv2
import numpy as np
import pytest

from streamcorrect.analysis.lines import NO_LINES, find_lines, merge
from streamcorrect.analysis.regions import tidy
from streamcorrect.geometry import beltrami, terms
from streamcorrect.geometry.mesh import corner_areas, invert, locate, sample, unfolded, unit_grid
from streamcorrect.geometry.triangles import triangle_grid
from streamcorrect.plan import lowrank
from streamcorrect.plan.quasiconformal import QuasiConformal
from streamcorrect.plan.restoring import Scene, by_teacher
from streamcorrect.views.view import View

GRID = triangle_grid((41, 31), 4 / 3)
Z, CENTRES = GRID.identity.reshape(2, -1).T @ [1, 1j], GRID.centres @ [1, 1j]
VIEW = View((1.4, 0.8))


def as_map(w):
    return np.concatenate([w.real, w.imag])


def test_mu_of_an_affine_map_and_of_a_conformal_one():
    assert beltrami.coefficient(GRID, as_map(2 * Z + (0.4 + 0.2j) * Z.conj())) == pytest.approx(0.2 + 0.1j)
    assert np.abs(beltrami.coefficient(GRID, as_map(np.exp(Z)))).max() < 0.02


def test_mu_of_a_radial_stretch():
    away = np.abs(CENTRES) > 0.5
    expected = 0.5 / 2.5 * CENTRES / CENTRES.conj()  # of z|z|^a, a/(a + 2) · z/z̄
    assert beltrami.coefficient(GRID, as_map(Z * np.abs(Z) ** 0.5))[away] == pytest.approx(expected[away], abs=0.02)


def test_the_linear_beltrami_solve_recovers_a_map_from_its_mu():
    x, y = GRID.units.T
    true = GRID.identity + np.concatenate([0.1 * np.sin(np.pi * x) * (1 + y / 2), 0.06 * (1 - y * y) * np.cos(2 * x)])
    no_lines = terms.StraightLines(GRID, NO_LINES).distances(GRID.identity)
    assert terms.minimise(GRID, beltrami.energy(GRID, beltrami.coefficient(GRID, true)), 0, no_lines) == pytest.approx(
        true, abs=1e-8
    )


def test_smoothing_damps_a_wave_as_the_screened_poisson_equation_says():
    cells = np.tile((np.arange(40) + 0.5) / 40, 60)
    smooth = beltrami.smooth_magnitude(GRID, (0.3 + 0.2 * np.cos(3 * np.pi * cells)) * 1j, 0.16)
    damping = 1 + (0.16 * 3 * np.pi / (2 * GRID.half[0])) ** 2
    assert smooth == pytest.approx((0.3 + 0.2 / damping * np.cos(3 * np.pi * cells)) * 1j, abs=1e-3)


def test_the_stereographic_projection_has_true_shape_and_perspective_does_not():
    rays = View((1.2, 0.9)).rays(GRID.units)

    def cost(mapping):
        gradients = (GRID.gradient @ mapping).reshape(-1, 4)
        return np.einsum("ti,tij,tj", gradients, terms.true_shape(GRID, rays), gradients)

    assert cost(as_map(2 * (rays[:, :2] @ [1, 1j]) / (1 + rays[:, 2]))) < 0.02 * cost(GRID.identity)


def person():
    return cv2.ellipse(np.zeros((90, 160), np.float32), (135, 55), (16, 30), 0, 0, 360, 1, -1)


def roundness(flow):
    """The axis ratio of a small circle on the person."""
    at = np.array([0.7, 0.22]) + 0.02 * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    moved, rays = (at + sample(flow, at)) * VIEW.reach, VIEW.rays(at)
    axes = np.linalg.svd((rays[::2] - rays[1::2]).T @ np.linalg.inv((moved[::2] - moved[1::2]).T), compute_uv=False)
    return axes[0] / axes[1]


def test_the_teacher_rounds_a_person_and_keeps_lines_straight():
    lines = np.array([[(-0.9, -0.6), (0.95, -0.5)], [(0.35, -0.9), (0.42, 0.9)]])
    points = np.linspace(lines[:, 0], lines[:, 1], 30)

    def bend(flow):
        moved = (points + sample(flow, points)) @ [960, 540j]
        return np.abs(((moved - moved[0]) / (moved[-1] - moved[0])).imag * np.abs(moved[-1] - moved[0])).max()

    flow = by_teacher(Scene(VIEW, person(), lines, np.ones(2))).flow
    assert roundness(0 * flow) > 1.35 and roundness(flow) < 1.06 and bend(flow) < 0.5
    assert bend(QuasiConformal(VIEW, (28, 16)).solve(person(), lines, shares=0)) > 2


def test_a_line_that_runs_out_of_the_view_bends_nothing():
    lines = np.array([[(-1.04, -0.5), (0.3, 1.05)]])
    assert np.abs(QuasiConformal(VIEW, (28, 16)).solve(1e-9 * person(), lines)).max() < 1e-6


def test_nobody_means_exactly_no_flow():
    assert not by_teacher(Scene(VIEW, 0 * person(), NO_LINES, np.ones(0))).flow.any()


def test_morphology_drops_specks_and_fills_pinholes():
    mask = person() > 0
    mask[55, 135], mask[5, 5] = False, True
    assert (tidy(mask)[55, 135], tidy(mask)[5, 5]) == (1, 0)


def test_collinear_pieces_merge_and_others_do_not():
    pieces = np.array([[(0, 0), (50, 0)], [(90, 0.2), (55, 0.1)], [(200, 0), (230, 0)], [(0, 9), (20, 9)]], float)
    assert merge(pieces, gap=10, offset=1) == pytest.approx(np.array([[(0, 0), (90, 0)], pieces[2], pieces[3]]))


def test_lines_are_found_off_people_by_any_detector():
    picture, people = np.zeros((180, 320, 3), np.uint8), np.zeros((18, 32))
    picture[40:], people[9:, 20:28] = 200, 1
    assert find_lines(picture, people)[..., 1] == pytest.approx(np.full((1, 2), 39.5 / 89.5 - 1), abs=0.01)
    assert find_lines(picture, detector=lambda grey: np.array([[(0, 0), (319.0, 179)]])).ravel() == pytest.approx(
        [-1, -1, 1, 1]
    )


def test_low_rank_reconstruction_replaces_unsure_flow():
    x, y = np.moveaxis(unit_grid((33, 21)), -1, 0)
    true, confidence = np.dstack([0.1 * (1 - x * x) * (1 + y), 0.03 * x * (1 - y * y)]), np.full((21, 33, 2), 0.8)
    broken = true.copy()
    broken[8:12, 10:15], confidence[8:12, 10:15] = -0.2, 0.05
    assert lowrank.reconstruct(broken, confidence) == pytest.approx(true, abs=0.01)


def test_inversion_and_unfolding():
    grid = unit_grid((65, 37))
    flow = 0.08 * np.sin(np.pi * grid)
    assert invert(flow) + sample(flow, grid + invert(flow)) == pytest.approx(0 * flow, abs=1e-4)
    found = locate(300 * (grid + flow), np.array([300 * (grid + flow)[5, 9], (310, 0)]))
    assert found[0] == pytest.approx(grid[5, 9], abs=1e-4) and np.isnan(found[1]).all()
    wild = np.random.default_rng(0).normal(size=grid.shape)
    wild[3, 3] = np.nan
    assert corner_areas(grid + unfolded(wild)).min() > 0


def test_detr_and_sam_find_the_samples_person(tmp_path):
    pytest.importorskip("transformers")
    from streamcorrect import Corrector, StreamcorrectError
    from tests.scenes import LENS, selfie, stretch_of

    picture, mask = selfie(40)
    corrector = Corrector(LENS.size, lens=LENS, people="teacher", device="cpu")
    try:
        corrector.still(picture)
    except StreamcorrectError as error:
        if "huggingface.co" not in str(error):
            raise
        pytest.skip("the teacher's models cannot be fetched")
    assert stretch_of(corrector.mesh, mask) < 1.1
