"""The demo's server, with no browser."""

import os
import shlex
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from streamcorrect import Settings, analyse
from streamcorrect.errors import StreamcorrectError
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.encode.preview import write_preview
from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web.drafts import draft_from_toml, settings_of
from streamcorrect.web.frames import upright_frame
from streamcorrect.web.measuring import Measure
from streamcorrect.web.places import local_places
from streamcorrect.web.playback import Playback
from streamcorrect.web.preview import preview_of
from streamcorrect.web.routes import application
from streamcorrect.web.tasks import Tally
from streamcorrect.web.visitors import Visitors
from tests.browsing import jobs_apart
from tests.clips import LENS_ONLY, difference, frames_of, pattern, rgb, write_clip
from tests.scenes import COURTYARD, LENS, selfie
from tests.waiting import eventually

pytest.importorskip("gradio")  # which brings the test client's HTTP library
TestClient = pytest.importorskip("starlette.testclient").TestClient


class Tab:
    """It asks what the page's scripts ask."""

    def __init__(self, visitors):
        self.visit, self.root, here = visitors["tab"], visitors.root, "http://127.0.0.1"
        self.client = TestClient(application(visitors, "127.0.0.1"), f"{here}/tab", headers={"origin": here})

    def add(self, path, **settings):
        self.change(file := self.visit.add(path).id, **settings)
        return file

    def change(self, file, for_all=False, **settings):
        self.post("settings", file=file, settings=settings, for_all=for_all)

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def screen(self, file=""):
        return self.client.get("screen", params={"file": file}).json()

    def rendered(self, file=None):
        self.post("render", file=file)
        eventually(lambda: not self.visit.is_rendering)
        return self.screen(file or "")


@contextmanager
def tab_on(tmp_path, local=None):
    (root := tmp_path / "root").mkdir(exist_ok=True)
    with Visitors(root, 3600, local and local_places(local, None)) as visitors:
        yield Tab(visitors)


@pytest.fixture
def tab(tmp_path):
    with tab_on(tmp_path) as tab:
        yield tab


