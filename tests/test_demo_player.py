"""The demo's player and timeline on a folder that is opened in place, in Chromium and in Firefox."""

import re
import shutil
import tomllib

import numpy as np
import pytest

from streamcorrect import Settings, correct
from tests import shaky
from tests.browsing import button, command, drag, faint_texts, from_data_url, opened, running_demo, until
from tests.clips import difference, frames_of, rgb, write_clip
from tests.scenes import selfie
from tests.waiting import eventually

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect

CUT = 30  # the second shot's first frame
STEADIED = 'lens = "hero10"\npeople = "off"\nstabilise = "smooth"\n'
KEYS = "[[key]]\ntime = 0\nzoom = 1\n[[key]]\ntime = 1\nzoom = 1.6\naim = '10,0'\n"


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """Each test has its own copy of one clip, so that they share an analysis and nothing else."""
    card = tmp_path_factory.mktemp("local") / "card"
    card.mkdir()
    frames = [*shaky.frames(shaky.PANNING, CUT), *[np.ascontiguousarray(selfie(30, 150)[0][..., ::-1])] * 20]
    write_clip(card / "a.mp4", frames, audio="aac")
    for name in ("edited", "keyed", "followed"):
        shutil.copy(card / "a.mp4", card / f"{name}.mp4")
    write_clip(card / "turned.mp4", frames[:CUT], matrix=(0, 1, -1, 0))
    for clip in list(card.iterdir()):
        clip.with_suffix(".streamcorrect.toml").write_text(STEADIED + (KEYS if clip.stem in ("a", "turned") else ""))
    return card


@pytest.fixture(scope="module")
def demo(card, tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("scratch"), card) as demo:
        yield demo


@pytest.fixture(scope="module")
def renders(card, tmp_path_factory):
    folder = tmp_path_factory.mktemp("renders")
    reports = {name: correct(card / name, folder, crf=8, preset="ultrafast") for name in ("a.mp4", "turned.mp4")}
    frames = {name: [rgb(frame) for frame in frames_of(report.output)] for name, report in reports.items()}
    return frames | {"turned.mp4": [np.rot90(frame, -1) for frame in frames["turned.mp4"]]}


def shown(page, demo, name):
    opened(page, demo.address)
    button(page, name).click()
    expect(page.locator("#stage b")).to_have_text(name)
    page.locator("[data-shows=canvas] canvas[data-frame]").wait_for()
    return page


def at_frame(page, index):
    expect(page.locator("#stage canvas")).to_have_attribute("data-frame", str(index))


def saved(card, name):
    path = card.with_name("card_corrected") / f"{name}.streamcorrect.toml"
    return tomllib.loads(path.read_text()) if path.exists() else {}


def is_frame(data_url, render, index):
    """Whether a picture is that frame of the render, and clearly neither of its neighbours."""
    errors = [difference(from_data_url(data_url), render[index + step]) for step in (0, -1, 1)]
    return errors[0] < 5 and errors[0] < 0.6 * min(errors[1:])


@pytest.mark.parametrize("name", ["a.mp4", "turned.mp4"])
def test_a_paused_frame_matches_the_render_of_it(browser_page, demo, renders, name):
    page = shown(browser_page, demo, name)
    page.get_by_label("Compare").uncheck()
    for key, index in (("Shift+ArrowRight", 10), ("Shift+ArrowRight", 20), ("ArrowLeft", 19)):
        page.keyboard.press(key)
        at_frame(page, index)
        canvas = page.locator("#stage canvas")
        until(page, lambda c=canvas, i=index: is_frame(c.evaluate("c => c.toDataURL()"), renders[name], i))


def test_it_plays_with_sound_through_a_change_and_a_shot_is_mended_alone(browser_page, demo, card):
    page = shown(browser_page, demo, "edited.mp4")
    canvas, video = page.locator("#stage canvas"), page.locator("#stage video")
    expect(page.locator(".shots button")).to_have_count(2)
    expect(page.locator("#shot")).to_contain_text(re.compile("Shot 1 of 2: straightened, stabilised.*HERO10"))
    plan = canvas.get_attribute("data-plan")
    page.keyboard.press("Space")
    until(page, lambda: video.evaluate("video => video.webkitAudioDecodedByteCount && !video.muted"))
    page.get_by_label("1:1").check()
    expect(canvas).not_to_have_attribute("data-plan", plan)
    expect(canvas).to_have_js_property("width", 270)
    expect(canvas).not_to_have_attribute("data-frame", canvas.get_attribute("data-frame") or "")
    page.keyboard.press("Space")
    expect(video).to_have_js_property("paused", True)

    page.get_by_role("button", name="Shot 2").click()
    page.get_by_label("No", exact=True).check()
    until(page, lambda: saved(card, "edited").get("range") == [{"start": 1, "stabilise": "off"}])
    assert faint_texts(page) == []
    expect(command(page)).to_have_value(re.compile(r"--config \S+edited.streamcorrect.toml"))
    button(page, "Whole clip").click()
    expect(page.get_by_label("Smooth")).to_be_checked()

    # A stretch that reaches into the mended shot splits its range.
    for time, key in (("0.5", "i"), ("1.2", "o")):
        page.get_by_label("Time", exact=True).fill(time)
        page.keyboard.press(key)
    until(page, lambda: [saved(card, "edited").get(name) for name in ("start", "end")] == [0.5, 1.23333])
    button(page, "Change only this part").click()
    page.get_by_label("Full", exact=True).check()
    expect(page.locator(".ranges button")).to_have_text(["frame", "stabilise, frame", "stabilise"])
    for _ in range(5):
        page.keyboard.press("Control+z")
    until(page, lambda: "range" not in saved(card, "edited") and "start" not in saved(card, "edited"))
    button(page, "Redo").click()
    expect(page.locator(".ranges button")).to_have_count(1)


