"""Clips whose lens changes: edits that mix cameras, and zooms."""

from functools import cache

import numpy as np
import pytest

from streamcorrect import find_lens
from streamcorrect.analysis.lenses import shot_by_shot
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.tags import CameraTags
from streamcorrect.media.picture import from_array
from streamcorrect.sample.courtyard import Courtyard
from tests.clips import times_of, write_clip
from tests.test_lens_estimation import named

SIZE, RATE = (480, 270), 8
GOPRO, PHONE = named("hero10", SIZE), named("rectilinear:80", SIZE)


@cache
def view(lens, yaw, forward=0):
    return Courtyard(lens).view(yaw, 6, forward)


def lens_of(footage):
    return shot_by_shot(choose_lens("auto", footage), footage, lambda part: choose_lens("auto", part))


def footage_of(frames, **facts):
    timed = [(index / RATE, from_array(frame)) for index, frame in enumerate(frames)]
    return Footage(
        SIZE,
        sample=lambda: [[picture for _, picture in timed]],
        frames=lambda start: [frame for frame in timed if frame[0] >= (start or 0)],
        **facts,
    )


@pytest.mark.parametrize("name", ["edit.mp4", "edit.ts"])
def test_an_edit_gets_each_cameras_lens_from_the_frame_of_the_cut(tmp_path, name):
    shots = [(GOPRO, 0, 9), (GOPRO, 130, 6), (PHONE, 40, 8), (GOPRO, 200, 7)]
    frames = [view(lens, yaw + 2 * step) for lens, yaw, count in shots for step in range(count)]
    clip = write_clip(tmp_path / name, frames, times=range(7, 7 + len(frames)), options={"g": "10"})
    choice, times = find_lens(clip), [float(time) for time in times_of(clip)]
    assert [time for time, _ in choice.changes] == pytest.approx([times[15], times[23]])
    assert choice.changes[0][1].projection == Rectilinear()
    assert choice.changes[1][1] == choice.lens and distance(choice.lens, GOPRO) < 4
    assert "shot by shot" in str(choice) and not choice.at(times[15]).restores_people


@pytest.mark.parametrize("tags", [CameraTags(), CameraTags("GoPro HERO10 Black", "wide", "no-eis")])
def test_a_gradual_zoom_is_followed_and_the_lens_rests_before_and_after(tags):
    zooms = np.interp(range(32), (10, 20), (1, 1.6)).tolist()
    frames = [view(GOPRO.zoomed(zoom), 20 + index / 2) for index, zoom in enumerate(zooms)]
    choice = lens_of(footage_of(frames, tags=tags))
    assert max(distance(choice.lens_at(index / RATE), GOPRO.zoomed(zoom)) for index, zoom in enumerate(zooms)) < 6
    assert [time * RATE for time, _ in choice.changes] == list(range(11, 21))


def test_one_cameras_shots_share_a_lens():
    frames = [view(GOPRO, yaw + 2 * step) for yaw in (0, 130, 200) for step in range(6)]
    choice = lens_of(footage_of(frames))
    assert len(choice.shots) == 3 and not choice.changes and distance(choice.lens, GOPRO) < 4


def test_walking_forward_is_no_zoom():
    frames = [view(GOPRO, 0, step / 5 - 3) for step in range(20)] + [view(PHONE, 40 + 2 * step) for step in range(8)]
    assert [time * RATE for time, _ in lens_of(footage_of(frames)).changes] == [20]
