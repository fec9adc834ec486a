import numpy as np
import pytest

from streamcorrect.people.presence import weigh_people
from streamcorrect.warp.smoothing import CausalSmoother, LookAheadSmoother

INTERVAL = 1 / 5
SHAPE = np.dstack([np.hanning(9)[:, None] * np.hanning(16), np.zeros((9, 16))])


def smoothed(kind, level, times, noise=0.0):
    """The peak of a flow whose true height is `level(time)`."""
    random, looks = np.random.default_rng(0), np.arange(0, times[-1], INTERVAL).tolist()
    smoother = LookAheadSmoother(INTERVAL) if kind == "file" else CausalSmoother()
    heights = []
    for time in times:
        while looks and looks[0] <= time + getattr(smoother, "look_ahead", 0) + 1e-9:
            look = looks.pop(0)
            smoother.add(look, SHAPE * (level(look) + noise * random.normal()), 1)
        heights.append(smoother.at(time).max() / SHAPE.max())
    return np.array(heights)


TIMES = np.arange(0, 6, 1 / 30)
both = pytest.mark.parametrize("kind", ["file", "live"])


@both
def test_noise_is_held_still(kind):
    assert smoothed(kind, lambda time: 0.1, TIMES, noise=0.002)[30:].std() < 0.0006


@both
def test_a_missed_detection_changes_nothing(kind):
    assert smoothed(kind, lambda time: 0 if 2.9 < time < 3.1 else 0.1, TIMES) == pytest.approx(0.1)


@both
def test_people_fade_in_and_out_to_exactly_nothing(kind):
    heights = smoothed(kind, lambda time: 0.1 * (1 < time < 3), TIMES)
    assert heights[70] == pytest.approx(0.1, abs=0.004) and heights[-1] == 0
    assert np.abs(np.diff(heights)).max() < 0.015


def test_files_have_no_lag():
    assert smoothed("file", lambda time: 0.05 * time, TIMES)[60:130] == pytest.approx(0.05 * TIMES[60:130], abs=0.004)


@both
def test_frame_rates_behave_alike(kind):
    def at_rate(times):
        return np.interp(TIMES[:-5], times, smoothed(kind, lambda time: 0.1 * (time > 2), times))

    variable = np.sort(np.random.default_rng(0).uniform(0, 6, 600))
    for times in (np.arange(0, 6, 1 / 240), np.r_[0, variable]):
        assert at_rate(times) == pytest.approx(at_rate(np.arange(0, 6, 1 / 24)), abs=0.016)  # a frame at 24 fps


@pytest.mark.parametrize(
    ("region", "probability", "weight"),
    [
        pytest.param(np.s_[10:, 45:58], 0.99, 1, id="someone near"),
        pytest.param(np.s_[18:20, 30:32], 0.99, 0, id="a distant figure"),
        pytest.param(np.s_[33:, 10:25], 0.99, 0, id="the wearer's arm"),
        pytest.param(np.s_[10:, 45:58], 0.65, 0, id="a doubtful shape"),
    ],
)
def test_who_counts(region, probability, weight):
    mask = np.zeros((40, 64), np.float32)
    mask[region] = probability
    assert weigh_people(mask)[1] == weight
