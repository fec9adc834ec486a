"""Fits of made-up observations, and measures of them that do not use the product's own check."""

from functools import cache, partial

import cv2
import numpy as np

from streamcorrect import Settings
from streamcorrect.analysis.records import Observation
from streamcorrect.geometry.mesh import locate, to_pixels, to_units, unit_grid
from streamcorrect.lens.footage import Footage
from streamcorrect.networks.student import Student
from streamcorrect.plan.fit import Fitter
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.restoring import by_teacher
from streamcorrect.plan.summary import Summary
from tests.scenes import LENS, stretch_of

COARSE = partial(by_teacher, fine=False)
student = cache(Student)


def figure(x, y=32, size=(7, 14)):
    """A mask of 96x54 with one upright figure."""
    return cv2.ellipse(np.zeros((54, 96), np.float32), (x, y), size, 0, 0, 360, 1, -1)


def summary_of(people=None, lines=None, text=None):
    return Summary().plus(Observation(0, 0, people, lines, burnt_in=text)).trusting()


def fitted(summary, restore=COARSE, lens=LENS, **options):
    """The fit, its mesh, and the mesh of the lens alone."""
    settings = Settings(**options)
    layout = Layout.of(lens, Footage(lens.size), settings)
    fit = Fitter(layout, settings, restore)(summary, lens)
    return fit, fit.view.mesh(lens, layout.nodes), layout.plain_view(lens).mesh(lens, layout.nodes)


def stretch_on(mesh, mask):
    return stretch_of(mesh, cv2.resize(mask, LENS.size) > 0.5)


def in_frame(plane_points, lens=LENS):
    """Points of the plane z = 1, in the frame's units."""
    points = np.asarray(plane_points, float)
    return to_units(lens.pixels(np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)), lens.size)


def shown_at(mesh, units, lens=LENS):
    """Where points of the frame are in the output, as complex pixels; NaN if they are out of view."""
    return to_pixels(locate(mesh, to_pixels(np.asarray(units, float), lens.size)), lens.size) @ np.array([1, 1j])


def bend_of(mesh, plane_line):
    """In pixels of a 1080p frame."""
    points = shown_at(mesh, in_frame(np.linspace(*plane_line, 25)))
    offsets = points - points[0]
    return 4 * np.abs((offsets * abs(offsets[-1]) / offsets[-1]).imag).max()


def middle_of(mesh, plain, lens=LENS):
    """The middle third's lean in degrees, its scale, and how far its centre has moved in pixels."""
    third = tuple(slice(side // 3, -(side // 3)) for side in mesh.shape[:2])
    nodes = to_pixels(unit_grid(mesh.shape[1::-1]), lens.size)[third].reshape(-1, 2)
    ours, theirs = (np.linalg.lstsq(nodes - nodes.mean(axis=0), x[third].reshape(-1, 2))[0].T for x in (mesh, plain))
    (a, b), (c, d) = np.linalg.solve(ours, theirs)
    shift = np.linalg.norm((mesh - plain)[third].mean(axis=(0, 1)))
    return np.degrees(np.abs(np.arctan2([c, b], [a, d])).max()), np.sqrt(a * d - b * c), shift
