"""Whom a narrow frame follows, and how it moves in an ordinary picture."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from streamcorrect import Lens, Settings, SettingsError
from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.picking import Picker
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.visits import Visit
from streamcorrect.lens.footage import Footage
from streamcorrect.media.decode.intervals import TimedPicture
from streamcorrect.media.picture import from_array
from streamcorrect.networks.student import Student
from streamcorrect.plan.camera.causal import CausalCamera
from tests.scenes import COURTYARD
from tests.shaky import composing, planned

ORDINARY = Lens.rectilinear((480, 270), 75)
TIMES = np.arange(180) / 30


def mask_of(*figures):
    """Each is at a share of the width, with a half-width and a top, in shares too."""
    x, y = np.meshgrid(np.linspace(0, 1, 96), np.linspace(0, 1, 54))
    return np.any([(np.abs(x - at) < half) & (top <= y) & (y < 0.9) for at, half, top in figures], axis=0).astype("f4")


def followed(figures_at, cuts=(), causal=False, **settings):
    """The meshes, and the middle of each as a share of the width."""
    settings = {"size": "9:16", "follow": True} | settings
    seen = [Observation(time, 0, mask_of(*figures_at(time))) for time in TIMES[::6]]
    if causal:
        chosen, composer, geometry = composing(ORDINARY, **settings)
        camera, meshes = CausalCamera(composer, chosen, lambda time: ORDINARY), []
        for index, time in enumerate(TIMES):
            for record in [Motion(time, np.zeros(3)), seen[index // 6]][: 1 if index % 6 else 2]:
                camera.add(record)
            meshes.append(composer.mesh(replace(geometry, pose=camera.pose(time, geometry))))
    else:
        meshes = planned(CameraMotion.at_rest(TIMES, cuts), seen, lens=ORDINARY, **settings)[1]
    return np.array(meshes), np.mean(meshes, axis=(1, 2))[:, 0] / 479


@pytest.mark.parametrize("causal", [False, True])
def test_an_ordinary_picture_keeps_its_whole_height_out_to_its_edge(causal):
    meshes, middles = followed(lambda time: [(np.interp(time, (1, 3), (0.5, 0.95)), 0.05, 0.02)], causal=causal)
    assert np.ptp(meshes[..., 1], axis=1).min() > 267 and middles[-1] > 0.8 and meshes[..., 0].max() <= 479
    assert np.abs(np.diff(meshes[..., 0], 2, axis=2)).max() < 0.01  # it is a plain crop


def test_someone_whose_head_is_seen_is_preferred_to_a_larger_figure_without_one():
    assert np.abs(followed(lambda time: [(0.25, 0.09, 0), (0.75, 0.05, 0.3)])[1] - 0.75).max() < 0.03


def test_where_two_part_the_frame_stays_with_the_one_that_it_had():
    def figures(time):
        return [(0.55, 0.05, 0.1), (np.interp(time, (1, 4), (0.52, 0.1)), 0.06, 0.35)]

    assert np.abs(followed(figures)[1] - 0.55)[-60:].max() < 0.04


def test_at_a_cut_the_frame_cuts_too():
    middles = followed(lambda time: [(0.25 if time < 3 else 0.75, 0.06, 0.2)], cuts=[2.99])[1]
    assert np.abs(middles - np.where(TIMES < 3, 0.25, 0.75)).max() < 0.02


@pytest.mark.parametrize(("time", "causal"), [(0, False), (5, False), (0, True)])
def test_whoever_is_picked_is_followed_past_a_larger_figure(time, causal):
    def walker(time):
        return 0.2 + 0.1 * time

    def figures(time):
        return [(walker(time), 0.03, 0.4), (0.85 - 0.12 * time, 0.08, 0.1)]

    middles = followed(figures, causal=causal, follow=False, follow_at=(time, walker(time), 0.6))[1]
    assert np.abs(middles - walker(TIMES)).max() < 0.12


def test_a_pick_of_nobody_is_said():
    seen = [Observation(0, 0, mask_of((0.7, 0.05, 0.2)))]
    plan = planned(CameraMotion.at_rest(TIMES[:5]), seen, lens=ORDINARY, size="9:16", follow_at="0,0.1,0.5")[0]
    assert "--follow-at" in plan.notes[0] and plan.shots[0].done == ("followed",)


def test_a_pick_as_it_is_typed():
    assert Settings.of(size="9:16", follow_at="1:02.5, 0.3, .5").follow_at == (62.5, 0.3, 0.5)
    for wrong in ("3,0.5", "3,400,200", "soon,0.5,0.5"):
        with pytest.raises(SettingsError, match=r"follow.at"):
            Settings.of(size="9:16", follow_at=wrong)
    with pytest.raises(SettingsError, match="narrower"):
        Settings.of(follow_at="0,0.5,0.5")


def picked(pick, people):
    """Where a ball that crosses the courtyard is found, in each of two shots of four frames."""
    picker, observations = Picker(Student(), Footage((480, 270)), pick), []
    for index in range(8):
        picture = COURTYARD.view().copy()
        for radius, colour in ((36, (230, 40, 30)), (24, (250, 220, 40)), (12, (20, 120, 30))):
            cv2.circle(picture, (96 + 96 * (index % 4), 190), radius, colour, -1)
        picker.add(Visit(TimedPicture(index / 4, from_array(picture)), begins_shot=index % 4 == 0))
        observations.append(PackedObservation.of(Observation(index / 4, 0, people)))
    masks = [seen.unpacked().people for seen in picker.merged(tuple(observations))]
    return [np.nonzero(mask > 0.5)[1].mean() / mask.shape[1] for mask in masks]


def test_a_thing_that_is_no_person_is_found_through_its_own_shot():
    bystander = mask_of((0.05, 0.03, 0.2))
    assert picked((0.25, 0.4, 0.7), bystander) == pytest.approx([0.2, 0.4, 0.6, 0.8] + [0.05] * 4, abs=0.04)
    assert picked((1.8, 0.8, 0.7), bystander) == pytest.approx([0.05] * 4 + [0.2, 0.4, 0.6, 0.8], abs=0.04)
    assert picked((0.25, 0.05, 0.5), bystander) == pytest.approx([0.05] * 8, abs=0.02)
