"""With no flags, only what needs correcting is changed."""

import json
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image

from streamcorrect import Corrector, Settings, analyse, correct
from streamcorrect.export.warps import planned_warps
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.sample.courtyard import Courtyard
from tests.clips import LENS_FLAGS, frames_of, packets_of, write_clip
from tests.scenes import COURTYARD, LENS, noisy
from tests.test_lens_estimation import named

RATE = 8
PHONE = Courtyard(named("rectilinear:70", LENS.size))
IDENTITY = to_pixels(unit_grid((129, 73)), LENS.size)
KEYFRAMES = {"g": str(RATE), "sc_threshold": "0"}


@cache
def wide(yaw):
    return noisy(COURTYARD.view(yaw, 6), yaw)


@cache
def phone(yaw):
    return noisy(PHONE.with_person(PHONE.view(yaw, 6), 20)[0], yaw)


def title(rise=0):
    picture = np.full((*LENS.size[::-1], 3), (10, 20, 90), np.uint8)
    cv2.rectangle(picture, (40, 30), (440, 240), (255, 255, 255), 3)
    for row, words in enumerate(["A DAY OUT", "Part two"]):
        cv2.putText(
            picture, words, (110, 130 + 55 * row - rise), cv2.FONT_HERSHEY_DUPLEX, 1.4, (255,) * 3, 2, cv2.LINE_AA
        )
    return picture


def moves(tmp_path, frames, **settings):
    """How far each frame's warp takes any point, and the report."""
    source, warp = write_clip(tmp_path / "edit.mp4", frames, rate=RATE, options=KEYFRAMES), tmp_path / "warp.npy"
    report = correct(source, save_warp=warp, preset="ultrafast", **settings)
    return np.broadcast_to(np.abs(np.load(warp) - IDENTITY).max(axis=(1, 2, 3)), len(frames)), report


def test_a_mixed_card_has_just_what_needs_it_corrected(tmp_path, cli):
    (card := tmp_path / "card").mkdir()
    write_clip(card / "wide.mp4", [wide(2 * index) for index in range(12)], rate=RATE)
    write_clip(card / "phone.mp4", [phone(2 * index) for index in range(12)], rate=RATE, audio="aac")
    write_clip(card / "slide.mp4", [title()] * 12, rate=RATE)
    Image.fromarray(phone(0)).save(card / "phone.jpg")
    outcomes = {
        each["input"].replace("\\", "/").split("/")[-1]: each for each in json.loads(cli("correct", card, "--json").out)
    }

    assert outcomes.pop("wide.mp4")["shots"][0]["done"] == ["straightened"] and len(outcomes) == 3
    for name, outcome in outcomes.items():
        assert outcome["status"] == "left_alone" and outcome["left_alone"] and not outcome["shots"][0]["done"]
        assert (tmp_path / "card_corrected" / name).read_bytes() == (card / name).read_bytes()


def test_a_clip_that_is_left_alone_keeps_its_packets_in_another_container_and_is_encoded_only_if_asked(tmp_path):
    source = write_clip(tmp_path / "phone.mp4", [phone(2 * index) for index in range(6)], rate=RATE)

    def packets(path):
        return [content for _, content in packets_of(path, "video")]

    assert packets(correct(source, tmp_path / "copy.mkv").output) == packets(source)
    encoded = correct(source, tmp_path / "lossless.mp4", crf=0)
    assert encoded.left_alone and packets(encoded.output) != packets(source)
    for ours, theirs in zip(frames_of(encoded.output), frames_of(source), strict=True):
        assert np.array_equal(ours.to_ndarray(), theirs.to_ndarray())


@pytest.mark.parametrize("lens", ["auto", "hero10"])
def test_a_title_and_a_phones_shot_keep_their_geometry_among_wide_footage(tmp_path, lens):
    frames = [title()] * 11 + [wide(2 * i) for i in range(13)] + [phone(40 + 2 * i) for i in range(9)]
    moved, report = moves(tmp_path, frames + [wide(130 + 2 * i) for i in range(10)], lens=lens)
    assert (moved > 10).tolist() == [False] * 11 + [True] * 13 + [False] * 9 + [True] * 10
    assert moved[moved < 10].max() < 0.01 and not report.left_alone
    shots = report.as_json()["shots"]
    assert [(shot["start"] * RATE, shot["kind"], shot["done"]) for shot in shots] == [
        (0, "graphics", []),
        (11, "camera", ["straightened"]),
        (24, "camera", []),
        (33, "camera", ["straightened"]),
    ]


