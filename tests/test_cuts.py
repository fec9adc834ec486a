"""Cuts are found, and changes of light and of aim are none."""

import cv2
import numpy as np
import pytest

from streamcorrect.analysis.cuts import CutDetector
from streamcorrect.analysis.travel import is_unchanged, sketch
from streamcorrect.media.picture import from_array
from streamcorrect.sample.shaky import ShakyCamera
from tests.scenes import LENS, noisy, selfie
from tests.shaky import PANNING, frames


def cuts_in(pictures):
    detector = CutDetector()
    return [index for index, picture in enumerate(pictures) if detector.is_cut(from_array(picture))]


def lit(picture, gain, top=0):
    picture = picture.copy()
    picture[top:] = np.minimum(picture[top:] * float(gain) + 20 * (gain > 1), 255)
    return picture


LIGHTS = {
    "a flash on part of a frame": lambda picture, index: lit(picture, 2.5, 100) if index == 9 else picture,
    "a white frame": lambda picture, index: lit(picture, 255) | 255 if index == 9 else picture,
    "a strobe": lambda picture, index: lit(picture, 0.15 if index % 4 < 2 else 1.3, 40 * (index % 3)),
    "an exposure step": lambda picture, index: lit(picture, 0.3) if index > 9 else picture,
}


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_change_of_light_is_no_cut(light, is_fixed):
    pictures = [noisy(selfie(20)[0], index) for index in range(20)] if is_fixed else frames(PANNING)[:20]
    assert cuts_in(LIGHTS[light](picture, index) for index, picture in enumerate(pictures)) == []


def test_a_speaker_who_is_suddenly_elsewhere_is_a_cut_and_a_caption_is_none():
    pictures = [noisy(selfie(-25 if index < 8 else 25)[0], index) for index in range(40)]
    for picture in pictures[34:]:
        picture[200:250, 30:450] = 20
        cv2.putText(picture, "A speaker's name", (40, 240), 0, 1.3, (255, 255, 255), 3)
    assert cuts_in(pictures) == [8]


def test_another_angle_and_a_punch_in_are_cuts_and_a_knock_is_none():
    def after(yaw, lens=LENS):
        return next(ShakyCamera(lens, lambda times: np.outer(times * 0 + 1, [0, 0, yaw])).frames(1))

    for picture, cuts in ((after(70), [5]), (after(0, LENS.zoomed(1.4)), [5]), (after(3), [])):
        assert cuts_in([after(0)] * 5 + [picture] * 2) == cuts


@pytest.mark.parametrize("channel", range(3))
def test_a_change_in_any_colour_of_an_array_is_seen(channel):
    before = np.zeros((72, 128, 3), np.uint8)
    after = before.copy()
    after[20:40, 30:60, channel] = 255
    assert not is_unchanged(sketch(from_array(before)), sketch(from_array(after)))
