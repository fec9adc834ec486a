"""The demo in Chromium, with no ffmpeg program to be found. It must always show one file and one set of settings."""

import os
import re
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit
from zipfile import ZipFile

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests.browsing import PHONE, drag, faint_texts, is_in_view, jobs_apart, until
from tests.clips import difference, frames_of, rgb, tag_as_gopro, write_clip
from tests.conftest import COMMAND
from tests.scenes import selfie
from tests.waiting import eventually, free_port, is_listening, program

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect


@contextmanager
def running(scratch, *flags):
    port, environment = free_port(), os.environ | {"PATH": str(scratch), "TMPDIR": str(scratch)}
    with subprocess.Popen([*COMMAND, "demo", "--port", str(port), *flags], env=environment) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None)
            yield SimpleNamespace(address=f"http://127.0.0.1:{port}", pid=process.pid)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running(tmp_path_factory.mktemp("demo"), "--limit", "1") as demo:
        yield demo


@pytest.fixture
def ride(tmp_path):
    clip = write_clip(tmp_path / "ride.mp4", [selfie(40)[0]] * 20)
    return tag_as_gopro(clip, MINF="HERO10 Black", VFOV="W", EISE="N")


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(selfie(40)[0]).save(path := tmp_path / ("<img src=x>.png" if os.name == "posix" else "a.png"))
    return path


def opened(page, address):
    page.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), lambda route: route.abort())
    page.goto(address)
    expect(page.locator("#stage")).to_contain_text("Add a clip")
    return page


def add(page, *files):
    page.locator("#upload input[type=file]").first.set_input_files(files)


def replace_with(page, *files):
    page.locator("#upload").get_by_label("Clear").click()
    expect(page.locator("#upload")).to_contain_text("Drop File")
    add(page, *files)


def command(page):
    return page.locator("#command textarea")


def test_from_an_upload_to_a_render_that_goes_with_its_settings(browser_page, demo, ride):
    page, hosts = browser_page, set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    add(opened(page, demo.address), ride)
    expect(page.locator("#found")).to_contain_text("HERO10 Black wide")
    shown = page.get_by_alt_text("After").get_attribute("src")
    page.get_by_label("Rectangle").check()
    expect(page.get_by_alt_text("After")).not_to_have_attribute("src", shown)
    expect(command(page)).to_have_value(re.compile("ride.mp4.*--frame=rectangle"))

    page.get_by_label("Smooth").check()
    page.get_by_role("button", name="Render").click()
    page.locator("#original video").wait_for()
    page.locator("#preview video").evaluate("video => { video.muted = true; return video.play(); }")
    for player in ("#preview", "#original"):  # the second plays along
        page.wait_for_function(f"document.querySelector('{player} video').currentTime > 0.2")
    expect(page.locator("#right a[download]")).to_have_count(1)  # nothing saves a reduced copy
    with page.expect_download() as download:
        page.locator("#download a[download]").click()
    frames = frames_of(download.value.path())
    assert len(frames) == 20 and difference(rgb(frames[0]), selfie(40)[0]) > 5

    def lose_the_answer(route):
        answer = route.fetch().json()
        route.fulfill(json=answer | {"data": [{"__type__": "update"}] * len(answer["data"])})

    page.route("**/run/predict*", lose_the_answer, times=1)
    with page.expect_response("**/run/predict*"):
        page.get_by_label("Crop").check()
    page.get_by_label("Mesh").check()
    expect(command(page)).not_to_have_value(re.compile("rectangle"))
    expect(page.locator("#status")).to_contain_text("changed since the last render")
    expect(page.locator("#preview video, #download a")).to_have_count(0)
    assert hosts <= {"127.0.0.1", None}


def test_the_box_and_the_picture_name_the_same_file(browser_page, demo, photo, tmp_path):
    page = opened(browser_page, demo.address)
    (tmp_path / "big.mp4").write_bytes(bytes(2 << 20))
    (tmp_path / "text.mp4").write_text("hello")
    add(page, tmp_path / "big.mp4")
    expect(page.locator(".toast-body").first).to_contain_text("size")
    add(opened(page, demo.address), photo)
    expect(page.locator("#stage b")).to_have_text(re.compile("png$"))
    replace_with(page, tmp_path / "text.mp4")
    expect(page.locator("#stage")).to_contain_text("cannot read text.mp4")
    expect(page.get_by_alt_text("Before")).to_be_hidden()
    expect(page.get_by_role("button", name="Render")).to_be_disabled()

    page.get_by_role("button", name="Example clip").click()
    expect(page.locator("#upload")).to_contain_text("handheld")
    expect(page.locator("#upload")).not_to_contain_text("text")
    expect(page.locator("#stage b")).to_have_text("handheld.mp4")
    expect(command(page)).to_have_value(re.compile("--stabilise=smooth --horizon"))
    page.locator("#upload").get_by_label("Clear").click()
    expect(page.locator("#stage")).to_contain_text("Add a clip")


