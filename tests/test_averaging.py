"""Shrinking by whole boxes gives what OpenCV's slower area average gives."""

import cv2
import numpy as np
import pytest

from streamcorrect.media.averaging import averaged

WHOLE_STEPS = [((1920, 1080), (640, 360)), ((1280, 720), (640, 360)), ((1920, 1080), (8, 10)), ((90, 40), (30, 40))]
UNEVEN_STEPS = [((5312, 2988), (664, 373)), ((2704, 2028), (540, 405)), ((641, 359), (50, 30)), ((30, 20), (64, 36))]


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
@pytest.mark.parametrize(("size", "wanted"), WHOLE_STEPS)
def test_whole_steps_give_the_mean_even_of_interleaved_samples_near_the_peak(size, wanted, kind):
    peak = np.iinfo(kind).max
    samples = np.random.default_rng(0).integers(peak - 100, peak, (size[1], size[0], 2), kind, endpoint=True)[..., 1]
    means = samples.reshape(wanted[1], size[1] // wanted[1], wanted[0], -1).mean(axis=(1, 3))
    small = averaged(samples, wanted)
    assert small.dtype == kind and np.abs(small - means).max() < 0.7


@pytest.mark.parametrize(("size", "wanted"), UNEVEN_STEPS)
def test_uneven_steps_move_nothing(size, wanted):
    across, down = (np.arange(side) * count / side for side, count in zip(size, wanted, strict=True))
    waves = (32000 + 15000 * (np.sin(across / 2) + np.sin(down / 2)[:, None])).astype(np.uint16)
    a_pixels_move = 15000 / 2
    expected = cv2.resize(waves, wanted, interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(averaged(waves, wanted), expected).max() < 0.05 * a_pixels_move