def test_a_short_title_that_no_sample_meets_is_found_in_a_long_clip(tmp_path, monkeypatch):
    monkeypatch.setattr("streamcorrect.pipeline.recording.PLACES", 2)
    frames = [wide(2 * (index % 20 if index % 40 < 20 else 19 - index % 20)) for index in range(80)]
    frames[38:43] = [title()] * 5
    assert np.flatnonzero(moves(tmp_path, frames)[0] < 0.01).tolist() == list(range(38, 43))


def test_the_lens_eases_in_as_a_title_dissolves(tmp_path):
    shares = np.interp(range(40), (12, 22), (0, 1))
    moved, _ = moves(
        tmp_path, [cv2.addWeighted(title(), 1 - share, wide(i), share, 0) for i, share in enumerate(shares)]
    )
    assert moved[:12].max() < 0.01 and moved[26:].min() > 10 and np.diff(moved).max() < moved[-1] / 2


def test_credits_that_roll_are_not_stabilised(tmp_path):
    frames = [title(3 * index + index % 2 * 2) for index in range(12)] + [phone(index % 2) for index in range(12)]
    moved, _ = moves(tmp_path, frames, stabilise="locked")
    assert moved[:12].max() < 0.01 and moved[12:].min() > 1


def test_frames_as_they_come_spare_a_title_too():
    frames = [wide(2 * index) for index in range(10)] + [title()] * 4 + [wide(130 + 2 * index) for index in range(4)]
    corrector = Corrector(LENS.size, people="off", fps=RATE)
    moved = [np.abs(corrector.mesh - IDENTITY).max() > 0.01 for _ in corrector.stream(frames)]
    assert moved == [True] * 10 + [False] * 4 + [True] * 4


def test_graphics_are_only_resized_wherever_the_footage_is_aimed(tmp_path):
    source = write_clip(tmp_path / "edit.mp4", [title()] * 9 + [wide(2 * i) for i in range(12)], rate=RATE)
    plan = analyse(source).plan(aim="20,0", zoom=1.5)
    assert np.abs(plan.mesh(0.5) - IDENTITY).max() < 0.01 and np.abs(plan.mesh(2) - IDENTITY).max() > 100


@pytest.mark.parametrize(
    ("flags", "words"), [(["--aim", "45,25"], "almost nothing"), (["--zoom", 100], "lower --zoom")]
)
def test_a_view_that_keeps_almost_nothing_is_refused(cli, clip, flags, words):
    assert cli("correct", clip, *LENS_FLAGS, *flags).refused(words)


@pytest.mark.parametrize(
    ("flags", "advises"),
    [([], True), (["--aim", "10,0"], False), (["--zoom", 2], False), (["--size", "9:16", "--follow"], False)],
)
def test_advice_is_never_something_that_would_be_refused(cli, clip, flags, advises):
    ran = cli("correct", clip, "--lens", "fisheye:170", "--people", "off", *flags)
    assert ran.status == 0 and ("--frame rectangle" in ran.err) == advises


def test_another_cameras_shot_in_a_stream_is_steadied_but_not_straightened():
    frames = [wide(2 * index) for index in range(10)] + [phone(40 + index % 2) for index in range(14)]
    corrector = Corrector(LENS.size, people="off", stabilise="locked", fps=RATE)
    *_, first, last = [corrector.mesh for _ in corrector.stream(frames)]
    assert np.abs(last - first).max() > 1 and np.ptp(last[0, :, 1]) < 4  # it moves against the shake, and barely bows


def test_an_obs_filter_is_made_from_an_edits_footage_and_not_from_its_title(tmp_path):
    source = write_clip(tmp_path / "edit.mp4", [title()] * 9 + [wide(2 * i) for i in range(12)], rate=RATE)
    with planned_warps(source, Settings(), lambda done, total: None, fixed=True) as warps:
        assert np.abs(warps.stored[0] - IDENTITY).max() > 10
