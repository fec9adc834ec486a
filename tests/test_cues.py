"""What the shipped heads read from a frame, and the verdicts that rest on them."""

from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from streamcorrect import Lens, Settings
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.cues import cell_centres, learned_down, patch_axes, stem_thumbnail
from streamcorrect.lens.estimation.edges import find_arcs, inside_bars
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.graphics import is_graphics, may_be_graphics
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.sphere import is_equirectangular
from streamcorrect.live import lens_finder
from streamcorrect.media.picture import from_array
from streamcorrect.networks import runtime
from streamcorrect.networks.student import Cues, Student
from streamcorrect.sample.courtyard import Courtyard

SIZE = (640, 360)
FOOTAGE = Footage(SIZE)
WIDE = choose_lens("hero10", FOOTAGE).lens
FONT = cv2.FONT_HERSHEY_SIMPLEX


def filmed(yaw=20):
    return Courtyard(WIDE).view(yaw, 8)


def plain(colour):
    return np.full((360, 640, 3), colour, np.uint8)


def title():
    return cv2.putText(plain((10, 20, 90)), "Summer holiday", (90, 190), FONT, 1.8, (255, 255, 255), 4, cv2.LINE_AA)


def bare_chart():
    page, x = plain(255), np.arange(40, 620)
    for index in range(4):
        curve = np.stack([x, 25 + 25 * index + (x - 330) ** 2 / (1500 + 500 * index)], axis=-1)
        cv2.polylines(page, [(16 * curve).astype(np.int32)], False, (0, 0, 0), 2, cv2.LINE_AA, 4)
    return cv2.polylines(page, [np.array([[40, 20], [40, 330], [620, 330]])], False, (0, 0, 0))


def chart():
    page = cv2.putText(bare_chart(), "Height against distance", (180, 240), FONT, 0.8, (0, 0, 0), 2, cv2.LINE_AA)
    for index in range(6):
        cv2.putText(page, str(20 * index), (40 + 110 * index, 350), FONT, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return page


def slide_with_footage():
    page = cv2.putText(plain(245), "Our results", (30, 50), FONT, 1.1, (20, 20, 20), 2, cv2.LINE_AA)
    page[80:332, 96:544] = cv2.resize(filmed(), (448, 252), interpolation=cv2.INTER_AREA)
    return page


def moon():
    craters = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(360, 640)), (0, 0), 6)
    disc = cv2.circle(np.zeros((360, 640)), (320, 180), 150, 1, -1)
    return (disc * (170 + 500 * craters)).clip(0, 255).astype(np.uint8)


def captioned():
    frame = cv2.rectangle(filmed(), (40, 295), (600, 345), (0, 0, 0), -1)
    return cv2.putText(frame, "Day two, in the old town", (110, 330), FONT, 1, (255, 255, 255), 2, cv2.LINE_AA)


def letterboxed():
    frame = filmed()
    frame[:45] = frame[-45:] = 0
    return frame


def chosen(*runs, spec="auto"):
    footage = Footage(runs[0][0].shape[1::-1], sample=lambda: [map(from_array, run) for run in runs])
    return choose_lens(spec, replace(footage, frames=lambda start: ()))


def cues_of(frame):
    return Student().cues(stem_thumbnail(from_array(frame), FOOTAGE))


@pytest.mark.parametrize("draw", [title, chart, slide_with_footage, moon])
def test_graphics_are_recognised_and_left_alone(draw):
    assert is_graphics(from_array(draw()), FOOTAGE)
    choice = chosen([draw()])
    assert (choice.source, choice.is_graphics, choice.restores_people) == ("none", True, False)
    assert choice.lens.projection == Rectilinear()


@pytest.mark.parametrize("shift", range(6))
def test_a_chart_with_no_words_is_left_alone_though_the_heads_cannot_tell_what_it_is(shift):
    choice = chosen([np.roll(bare_chart(), shift, axis=1)])
    assert (choice.source, choice.restores_people) == ("none", False)


@pytest.mark.parametrize("draw", [filmed, captioned, letterboxed, lambda: plain(0), lambda: plain((0, 90, 200))])
def test_footage_and_blank_frames_are_not_graphics(draw):
    assert not is_graphics(from_array(draw()), FOOTAGE)


def test_a_cameras_noise_spares_the_network():
    noisy = (filmed() + np.random.default_rng(0).normal(0, 2, (360, 640, 1))).clip(0, 255).astype(np.uint8)
    noisy[:45] = noisy[-45:] = 0
    assert not may_be_graphics(from_array(noisy))


@pytest.mark.parametrize("spec", ["auto", "hero10"])
def test_graphics_do_not_vote_on_the_lens_of_the_footage_beside_them(spec):
    choice = chosen([chart()], [filmed()], [slide_with_footage()], [title()], spec=spec)
    assert choice.is_mixed and not choice.is_graphics and distance(choice.lens, WIDE) < 6


def test_footage_that_follows_a_title_in_one_run_is_seen():
    choice = chosen([title()] * 12 + [filmed()] * 2)
    assert choice.is_mixed and distance(choice.lens, WIDE) < 6


