"""Plans from made-up analyses, with no pixels."""

import numpy as np
import pytest

from streamcorrect import Analysis, Lens, LensChoice
from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.records import Observation
from streamcorrect.lens.footage import Footage, ShotLens
from streamcorrect.pipeline.analysis import FramePass, KeyframePass
from streamcorrect.pipeline.method import Method
from streamcorrect.plan.offline_shot import OfflineShot
from tests import shaky
from tests.scenes import LENS
from tests.test_planner import NOBODY, figure, looks

GIVEN = LensChoice(LENS, "given", "")


def analysis_of(people=(), lines=(), lens=GIVEN, seconds=4):
    sparse = KeyframePass((), *(tuple(map(PackedObservation.of, each)) for each in (people, lines)))
    dense = FramePass((), CameraMotion.at_rest(np.arange(seconds, dtype=float)), True, (), (), ())
    return Analysis((), Method({}), Footage(lens.lens.size), (0, seconds), lens, sparse, dense)


def test_a_jerk_between_rests_earns_no_drift_budget():
    shot = OfflineShot()
    for time in range(600):
        shot.add(Observation(time, 400 * (time % 2), figure(12 if time < 300 else 84)))
    assert shot.close()[1] is None


@pytest.mark.parametrize(("others", "is_believed"), [(1, True), (4, False)])
def test_a_doubtful_sighting_counts_only_in_a_shot_too_short_to_bear_it_out(others, is_believed):
    (shot,) = analysis_of(looks([NOBODY] * others + [0.92 * figure(82)])).plan().shots
    assert ("restored people's shape" in shot.done) == is_believed


def test_motion_that_the_stabiliser_takes_out_hides_no_change_of_warp():
    analysis = analysis_of(looks([figure(12)] * 120 + [figure(84)] * 120, speed=400), seconds=240)
    for stabilise, is_fixed in (("off", False), ("locked", True)):
        plan = analysis.plan(stabilise=stabilise)
        assert np.array_equal(plan.mesh(0), plan.mesh(239)) == is_fixed


def test_a_rectangle_takes_no_line_from_someones_clothes():
    wall, stripe = [[-0.9, -0.8], [0.2, -0.8]], [[0.72, -0.1], [0.72, 0.55]]
    plain, striped, bare = (
        analysis_of(looks([people]), [Observation(0, 0, None, np.array(lines))]).plan(frame="rectangle").mesh(0)
        for people, lines in ((figure(82), [wall]), (figure(82), [wall, stripe]), (figure(12), [wall, stripe]))
    )
    assert np.array_equal(plain, striped) and not np.array_equal(plain, bare)


def test_the_way_between_two_keys_never_leaves_the_frame():
    keys = [{"time": 0, "aim": "0,0,-40"}, {"time": 2, "aim": "0,0,-140"}, {"time": 3, "aim": "35,0"}]
    plan = analysis_of().plan(key=keys)
    pixels = np.array([LENS.pixels(plan.views.geometry(time).rays) for time in np.arange(0, 3, 0.1)])
    assert pixels.min() > -0.3 and (pixels < np.add(LENS.size, -0.7)).all()


def test_a_shot_whose_lens_is_too_narrow_for_the_aim_is_shown_as_it_is():
    phone = LensChoice(Lens.rectilinear(LENS.size, 60), "pictures", "straight", restores_people=False)
    edit = LensChoice(LENS, "pictures", "", changes=((2, phone.lens),), shots=(ShotLens(0, GIVEN), ShotLens(2, phone)))
    plan = analysis_of(lens=edit).plan(aim="30,0")
    assert plan.mesh(3) == pytest.approx(plan.identity, abs=0.01) and "aim" in plan.shots[1].held_back[0]
    assert not plan.shots[0].held_back and shaky.kept([plan.mesh(1)])[0] < 0.5
