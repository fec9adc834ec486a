"""A causal session keeps its state when a control moves."""

import numpy as np
import pytest

from streamcorrect import LensChoice, Settings
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.session import Session
from streamcorrect.plan.planner import Planner
from tests import shaky
from tests.scenes import COURTYARD, LENS, selfie, stretch_of


def planner(**settings):
    return Planner(Footage(LENS.size), LensChoice(LENS, "given", ""), Settings.of(**{"people": "off"} | settings))


def meshes_of(frames, before, after, changes_at):
    session, meshes = Session(planner(**before)), []
    for index, picture in enumerate(map(from_array, frames)):
        if index == changes_at:
            session.change(planner(**before | after), picture, ease=0.15)
        meshes.append(session.mesh(picture, index / 30))
    session.close()
    return np.array(meshes)


@pytest.mark.parametrize("change", [{"smoothness": 1.05}, {"strength": 0.999}, {"refine": False}])
def test_moving_a_control_brings_no_shake_back(change):
    frames, settings = shaky.frames(shaky.PANNING), {"stabilise": "smooth"}
    changed, untouched = (meshes_of(frames, settings, change, index) for index in (45, None))
    assert shaky.shake_left(shaky.PANNING, changed, 44) < 1.2 * shaky.shake_left(shaky.PANNING, untouched, 44) + 0.02


def test_a_change_is_eased_and_then_exact():
    frames = [COURTYARD.view(0, 5)] * 12
    meshes, final = meshes_of(frames, {}, {"strength": 0.5}, 3), meshes_of(frames, {"strength": 0.5}, {}, None)[0]
    steps = np.abs(np.diff(meshes, axis=0)).max(axis=(1, 2, 3))
    assert np.array_equal(meshes[-1], final) and 0 < steps.max() < np.abs(final - meshes[0]).max() / 2


def test_the_stabiliser_can_be_turned_on_and_off_with_no_jump():
    frames = shaky.frames(shaky.PANNING)
    for before, after in (("off", "smooth"), ("smooth", "off")):
        meshes = meshes_of(frames, {"stabilise": before}, {"stabilise": after}, 30)
        assert np.abs(meshes[30] - meshes[29]).max() < 6 and (np.ptp(meshes[45:], axis=0).max() > 0) == (after != "off")


def test_people_who_were_seen_are_remembered_through_a_change():
    frames = [selfie(40)[0]] * 3 + [COURTYARD.view(0, 5)] * 12
    assert stretch_of(meshes_of(frames, {"people": "student"}, {"looks": 2}, 6)[-1], selfie(40)[1]) < 1.15


def test_a_change_after_an_idle_stretch_is_no_cut():
    session, meshes = Session(planner(stabilise="smooth")), []
    changes = {4: {}, 12: {"people": "student", "strength": 0.3}}
    for index in range(16):
        picture = from_array(COURTYARD.view(0, 5) if index < 8 else 255 - COURTYARD.view(140, -20))
        if index in changes:
            session.change(planner(**changes[index]), picture, 0.15)
        meshes.append(session.mesh(picture, index / 30))
    assert np.abs(meshes[12] - meshes[11]).max() < 1 < np.abs(meshes[15] - meshes[11]).max()
