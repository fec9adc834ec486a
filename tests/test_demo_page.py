"""The demo's files, controls and renders in Chromium. Nothing that a visitor has done may be lost."""

import os
import re
from urllib.parse import urlsplit
from zipfile import ZipFile

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests.browsing import (
    PHONE,
    button,
    command,
    drag,
    faint_texts,
    is_in_view,
    jobs_apart,
    opened,
    running_demo,
    until,
)
from tests.clips import difference, frames_of, rgb, tag_as_gopro, write_clip
from tests.scenes import selfie
from tests.waiting import program

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo"), "--limit", "5") as demo:
        yield demo


@pytest.fixture
def ride(tmp_path):
    clip = write_clip(tmp_path / "ride.mp4", [selfie(40)[0]] * 10)
    return tag_as_gopro(clip, MINF="HERO10 Black", VFOV="W", EISE="N")


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(selfie(40)[0]).save(path := tmp_path / ("<img src=x>.png" if os.name == "posix" else "a.png"))
    return path


def add(page, *files):
    expect(page.locator("#upload")).to_contain_text("Drop File")
    page.locator("#upload input[type=file]").first.set_input_files(files)


def names(page):
    return page.locator(".files .name")


def set_lens(page, name):
    page.get_by_role("combobox", name="Lens").fill(name)
    page.get_by_role("combobox", name="Lens").press("Enter")


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path()


def test_from_an_upload_to_a_render_that_outlasts_a_reload_and_a_change(browser_page, demo, ride):
    page, hosts = browser_page, set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    add(opened(page, demo.address), ride)
    expect(page.locator("#found")).to_contain_text("HERO10 Black wide")
    page.route("**/settings", lambda route: route.abort(), times=1)  # it is sent again
    page.get_by_label("Rectangle").check()
    expect(command(page)).to_have_value(re.compile("ride.mp4.*--frame=rectangle"))
    button(page, "Render").click()
    expect(button(page, "Render")).to_be_disabled()

    page.reload()
    expect(page.get_by_label("Rectangle")).to_be_checked()
    expect(page.locator("#preview")).to_have_js_property("videoWidth", 480)
    page.get_by_label("Crop", exact=True).check()
    expect(page.locator("#status")).to_contain_text("changed since its render")
    expect(page.locator("#preview")).to_be_hidden()
    frames = frames_of(downloaded(page, page.get_by_role("link", name="earlier settings")))
    assert len(frames) == 10 and difference(rgb(frames[0]), selfie(40)[0]) > 5
    assert hosts <= {"127.0.0.1", None}


def test_files_are_added_to_the_list_and_an_example_keeps_its_settings(browser_page, demo, tmp_path):
    page = opened(browser_page, demo.address)
    (tmp_path / "big.mp4").write_bytes(bytes(6 << 20))
    (tmp_path / "text.mp4").write_text("hello")
    add(page, tmp_path / "big.mp4")
    expect(page.locator(".toast-body").first).to_contain_text("size")
    add(opened(page, demo.address), tmp_path / "text.mp4")
    expect(page.locator("#stage")).to_contain_text("cannot read text.mp4")
    expect(button(page, "Render")).to_be_disabled()

    button(page, "Example clip").click()
    expect(command(page)).to_have_value(re.compile("handheld.* --stabilise=smooth --horizon"))
    expect(page.get_by_label("Level the horizon")).to_be_checked()
    add(page, write_clip(tmp_path / "mine.mp4", count=1))
    expect(command(page)).to_have_value(re.compile(r"mine_corrected.mp4$"))
    expect(page.get_by_label("Level the horizon")).not_to_be_checked()
    expect(names(page)).to_have_text(["text.mp4", "handheld.mp4", "mine.mp4"])
    expect(page.locator("#stage .problem")).to_have_count(0)
    assert "common.upload" not in page.content()
    for name in ("handheld.mp4", "text.mp4", "mine.mp4"):
        button(page, f"Remove {name}").click()
        expect(button(page, name)).to_have_count(0)
    expect(page.locator("#stage")).to_contain_text("Add a clip")


def test_a_lens_search_holds_up_nobody_and_its_file_can_be_removed(browser_page, demo, ride, photo):
    page, other = opened(browser_page, demo.address), opened(browser_page.context.new_page(), demo.address)
    until(page, lambda: not jobs_apart(demo.pid))
    add(page, photo)
    (search,) = until(page, lambda: jobs_apart(demo.pid))
    search.suspend()  # so that it would never finish
    add(other, ride)
    expect(other.locator("#found")).to_contain_text("HERO10")
    expect(page.locator("#stage")).to_contain_text("Looking for the lens")
    expect(page.get_by_alt_text("Before")).to_be_visible()
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#stage")).to_contain_text("Add a clip")
    assert not search.is_running()