def test_keys_are_set_moved_and_deleted_and_a_settings_file_brings_them_back(browser_page, demo, card, tmp_path):
    page = shown(browser_page, demo, "keyed.mp4")
    zoom = page.get_by_role("spinbutton", name="Zoom")

    def keys():
        return [(round(30 * key["time"]), key["zoom"]) for key in saved(card, "keyed").get("key", ())]

    button(page, "Add key").click()
    page.keyboard.press("Shift+ArrowRight")
    zoom.fill("2")
    until(page, lambda: keys() == [(0, 1), (10, 2)])
    page.get_by_label("Time", exact=True).fill("0")  # leaving the box sets no key
    expect(zoom).to_have_value("1")
    drag(page, page.locator(".track.keys"), (0.2, 0.5), (0.41, 0.5))
    until(page, lambda: keys() == [(0, 1), (20, 2)])
    page.keyboard.press("Shift+ArrowLeft")
    expect(zoom).to_have_value("1.5")
    with page.expect_download() as download:
        page.get_by_text("Download settings").click()
    assert Settings.from_toml(download.value.path()).keys_of("zoom")[1][1] == 2

    page.get_by_label("Key at 0:00.67").click()
    page.keyboard.press("Delete")
    until(page, lambda: keys() == [(0, 1)])
    (tmp_path / "bad.toml").write_text("[[range]]\nstrenght = 0")
    page.locator("#rendered input").set_input_files(tmp_path / "bad.toml")
    expect(page.locator("#stage")).to_contain_text("range 1")
    page.locator("#rendered input").set_input_files(download.value.path())
    expect(page.locator(".keys button")).to_have_count(2)


def test_a_click_chooses_whom_to_follow(browser_page, demo, card):
    page = shown(browser_page, demo, "followed.mp4")
    page.get_by_label("9:16").check()
    page.keyboard.press("ArrowDown")
    at_frame(page, CUT)
    button(page, "Pick someone").click()
    rows, columns = np.nonzero(selfie(30, 150)[1] > 0.5)
    x, y = np.median(columns) / 480, np.median(rows) / 270
    box = (stage := page.locator(".stage.picking[data-shows=video]")).bounding_box()
    stage.click(position={"x": x * box["width"], "y": y * box["height"]})
    assert until(page, lambda: saved(card, "followed").get("follow_at")) == pytest.approx([1, x, y], abs=0.01)
    expect(page.locator("#shot")).to_contain_text("followed")


def test_without_webgl_a_paused_frame_is_corrected_by_the_server(browser_page, demo):
    browser_page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    after = opened(browser_page, demo.address).get_by_alt_text("After")
    expect(after).to_be_visible()
    expect(browser_page.locator("#notes")).to_contain_text("no WebGL")
    first = after.get_attribute("src")
    browser_page.keyboard.press("Shift+ArrowRight")
    expect(after).not_to_have_attribute("src", first)


def test_firefox_plays_pauses_on_the_rendered_frame_and_mends_a_shot(firefox, demo, renders):
    keys = pytest.importorskip("selenium.webdriver").Keys

    def find(selector):
        return firefox.find_element("css selector", selector)

    def click(selector):
        firefox.execute_script("arguments[0].click()", find(selector))

    firefox.get(demo.address)
    canvas = find("[data-shows=canvas] canvas[data-frame]")
    click(".compare")
    find("body").send_keys(keys.SPACE)
    eventually(lambda: int(canvas.get_attribute("data-frame")) > 3)
    find("body").send_keys(keys.SPACE, keys.UP, keys.UP, keys.SHIFT, keys.RIGHT)
    find("canvas[data-frame='10']")
    eventually(
        lambda: is_frame(firefox.execute_script("return arguments[0].toDataURL()", canvas), renders["a.mp4"], 10)
    )

    plan = canvas.get_attribute("data-plan")
    click(".shots button:nth-child(2)")
    click("input[value=full]")
    assert find(".ranges button").text == "frame"
    eventually(lambda: canvas.get_attribute("data-plan") != plan)
    click(".undo")
    find(f"canvas[data-plan='{plan}']")
