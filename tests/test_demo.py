"""The demo's visits, with no browser."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zipfile import ZipFile

import pytest
from PIL import Image

from streamcorrect import Settings
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web.preview import preview_of
from streamcorrect.web.render import Render
from streamcorrect.web.screen import Wishes
from streamcorrect.web.visit import Visit
from tests.browsing import jobs_apart
from tests.clips import LENS_ONLY, difference, pattern, write_clip
from tests.scenes import COURTYARD, LENS, selfie
from tests.waiting import eventually


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def visit(root):
    with ThreadPoolExecutor(1) as renderers:
        yield (visit := Visit(root, renderers))
        visit.expire()


def settled(visit, wishes):
    return eventually(lambda: not (screen := visit.screen(wishes)).is_searching and not screen.is_rendering and screen)


def test_the_command_shown_makes_the_same_file(cli, visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    camera = {"stabilise": "smooth", "smoothness": 2, "horizon": True, "size": "1:1", "zoom": 1.5, "aim": (-10.5, 5)}
    settings = {"lens": "GoPro HERO8 Black wide", "strength": 0.5, "people": "off", **camera}
    wishes = Wishes((write_clip(tmp_path / "-it's $(a) clip.mp4"),), settings=settings)
    visit.render(wishes)
    screen = settled(visit, wishes)
    assert cli(*shlex.split(screen.command)[1:]).status == 0
    assert (tmp_path / screen.downloads[0].name).read_bytes() == screen.downloads[0].read_bytes()
    assert screen.rendered.original.exists()


def test_the_preview_of_a_ten_bit_master_suits_browsers(tmp_path):
    source = write_clip(tmp_path / "in.mov", codec="libx265", pix_fmt="yuv422p10le")
    rendered = (render := Render(source, tmp_path / "out.mov", Settings(**LENS_ONLY)))()
    with open_clip(rendered.clip) as preview, open_clip(rendered.report.output) as full:
        assert (preview.codec, preview.first.format.name, full.first.format.name) == ("h264", "yuv420p", "yuv422p10le")
    assert (content := rendered.clip.read_bytes()).index(b"moov") < content.index(b"mdat")
    assert render.percent_done == 100


def test_a_batch_goes_on_past_a_bad_file_and_keeps_namesakes_apart(visit, root, tmp_path):
    (tmp_path / "other").mkdir()
    uploads = (tmp_path / "text.mp4", tmp_path / "a.png", tmp_path / "other" / "a.png")
    uploads[0].write_text("hello")
    for path in uploads[1:]:
        Image.fromarray(pattern()).save(path)
    visit.render(wishes := Wishes(uploads, settings=LENS_ONLY))
    screen = settled(visit, wishes)
    assert "cannot read text.mp4" in screen.picture.message and screen.rendered is None
    assert [line.split(":")[0] for line in screen.status] == ["Done", "Done", "Left out"]
    assert str(root) not in str(screen.status)
    with ZipFile(screen.downloads[0]) as archive:
        assert archive.namelist() == ["a_corrected.png", "2/a_corrected.png"]


def test_cancel_ends_a_render_at_once_and_expiry_leaves_nothing(visit, root, clip):
    settled(visit, wishes := Wishes((clip,), settings=LENS_ONLY))
    visit.render(wishes)
    (render,) = eventually(jobs_apart)
    render.suspend()  # so that it would never finish
    assert visit.screen(replace(wishes, settings={**LENS_ONLY, "strength": 0})).status[-1].startswith("It has the earl")
    visit.cancel()
    assert visit.screen(wishes).status == ("Cancelled",) and not render.is_running()

    visit.expire()
    assert list(root.iterdir()) == [] and visit.screen(wishes).has_expired
    assert "expired" in visit.screen(Wishes()).picture.message
    assert visit.screen(wishes).picture.before  # the same file, given anew


def test_visitors_cannot_name_the_servers_files(visit, clip):
    screen = settled(visit, Wishes((clip,), settings={"lens": str(clip)}))
    assert "no camera" in screen.picture.message and not screen.command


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
    for overlay in OVERLAYS:
        preview = preview_of(frame, 0, footage, choose_lens("hero10", footage), Settings.of(**settings), [overlay])
        notes = [note for note in preview.notes if "overlay is empty" in note and reason in note]
        assert bool(notes) == (overlay in empty) == (difference(preview.before, frame) == 0), overlay
