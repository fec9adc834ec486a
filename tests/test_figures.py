"""Who counts as a person, and for how much."""

import cv2
import numpy as np
import pytest

from streamcorrect.plan.figures import weighted_figures
from tests.fits import figure, fitted, summary_of


def drawn(*strokes):
    """Each stroke is its two ends and its thickness, in a mask of 128x128."""
    mask = np.zeros((128, 128), np.uint8)
    for start, end, thickness in strokes:
        cv2.line(mask, start, end, 1, thickness)
    return mask > 0


def person(x, top, bottom):
    return (((x, top + 6), (x, top + 14), 11), ((x, top + 32), (x, bottom), 26))


LIMBS = {
    "a hand from the top": [((60, -9), (66, 50), 24)],
    "an arm from a top corner to the bottom": [((0, 0), (30, 113), 28)],
    "an arm from the side": [((-9, 60), (45, 62), 16)],
    "an arm that rises from the side": [((-9, 100), (45, 55), 14)],
    "the wearer's outstretched arm": [((125, 135), (75, 62), 16)],
    "the wearer's two arms": [((20, 135), (62, 70), 14), ((108, 135), (66, 70), 14)],
    "the wearer's knee": [((60, 140), (60, 112), 30)],
}
PEOPLE = {
    "standing": person(64, 20, 100),
    "head and shoulders": person(100, 70, 140),
    "a head that grazes the top": person(64, -2, 90),
    "too near to fit": [((90, -9), (90, 140), 50)],
    "half hidden by the side": person(126, 30, 100),
    "waving out of the frame": [*person(26, 20, 90), ((26, 50), (-4, 22), 7)],
    "close, behind a table": [((64, 0), (64, 60), 64)],
    "a selfie in a corner": [((9, 103), (9, 108), 13), ((4, 127), (18, 127), 22)],
    "lying down": [((30, 80), (90, 70), 16)],
}


@pytest.mark.parametrize("name", LIMBS)
def test_a_limb_alone_is_no_person_and_changes_nothing(name):
    fit, mesh, plain = fitted(summary_of(cv2.resize(drawn(*LIMBS[name]).astype(np.float32), (256, 144))))
    assert np.array_equal(mesh, plain) and not fit.done


@pytest.mark.parametrize("name", PEOPLE)
def test_a_person_counts_and_has_a_head_on_top(name):
    mask = drawn(*PEOPLE[name])
    bodies, heads = weighted_figures(mask, 16 / 9)
    rows, head_rows = (np.flatnonzero(part.any(axis=1)) for part in (mask, heads))
    assert np.array_equal(bodies > 0, mask) and head_rows[0] == rows[0] and 0.2 < len(head_rows) / len(rows) < 0.4


def test_people_weigh_less_as_they_leave_the_frame():
    weights = [weighted_figures(figure(x, 30, (8, 20)) > 0, 16 / 9)[0].max() for x in (70, 90, 95, 100)]
    assert weights[0] == 1 and weights == sorted(set(weights), reverse=True) and weights[-1] < 0.3


def test_hands_beside_a_person_are_left_out():
    someone = drawn(*PEOPLE["standing"])
    assert np.array_equal(weighted_figures(someone | drawn(((110, -9), (112, 40), 20)), 16 / 9)[0] > 0, someone)