def test_a_lens_search_holds_up_nobody_and_its_file_can_be_replaced(browser_page, demo, ride, photo):
    page, other = opened(browser_page, demo.address), opened(browser_page.context.new_page(), demo.address)
    until(page, lambda: not jobs_apart(demo.pid))
    add(page, photo)
    (search,) = until(page, lambda: jobs_apart(demo.pid))
    search.suspend()  # so that it would never finish
    add(other, ride)
    expect(other.get_by_alt_text("After")).to_be_visible()
    expect(page.locator("#stage")).to_contain_text("Looking for the lens")
    expect(page.get_by_alt_text("Before")).to_be_visible()

    replace_with(page, ride)
    expect(page.locator("#found")).to_contain_text("HERO10")
    expect(page.locator(".toast-body, #stage .problem")).to_have_count(0)
    assert not search.is_running()


def test_the_controls_and_their_messages(browser_page, demo, photo):
    add(page := opened(browser_page, demo.address), photo)
    lens = page.get_by_role("combobox", name="Lens")
    lens.fill("nonesuch")
    lens.press("Enter")
    expect(page.locator("#stage")).to_contain_text("no camera that we know")
    expect(page.locator("#stage")).not_to_contain_text("--")
    lens.fill("")
    lens.press_sequentially("hero7")
    lens.press("Enter")
    expect(page.locator("#found")).to_contain_text(re.compile("HERO7.* wide"))
    page.get_by_label("Follow people").check()
    expect(page.locator("#stage")).to_contain_text("Follow people needs a narrower frame")
    page.get_by_label("Follow people").uncheck()
    page.get_by_role("radio", name="Off").check()
    page.get_by_label("Flow").check()
    expect(page.locator("#notes")).to_contain_text("The Flow overlay is empty: People is “Off”")

    page.get_by_label("Divider").press("Home")
    page.get_by_label("Divider").press("ArrowRight")
    expect(page.get_by_alt_text("Before")).to_have_css("clip-path", re.compile("99%"))
    drag(page, page.locator("#stage .stage"), (0.8, 0.4), (0.7, 0.5))
    expect(command(page)).to_have_value(re.compile(r"--lens=hero7 .*--aim=1[\d.]+,[\d.]+,0"))
    page.get_by_label("Full").check()
    expect(command(page)).to_have_value(re.compile(r"--frame=full --people=off$"))

    page.add_style_tag(content="* { transition: none !important; }")
    assert faint_texts(page) == []
    page.evaluate("document.body.classList.add('dark')")
    assert faint_texts(page) == []


def test_a_batch_of_upright_photos_that_no_browser_reads_on_a_phone(browser_page, demo, tmp_path):
    upright = Image.fromarray(np.rot90(selfie(40)[0]))
    upright.save(tmp_path / "a.tiff")
    pillow_heif.from_pillow(upright.resize((240, 426))).save(tmp_path / "b.heic")
    add(page := opened(browser_page, demo.address), tmp_path / "a.tiff", tmp_path / "b.heic")
    picture = page.get_by_alt_text("After", exact=True).first
    until(page, lambda: is_in_view(picture) and (box := picture.bounding_box())["height"] > box["width"])
    page.set_viewport_size(PHONE)
    page.get_by_label("Mesh").check()
    assert page.evaluate("scrollY") > 0 and is_in_view(picture)

    page.get_by_role("button", name="Render 2 files").click()
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 270)
    page.get_by_label("File shown").click()
    page.get_by_role("option", name="b.heic").click()
    expect(page.locator("#stage b")).to_have_text("b.heic")
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 240)
    with page.expect_download() as download:
        page.locator("#download a[download]").first.click()
    with ZipFile(download.value.path()) as archive:
        assert archive.namelist() == ["a_corrected.tiff", "b_corrected.heic"]


def test_a_webcams_recording(browser_page, demo):
    faked = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-background-networking"]
    chromium = browser_page.context.browser.browser_type
    with chromium.launch(executable_path=program("chromium"), args=[*faked, "--disable-gpu"]) as browser:
        page = opened(browser.new_page(), demo.address)
        page.get_by_role("tab", name="Webcam").click()
        page.get_by_text("Click to Access Webcam").click()
        page.get_by_label("start recording").click()
        page.locator("#webcam").get_by_title("stop recording").wait_for()
        page.locator("#webcam video").first.evaluate(
            """async (video) => {
                for (let count = 0; count < 20; count++) await new Promise((go) => video.requestVideoFrameCallback(go));
            }"""
        )
        page.locator("#webcam").get_by_title("stop recording").click()
        expect(page.get_by_alt_text("After")).to_be_visible()
        expect(command(page)).to_have_value(re.compile(r"\.webm -o \S+\.mp4"))
        expect(page.locator("#upload").get_by_text("webm")).to_be_visible()
        expect(page.get_by_text("Time, seconds")).to_be_visible()
        expect(page.locator(".toast-body")).to_have_count(0)


def test_expiry_is_told_and_leaves_no_file(browser_page, photo, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with running(scratch, "--keep", "0.03") as demo:
        add(page := opened(browser_page, demo.address), photo)
        expect(page.locator("#stage")).to_contain_text("expired")
        expect(page.locator("#upload")).to_contain_text("Drop File")
        expect(command(page)).to_have_value("")
        until(page, lambda: not any(name.endswith(".png") for *_, names in os.walk(scratch) for name in names))
