"""The Gradio page, from upload to a video that plays."""

import re
import shlex
from urllib.parse import urlsplit

import pytest

from streamcorrect import LensError, Settings
from streamcorrect.media.reader import open_clip
from streamcorrect.plan.overlays import OVERLAYS
from streamcorrect.web.workbench import Cancelled, Workbench
from tests.clips import LENS_ONLY, difference, frames_of, rgb, tag_as_gopro, write_clip
from tests.conftest import COMMAND
from tests.scenes import selfie
from tests.waiting import eventually, free_port, is_listening


def test_the_command_shown_makes_the_same_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench = Workbench(write_clip(tmp_path / "-it's $(a) clip.mp4"), tmp_path)
    settings = Settings.of(lens="GoPro HERO8 Black wide", strength=0.5, frame="full")
    output = bench.render(settings, lambda share: None).report.output
    assert cli(*shlex.split(bench.command(settings))[1:]).status == 0
    assert (tmp_path / output.name).read_bytes() == output.read_bytes()


def test_the_preview_of_a_ten_bit_master_suits_browsers(tmp_path):
    bench = Workbench(write_clip(tmp_path / "in.mov", codec="libx265", pix_fmt="yuv422p10le"), tmp_path)
    render = bench.render(Settings(**LENS_ONLY), lambda share: None)
    with open_clip(render.preview) as preview, open_clip(render.report.output) as full:
        assert (preview.codec, preview.first.format.name, full.first.format.name) == ("h264", "yuv420p", "yuv422p10le")
    assert (content := render.preview.read_bytes()).index(b"moov") < content.index(b"mdat")


def test_cancel_and_close_leave_nothing(clip, tmp_path):
    bench = Workbench(clip, tmp_path)
    with pytest.raises(Cancelled):
        bench.render(Settings(**LENS_ONLY), lambda share: bench.cancel.set())
    assert list(bench.source.parent.iterdir()) == [bench.source]
    with pytest.raises(LensError, match="no camera"):
        bench.lens(str(clip))  # visitors cannot name the server's files
    bench.close()
    assert list(tmp_path.iterdir()) == [clip]


def test_each_overlay_draws_something(tmp_path):
    bench, settings = Workbench(write_clip(tmp_path / "in.mp4", [selfie(40)[0]] * 3), tmp_path), Settings(lens="hero10")
    plain = bench.preview(settings, 0, [])[1]
    assert all(difference(bench.preview(settings, 0, [overlay])[1], plain) > 0.3 for overlay in OVERLAYS)


def test_the_page_in_a_browser(browser_page, spawn, tmp_path):
    pytest.importorskip("gradio")
    from playwright.sync_api import expect

    port, page, hosts = free_port(), browser_page, set()
    spawn(*COMMAND, "demo", "--port", port, "--limit", "1")
    source = tag_as_gopro(
        write_clip(tmp_path / "ride.mp4", [selfie(40)[0]] * 20), MINF="HERO10 Black", VFOV="W", EISE="N"
    )
    (tmp_path / "big.mp4").write_bytes(bytes(2 << 20))
    (tmp_path / "text.mp4").write_text("hello")
    eventually(lambda: is_listening(port))
    page.route("**/*", lambda route: route.continue_() if "//127.0.0.1:" in route.request.url else route.abort())
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))

    for name, words in (("big.mp4", "size"), ("text.mp4", "cannot read text.mp4")):
        page.goto(f"http://127.0.0.1:{port}")
        page.locator("#upload input[type=file]").set_input_files(tmp_path / name)
        expect(page.locator(".toast-body").first).to_contain_text(words)
    page.reload()
    page.locator("#upload input[type=file]").set_input_files(source)
    expect(page.get_by_label("Lens found, and why")).to_have_value(re.compile("HERO10 Black wide"))
    shown = page.locator("#slider img").last.get_attribute("src")
    page.get_by_label("Rectangle").check()
    expect(page.locator("#slider img").last).not_to_have_attribute("src", shown)
    expect(page.locator("#command textarea")).to_have_value(re.compile("ride.mp4.*--frame=rectangle"))

    page.get_by_role("button", name="Render").click()
    page.locator("#preview video").evaluate("video => { video.muted = true; return video.play(); }")
    page.wait_for_function("document.querySelector('#preview video').currentTime > 0.2")
    with page.expect_download() as download:
        page.locator("#download a[download]").click()
    frames = frames_of(download.value.path())
    assert len(frames) == 20 and difference(rgb(frames[0]), selfie(40)[0]) > 5

    other = page.context.browser.new_page()
    other.route("**/*", lambda route: route.continue_() if "//127.0.0.1:" in route.request.url else route.abort())
    other.goto(page.url)
    expect(other.get_by_role("button", name="Render")).to_be_disabled()
    assert hosts <= {"127.0.0.1", None}