def photo(path):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pattern()).save(path)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "settings",
    [
        {"strength": 0.5, "smoothness": 2, "horizon": True, "size": "1:1", "zoom": 1.5, "aim": [-10.5, 5]},
        {"start": 0.1, "range": [{"start": 0.2, "strength": 0}], "key": [{"time": 0, "zoom": 1.2}]},
    ],
    ids=["flags", "edits"],
)
def test_the_command_shown_makes_the_same_file(cli, tab, tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    clip = write_clip(tmp_path / "-it's $(a) clip.mp4")
    file = tab.add(clip, lens="GoPro HERO8 Black wide", people="off", stabilise="smooth", **settings)
    screen = tab.rendered(file)
    (tmp_path / screen["shown"]["settings_name"]).write_bytes(tab.client.get(f"files/{file}/settings").content)
    for line in screen["shown"]["command"].split(" && "):
        assert cli(*shlex.split(line)[1:]).status == 0
    assert (tmp_path / screen["files"][0]["output"]).read_bytes() == tab.client.get(f"files/{file}/output").content


def test_the_small_copy_of_a_turned_ten_bit_master_suits_browsers(tmp_path):
    source = write_clip(tmp_path / "in.mov", codec="libx265", pix_fmt="yuv422p10le", matrix=(0, 1, -1, 0))
    times = write_preview(source, copy := tmp_path / "copy.mp4", lambda *_: None)
    with open_clip(copy) as clip:
        assert (clip.codec, clip.first.format.name, clip.size) == ("h264", "yuv420p", (90, 160))
        assert not any(clip.orientation.steps)
    assert difference(rgb(frames_of(copy)[0]), upright_frame(source)) < 4
    assert times == pytest.approx([frame.time for frame in frames_of(copy)])
    assert (content := copy.read_bytes()).index(b"moov") < content.index(b"mdat")


def test_a_time_past_a_short_clips_end_shows_a_frame(clip):
    assert upright_frame(clip, 0.45).shape == (90, 160, 3)


def test_a_batch_passes_a_bad_file_keeps_namesakes_apart_and_outlasts_a_removal(tab, tmp_path):
    (tmp_path / "text.mp4").write_text("hello")
    bad, first, second = map(tab.add, [tmp_path / "text.mp4", photo(tmp_path / "a.png"), photo(tmp_path / "b/a.png")])
    tab.change(first, for_all=True, **LENS_ONLY)
    screen = tab.rendered()
    assert "cannot read text.mp4" in screen["shown"]["problem"] and str(tab.root) not in str(screen)
    assert [file["status"][0].split()[0] for file in screen["files"]] == ["Left", "Done:", "Done:"]
    with ZipFile(BytesIO(tab.client.get("corrected.zip").content)) as archive:
        assert archive.namelist() == ["a_corrected.png", "2/a_corrected.png"]

    for file in (bad, first):
        tab.post(f"files/{file}/remove")
    assert tab.screen()["settings"] == LENS_ONLY and tab.screen()["files"][0]["is_up_to_date"]
    tab.change(second, **LENS_ONLY, strength=0.5)
    assert "changed since" in tab.screen()["files"][0]["status"][0]
    assert tab.client.get(f"files/{second}/output").content.startswith(b"\x89PNG")


def test_an_examples_settings_stay_with_it(tab, tmp_path):
    tab.change(None, strength=0.5)
    example = tab.visit.add(photo(tmp_path / "example.png"), {"horizon": True}).id
    tab.change(example, for_all=True, horizon=True, zoom=2)
    assert tab.visit.add(photo(tmp_path / "mine.png")).edits.draft == {"strength": 0.5}


def test_render_does_not_restart_cancel_is_prompt_and_expiry_leaves_nothing(tab, clip):
    file = tab.add(clip, **LENS_ONLY)
    tab.post("render", file=file)
    (render,) = eventually(jobs_apart)
    render.suspend()  # so that it would never finish
    tab.change(file, **LENS_ONLY, strength=0)
    tab.post("render", file=file)
    assert jobs_apart() == [render] and tab.screen()["files"][0]["status"][0].endswith("earlier settings")
    tab.post("cancel")
    assert tab.screen()["files"][0]["status"] == ["Cancelled: clip.mp4"] and not render.is_running()

    tab.visit.expire()
    assert list(tab.root.iterdir()) == [] and "expired" in tab.screen()["message"] and not jobs_apart()


@pytest.mark.parametrize(
    "line",
    [
        'lens = "own.json"',
        'lens = "own"',
        'lens = "../own"',
        'lut = "own.cube"',
        'weights = "own.onnx"',
        'profiles = "own"',
        'horizon = true\ngyro = "own.gcsv"',
        'people = "teacher"',
        "overwrite = true",
        '[[range]]\nLens = "~/own"',
    ],
)
def test_visitors_cannot_name_the_servers_files(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own").mkdir()
    with pytest.raises(StreamcorrectError, match=r"never a file|no camera that we know|needs the command line"):
        settings_of(draft_from_toml(line.encode()))


def test_hidden_controls_do_not_count():
    draft = {"frame": "full", "zoom": 2, "smoothness": 3, "key": [{"time": 0, "zoom": 2}], "range": [{"aim": [9, 0]}]}
    assert settings_of(draft).model_dump(exclude_defaults=True) == {"frame": "full"}


def test_a_folder_is_opened_in_place_and_its_edits_are_kept_in_the_output_folder(tmp_path):
    card, output = tmp_path / "card", tmp_path / "card_corrected"
    (card / "day").mkdir(parents=True)
    write_clip(card / "day" / "a.mp4")
    (card / "day" / "a.streamcorrect.toml").write_text('lens = "fisheye:120"\npeople = "off"\nsize = "1:1"')
    if os.name == "posix":
        (card / "link.mp4").symlink_to(write_clip(tmp_path / "outside.mp4"))
    (output / "day").mkdir(parents=True)
    (output / "day" / "a_corrected.mp4").write_text("an earlier render")
    sources = contents(card)

    with tab_on(tmp_path, card) as tab:
        screen = tab.screen()
        assert [file["name"] for file in screen["files"]] == ["day/a.mp4"] and screen["settings"]["size"] == "1:1"
        tab.change(file := screen["shown"]["id"], **LENS_ONLY, strength=0.5)
        assert tab.rendered(file)["files"][0]["output"] == "a_corrected-2.mp4"
        assert tab.client.post(f"files/{file}/remove").status_code == 404
        assert tab.client.get("screen", headers={"host": "other.test"}).status_code == 403
        assert tab.client.post("cancel", headers={"origin": "http://other.test"}).status_code == 403
    assert frames_of(output / "day" / "a_corrected-2.mp4")[0].width == 160
    assert (output / "day" / "a_corrected.mp4").read_text() == "an earlier render" and contents(card) == sources
    with tab_on(tmp_path, card) as tab:
        assert tab.screen()["settings"] == LENS_ONLY | {"strength": 0.5}


def test_a_render_keeps_its_settings_while_the_file_beside_its_clip_is_edited(tmp_path, clip):
    with tab_on(tmp_path, clip) as tab:
        tab.change(file := next(iter(tab.visit.benches)), **LENS_ONLY)
        tab.post("render")
        (render,) = eventually(jobs_apart)
        render.suspend()
        tab.change(file, **LENS_ONLY, size="1:1")
        render.resume()
        eventually(lambda: not tab.visit.is_rendering)
    assert Settings.from_toml(tmp_path / "clip.streamcorrect.toml").size == "1:1"
    assert frames_of(tmp_path / "clip_corrected.mp4")[0].width == 160


def test_a_later_chapter_plays_on_its_own_clock(tmp_path):
    clips = [write_clip(tmp_path / f"GX0{number}0001.MP4") for number in (1, 2)]
    settings = Settings.of(**LENS_ONLY, key=[{"time": 0, "zoom": 1}, {"time": 0.3, "zoom": 2}])
    measured = Measure(clips[1], settings, tmp_path / "store", Tally(tmp_path / "tally"))()
    assert measured.span == pytest.approx((0.4, 0.8)) and len(measured.analysis.chapters) == 2
    floats = np.frombuffer(Playback(measured, settings, [0, 0.3]).meshes(0), "<f4")
    wide, _, zoomed, _ = floats[4:].reshape(int(floats[:4].max()) + 1, -1, 2)[floats[:4].astype(int)]
    plain = analyse(clips[0], settings).plan(**LENS_ONLY).mesh(0)
    assert wide[0] == pytest.approx((plain[0, 0] + 0.5) / (160, 90), abs=1e-3) and zoomed[0, 0] > wide[0, 0] + 0.1


def test_one_frames_before_half_is_aimed_with_it():
    frame, footage, settings = COURTYARD.view(0, 5), Footage(LENS.size), Settings.of(aim="25,0", strength=0)
    preview = preview_of(frame, 0, footage, choose_lens("hero10", footage), settings, [])
    assert difference(preview.before, preview.after) == 0 and preview.view["aim_zoom"] > 1.1


@pytest.mark.parametrize(
    ("has_person", "settings", "empty", "reason"),
    [
        (True, {}, (), ""),
        (False, {}, ("people", "lines", "flow", "confidence"), "nobody was found"),
        (True, {"people": "off"}, ("people", "lines", "flow", "confidence"), "People is “Off”"),
        (True, {"zoom": 2, "follow": True}, ("lines", "flow", "confidence"), "Follow people"),
    ],
)
def test_each_overlay_draws_something_or_says_why_not(has_person, settings, empty, reason):
    frame, footage = selfie(40)[0] if has_person else COURTYARD.view(0, 5), Footage(LENS.size)
    preview_with = partial(preview_of, frame, 0, footage, choose_lens("hero10", footage), Settings.of(**settings))
    plain = preview_with([]).before
    for overlay in OVERLAYS:
        preview = preview_with([overlay])
        notes = [note for note in preview.notes if "overlay is empty" in note and reason in note]
        assert bool(notes) == (overlay in empty) == (difference(preview.before, plain) == 0), overlay
