"""The pages' files and controls in Firefox. Its player is tested beside Chromium's."""

import re

import pytest
from PIL import Image

from tests.browsing import running_demo
from tests.clips import write_clip
from tests.scenes import selfie
from tests.test_live_page import running
from tests.waiting import eventually

pytest.importorskip("gradio")
webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def value(self, selector):
        return self.find(selector).get_property("value")

    def labelled(self, label):
        return self.browser.find_element("xpath", f"//label[normalize-space()='{label}']//input")

    def click(self, element):
        self.browser.execute_script("arguments[0].click()", element)

    def press(self, label):
        self.click(self.browser.find_element("xpath", f"//button[normalize-space()='{label}' and not(@disabled)]"))

    def add(self, path):
        self.browser.execute_script(
            "arguments[0].style.display = 'block'", box := self.find("#upload input[type=file]")
        )
        box.send_keys(str(path))

    def names(self):
        return self.browser.execute_script(
            "return [...document.querySelectorAll('.files .name')].map((n) => n.innerText)"
        )

    def command_has(self, pattern):
        eventually(lambda: re.search(pattern, self.value("#command textarea")))

    def drag(self, selector, pixels):
        """Drag from the right-hand part, clear of the divider."""
        element = self.find(selector)
        actions = webdriver.ActionChains(self.browser).move_to_element_with_offset(
            element, element.size["width"] // 3, 0
        )
        actions.click_and_hold().move_by_offset(pixels // 2, 0).move_by_offset(pixels // 2, 0).release().perform()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo")) as demo:
        yield demo


@pytest.fixture
def page(firefox, demo, tmp_path):
    """The demo, with one photo in it."""
    page = Page(firefox, demo.address)
    page.find("#stage .caption :not(:empty)")
    page.find("#lens input").send_keys("fisheye:120", Keys.ENTER)
    Image.fromarray(selfie(40)[0]).save(tmp_path / "a.png")
    page.add(tmp_path / "a.png")
    assert page.find("#found:not(:empty)").text.startswith("fisheye:120")
    return page


def test_uploads_recordings_and_renders_outlast_a_reload_and_another_files_removal(page):
    page.press("Render")
    page.find("#download a")
    page.press("Webcam")
    camera = page.find(".recorder video")
    eventually(lambda: camera.get_property("currentTime"))
    page.press("Record")
    began = camera.get_property("currentTime")
    eventually(lambda: camera.get_property("currentTime") > began + 1)
    page.press("Stop")
    page.find(".files li:nth-child(2) [aria-pressed=true]")

    page.browser.refresh()
    page.find("#stage video[src$=proxy]")
    assert page.value("#lens input") == "fisheye:120"
    page.press("Render")
    page.browser.find_element("xpath", "//button[normalize-space()='Render' and @disabled]")
    page.find("#download a[download$='.mp4']")
    assert "transparency" not in page.find("#status").text
    page.click(page.find(".files li:nth-child(2) [aria-label^=Remove]"))
    eventually(lambda: page.find("#photo").get_property("naturalWidth") == 480)
    assert page.find("#download a").text == "a_corrected.png"


def test_an_aim_shows_its_zoom_and_an_example_keeps_its_settings(page, tmp_path):
    page.find("#stage .stage img.after:not([hidden])")
    page.drag("#stage .stage", -80)
    page.command_has(r"--aim=[\d.]+,")
    page.browser.find_element("xpath", "//*[contains(text(), 'with the aim')]")
    page.press("Centre")
    page.command_has("--lens=fisheye:120$")
    page.labelled("As shot").send_keys(Keys.TAB)
    assert not page.browser.execute_script("return document.querySelector('[role=listbox]')")

    page.press("Example clip")
    page.command_has("handheld.* --stabilise=smooth --horizon")
    page.add(write_clip(tmp_path / "mine.mp4", count=1))
    page.command_has("mine_corrected.mp4( --lens=\\S+)?$")
    assert page.names() == ["a.png", "handheld.mp4", "mine.mp4"]
    assert not page.labelled("Level the horizon").is_selected()
    assert "common.upload" not in page.browser.page_source


def test_the_live_page_aims_by_dragging_and_remembers_its_divider(firefox, tmp_path):
    source = write_clip(tmp_path / "a.mp4", [selfie(40)[0]] * 5, rate=5)
    with running(source, zoom=2) as (session, address):
        page = Page(firefox, address)
        page.find(".aimable canvas[data-frame]")
        page.drag("#stage", -120)
        eventually(lambda: (session.switcher.settings.aim or [0])[0] > 3)
        page.find("#split").send_keys(Keys.HOME, Keys.RIGHT)
        firefox.refresh()
        eventually(lambda: page.value("#split") == "0.01")