def test_the_controls_and_their_messages(browser_page, demo, photo):
    set_lens(page := opened(browser_page, demo.address), "nonesuch")
    add(page, photo)
    expect(page.locator("#stage")).to_contain_text("no camera that we know")
    expect(page.locator("#stage")).not_to_contain_text("--")
    set_lens(page, "hero7")
    expect(page.locator("#found")).to_contain_text(re.compile("HERO7.* wide"))
    page.get_by_label("Follow people").check()
    expect(page.locator("#stage")).to_contain_text("Follow people needs a narrower frame")
    page.get_by_label("Follow people").uncheck()
    page.get_by_role("radio", name="Off").check()
    page.get_by_label("Flow").check()
    expect(page.locator("#notes")).to_contain_text("The Flow overlay is empty: People is “Off”")
    page.get_by_label("As shot").press("Tab")
    expect(page.get_by_role("listbox")).to_have_count(0)

    page.get_by_label("Divider").press("Home")
    page.get_by_label("Divider").press("ArrowRight")
    expect(page.get_by_alt_text("Before")).to_have_css("clip-path", re.compile("99%"))
    drag(page, page.locator("#stage .stage"), (0.8, 0.4), (0.7, 0.5))
    expect(command(page)).to_have_value(re.compile(r"--lens=hero7 .*--aim=1[\d.]+,[\d.]+,0"))
    expect(page.get_by_text(re.compile(r"Zoom: 1\.\d+× with the aim"))).to_be_visible()
    button(page, "Centre").click()
    expect(command(page)).to_have_value(re.compile(r"--people=off$"))
    page.get_by_role("spinbutton", name="Strength").fill("0.5")
    expect(command(page)).to_have_value(re.compile(r"--strength=0.5"))
    page.locator("#slider-strength").get_by_role("button").click()
    expect(command(page)).not_to_have_value(re.compile(r"--strength"))
    page.get_by_role("spinbutton", name="Zoom").fill("2")
    expect(command(page)).to_have_value(re.compile(r"--zoom=2$"))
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
    set_lens(page := opened(browser_page, demo.address), "none")
    add(page, tmp_path / "a.tiff", tmp_path / "b.heic")
    picture = page.get_by_alt_text("After", exact=True)
    until(page, lambda: is_in_view(picture) and (box := picture.bounding_box())["height"] > box["width"])
    page.set_viewport_size(PHONE)
    page.get_by_label("1:1").check()
    assert page.evaluate("scrollY") > 0 and is_in_view(picture)

    button(page, "Render all 2").click()
    expect(page.locator("#photo")).to_have_js_property("naturalWidth", 270)
    button(page, "b.heic").click()
    expect(page.locator("#photo")).to_have_js_property("naturalHeight", 240)
    with ZipFile(downloaded(page, page.get_by_role("link", name="ZIP"))) as archive:
        assert archive.namelist() == ["a_corrected.tiff", "b_corrected.heic"]


def test_a_webcams_recordings_are_whole_and_each_is_kept(browser_page, demo):
    faked = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-background-networking"]
    chromium = browser_page.context.browser.browser_type
    with chromium.launch(executable_path=program("chromium"), args=[*faked, "--disable-gpu"]) as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        page.add_init_script(
            """window.recorded = 0;
            window.MediaRecorder = class extends MediaRecorder {
                start() {
                    this.addEventListener("dataavailable", ({ data }) => (window.recorded += data.size));
                    super.start(100);
                }
            };
            const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
            navigator.mediaDevices.getUserMedia = ({ audio }) => ask({ audio, video: { width: 160, height: 90 } });"""
        )
        set_lens(opened(page, demo.address), "fisheye:120")
        for count in (1, 2):
            page.evaluate("recorded = 0")
            button(page, "Webcam").click()
            button(page, "Record").click()
            page.wait_for_function("recorded > 20000")
            button(page, "Stop").click()
            expect(names(page)).to_have_count(count)
        expect(names(page).last).to_have_attribute("aria-pressed", "true")
        expect(command(page)).to_have_value(re.compile(r"\.webm -o \S+\.mp4"))
        video = page.locator("#stage video")
        source = until(page, lambda: video.get_attribute("src")).rpartition("/")[0] + "/source"
        assert len(page.request.get(source).body()) == page.evaluate("recorded")
        button(page, "Render").click()
        expect(page.locator("#status")).to_contain_text("Done")
        expect(page.locator("#status")).not_to_contain_text("transparency")
        with av.open(downloaded(page, page.locator("#download a"))) as output:
            assert output.streams.audio and output.streams.video


def test_expiry_is_told_and_leaves_no_file(browser_page, photo, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with running_demo(scratch, "--keep", "0.03") as demo:
        add(page := opened(browser_page, demo.address), photo)
        expect(page.locator("#stage")).to_contain_text("expired")
        expect(names(page)).to_have_count(0)
        expect(command(page)).to_have_value("")
        until(page, lambda: not any(name.endswith(".png") for *_, names in os.walk(scratch) for name in names))
