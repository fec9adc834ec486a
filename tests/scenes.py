"""The sample's courtyard, small, with its truth."""

from functools import cache

import numpy as np

from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.research.evaluation.measures import stretch
from streamcorrect.sample.courtyard import Courtyard

LENS = choose_lens("hero10", Footage((480, 270))).lens
COURTYARD = Courtyard(LENS)
TO_HD = 4


@cache
def selfie(bearing, yaw=0):
    """A picture, and its person's mask."""
    return COURTYARD.with_person(COURTYARD.view(yaw, 5), bearing)


def stretch_of(mesh, mask):
    return stretch(mesh, LENS, mask)


def slide(meshes, fps=30):
    """The fastest that any node moves, in pixels of 1080p a second."""
    return np.linalg.norm(np.diff(meshes, axis=0), axis=-1).max() * TO_HD * fps


def noisy(picture, seed):
    return (
        (picture + np.random.default_rng(seed).normal(0, 3, picture.shape[:2])[..., None]).clip(0, 255).astype(np.uint8)
    )