def test_a_charts_axes_are_evidence_and_a_captions_box_is_not():
    def level_arcs(picture):
        arcs = find_arcs(picture[..., 1], inside_bars(SIZE))
        return np.count_nonzero(arcs.std(axis=1).min(axis=1) < 0.3)

    assert level_arcs(chart()) >= 2
    assert level_arcs(cv2.rectangle(plain(200), (40, 295), (600, 345), (0, 0, 0), -1)) == 0


def test_photos_cut_to_a_circle_are_no_fisheyes(shared):
    photos = [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in sorted(shared.glob("eval/people/*.jpg"))[:12]]
    for photo in photos:
        height, width = photo.shape[:2]
        circle = cv2.circle(np.zeros_like(photo), (width // 2, height // 2), min(width, height) // 2, (1, 1, 1), -1)
        assert chosen([photo * circle]).lens.projection == Rectilinear()


def test_bars_do_not_make_an_ordinary_view_wide():
    boxed = plain(0)
    boxed[:, 185:455] = Courtyard(Lens.rectilinear((270, 360), 72)).view(35, 12)
    choice = chosen([boxed])
    assert choice.lens.field_of_view()[2] > 90 and not choice.restores_people


def unwrapped_courtyard():
    class Sphere(Lens):
        def rays(self, pixels):
            longitude, latitude = np.moveaxis(((pixels + 0.5) / self.size - 0.5) * (2 * np.pi, np.pi), -1, 0)
            level = np.cos(latitude)
            return np.stack([level * np.sin(longitude), np.sin(latitude), level * np.cos(longitude)], axis=-1)

    return Courtyard(Sphere.fisheye((720, 360), 180)).view(25, 10)


def test_untagged_360_footage_is_left_alone_and_named():
    choice = chosen([unwrapped_courtyard()])
    assert choice.source == "none" and "360°" in choice.reason and choice.is_spherical and not choice.restores_people


def test_a_symmetrical_view_between_bars_is_no_sphere():
    view = letterboxed()[..., 1]
    assert not is_equirectangular([np.hstack([view[:, :320], view[:, 319::-1]])])


def test_patches_that_agree_give_their_down_in_the_cameras_axes():
    down = Rotation.from_euler("zx", [40, 25], degrees=True).apply([0, 1, 0])
    cues = Cues(down @ patch_axes(WIDE, (25, 14)), np.full((14, 25), 20.0), 130, 0.2, 0, 0)
    assert patch_axes(WIDE, (25, 14))[..., 2] == pytest.approx(WIDE.rays(cell_centres(SIZE, (25, 14))))
    ray, spread = learned_down(cues, WIDE)
    assert ray == pytest.approx(down) and spread == pytest.approx(0.05)
    assert learned_down(cues._replace(graphics=0.9), WIDE)[1] == np.pi


@pytest.mark.parametrize("roll", [-15, 0, 12, 90])
def test_down_is_read_within_its_stated_spread(shared, roll):
    from streamcorrect.research.training.pictures import look_at

    panorama = cv2.imread(str(shared / "eval" / "panoramas" / "canary_wharf.jpg"))[..., ::-1].copy()
    pose = Rotation.from_euler("zxy", [roll, -12, 40], degrees=True).as_matrix()
    ray, spread = learned_down(cues_of(look_at(panorama, WIDE.rays(cell_centres(SIZE, SIZE)), pose)), WIDE)
    assert np.arccos(ray @ pose[1]) < 3 * spread < np.radians(20 if abs(roll) < 45 else 60)


def test_a_blank_view_has_no_down_to_trust():
    assert learned_down(cues_of(plain(120)), WIDE)[1] > 3 * learned_down(cues_of(filmed()), WIDE)[1]


def test_people_and_cues_share_one_run_of_the_stem(monkeypatch):
    inputs, run = [], runtime.Graph.__call__
    monkeypatch.setattr(runtime.Graph, "__call__", lambda graph, **given: inputs.extend(given) or run(graph, **given))
    thumbnail = stem_thumbnail(from_array(filmed(yaw=77)), FOOTAGE)
    Student().people(thumbnail)
    cues = Student().cues(thumbnail.copy())
    assert inputs == ["picture", "features"]
    assert np.linalg.norm(cues.down, axis=-1) == pytest.approx(np.ones((14, 25)), abs=1e-4)


def test_a_live_source_is_watched_for_as_long_as_it_shows_a_title(monkeypatch):
    views = iter([title()] * 3 + [filmed()])
    monkeypatch.setattr(lens_finder, "_RETRIES", (0,))
    monkeypatch.setattr(lens_finder, "_AFTER_GRAPHICS", 0)
    monkeypatch.setattr(lens_finder, "_watch", lambda source, cancel: [cv2.cvtColor(next(views), cv2.COLOR_RGB2GRAY)])
    monkeypatch.setattr(lens_finder, "run_apart", lambda work, cancel: work())
    camera, verdicts = SimpleNamespace(input=SimpleNamespace(kind="camera")), []
    lens_finder.find_live_lens(camera, Settings(), Event(), verdicts.append)
    assert [choice.is_graphics for choice in verdicts] == [True, True, True, False]
    assert distance(verdicts[-1].lens, WIDE) < 6
