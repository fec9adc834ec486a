"""The live page in Chromium. It must always show what is in effect."""

import os
import re
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from streamcorrect.live.pictures import Pictures
from streamcorrect.live.server import serving
from tests.browsing import PHONE, drag, faint_texts, is_in_view, swipe, until
from tests.clips import difference, frames_of, rgb, write_clip
from tests.scenes import selfie
from tests.test_live import fresh_picture, live
from tests.waiting import free_port

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    name = "<img src=x>.mp4" if os.name == "posix" else "a.mp4"
    return write_clip(tmp_path_factory.mktemp("live") / name, [selfie(40)[0]] * 5, rate=5)


@contextmanager
def running(source, *targets, port=0, **settings):
    with live(source, *targets, **{"lens": "hero10"} | settings) as session:
        fresh_picture(session)
        with serving(session, "127.0.0.1", port) as address:
            yield session, address


def becomes(page, session, **wanted):
    until(page, lambda: wanted.items() <= dict(session.switcher.settings).items())


def snapshot(page):
    with page.expect_download() as download:
        page.get_by_text("Snapshot").click()
    return download.value.path()


def test_the_picture_the_snapshot_and_a_refusal(browser_page, source, tmp_path):
    page = browser_page
    with running(source) as (session, address):
        page.goto(address)
        expect(page.locator("#status")).to_have_text("live")
        expect(page.locator("#source")).to_have_text(source.name)
        expect(page.locator("#found")).to_contain_text("HERO10")
        page.get_by_label("Lens").fill("no such camera")
        page.get_by_label("Lens").press("Enter")
        expect(page.locator("#problem")).to_contain_text("no camera that we know")
        expect(page.locator("#problem")).not_to_contain_text("--")
        expect(page.get_by_label("Lens")).to_have_value("hero10")
        assert faint_texts(page) == []

        page.get_by_label("Full").check()
        until(page, lambda: rgb(fresh_picture(session))[0, 240].max() < 10)

        def is_the_output(picture):
            """Not yet, while the picture eases to a new framing or a checked lens."""
            return difference(rgb(frames_of(picture)[0]), rgb(fresh_picture(session))) < 4

        until(page, lambda: is_the_output(snapshot(page)))
        page.set_viewport_size({"width": 480, "height": 270})
        page.goto(f"{address}/picture")
        until(page, lambda: page.screenshot(path=tmp_path / "clean.png") and is_the_output(tmp_path / "clean.png"))


def test_a_second_tabs_changes_reach_the_first_but_spare_its_typing(browser_page, source):
    first, second = browser_page, browser_page.context.new_page()
    with running(source) as (_, address):
        first.goto(address)
        second.goto(address)
        first.get_by_label("Lens").fill("fishe")
        second.get_by_role("slider", name="Strength").fill("0.4")
        second.get_by_label("Locked").check()
        expect(first.get_by_label("Locked")).to_be_checked()
        expect(first.get_by_role("slider", name="Strength")).to_have_value("0.4")
        expect(first.locator("#strength-reading")).to_have_text("40%")
        expect(first.get_by_label("Lens")).to_have_value("fishe")


def test_a_stop_clears_the_readings_and_nothing_is_applied_later(browser_page, source):
    page, port = browser_page, free_port()
    strength = page.get_by_role("slider", name="Strength")
    with running(source, port=port) as (_, address):
        page.goto(address)
        expect(page.locator("#fps")).to_have_text(re.compile("[1-9]"))
        page.get_by_label("Follow people").click()
        expect(page.locator("#problem")).to_contain_text("Follow people needs a narrower frame")
        expect(page.get_by_label("Follow people")).not_to_be_checked()
    # As from a hand that was on it before the page heard of the stop.
    strength.evaluate("slider => { slider.value = 0; slider.dispatchEvent(new Event('change', { bubbles: true })); }")
    expect(page.locator("#status")).to_have_text("stopped")
    expect(page.locator("#fps")).to_have_text("–")
    expect(page.locator("#problem")).to_be_empty()
    expect(strength).to_be_disabled()

    with running(source, port=port, strength=0.8) as (session, _):
        expect(strength).to_have_value("0.8")
        page.get_by_label("Rectangle").check()
        becomes(page, session, frame="rectangle")
        assert session.switcher.settings.strength == 0.8


def test_the_cameras_controls(browser_page, source):
    page = browser_page
    with running(source, stabilise="smooth", smoothness=2) as (session, address):
        page.goto(address)
        expect(page.get_by_label("Calm")).to_have_value("2")
        page.get_by_label("No", exact=True).check()
        becomes(page, session, stabilise="off")
        page.get_by_label("Aim").fill("-20, 5")
        page.get_by_label("Aim").press("Enter")
        page.get_by_label("Zoom").fill("2")
        page.get_by_label("Level the horizon").check()
        page.get_by_label("Locked").check()
        becomes(page, session, stabilise="locked", smoothness=2, aim=(-20, 5, 0), zoom=2, horizon=True)

        page.get_by_label("Size").select_option("1:1")
        until(page, lambda: fresh_picture(session).width == 270)
        page.get_by_label("Full").check()
        becomes(page, session, frame="full", zoom=1, aim=None)
        expect(page.get_by_label("Zoom")).to_be_disabled()


def test_dragging_aims_the_view_and_the_divider_moves_alone(browser_page, source):
    page = browser_page
    with running(source, zoom=2) as (session, address):
        page.goto(address)
        page.wait_for_selector(".aimable canvas[data-frame]")
        drag(page, page.locator("#stage"), (0.5, 0.5), (0.25, 0.5))
        expect(page.get_by_label("Divider")).to_have_value("0.25")
        page.keyboard.press("ArrowRight")
        expect(page.get_by_label("Divider")).to_have_value("0.26")
        assert session.switcher.settings.aim is None

        drag(page, page.locator("#stage"), (0.8, 0.4), (0.6, 0.6))
        expect(page.get_by_label("Aim")).to_have_value(re.compile(r"^[\d.]{2,},[\d.]+$"))  # to the right, and up
        until(page, lambda: session.switcher.settings.aim[0] > 10)
        page.get_by_label("Aim").fill("40,0")
        page.get_by_label("Aim").press("Enter")
        expect(page.locator("#zoom-reading")).to_have_text(re.compile(r"^[3-9]\.\d+× with the aim"))
        page.get_by_role("button", name="Centre").click()
        becomes(page, session, aim=None)

        page.get_by_label("Before and after").uncheck()
        page.reload()
        expect(page.get_by_label("Divider")).to_have_value("0.26")
        expect(page.get_by_label("Before and after")).not_to_be_checked()


def test_the_before_half_is_aimed_with_the_picture(source):
    with live(source, lens="hero10", strength=0, aim="25,0", zoom=2) as session:
        fresh_picture(session)
        halves = (Pictures().jpeg(session.results.value, split) for split in (0, 1))
        assert difference(*(np.array(Image.open(BytesIO(half))) for half in halves)) < 2


def test_a_finger_that_scrolls_does_not_aim(browser_page, source):
    page = browser_page
    page.set_viewport_size(PHONE)
    with running(source) as (session, address):
        page.goto(address)
        page.wait_for_selector(".aimable canvas[data-frame]")
        swipe(page, page.locator("#stage"), (-10, -120))
        page.wait_for_function("scrollY > 0")
        assert session.switcher.settings.aim is None
        # A touch while the page is still gliding only stops it.
        until(page, lambda: session.switcher.settings.aim or swipe(page, page.locator("#stage"), (-80, 0)))


def test_on_a_phone_the_picture_stays_in_view_and_a_recording_keeps_its_size(browser_page, source, tmp_path):
    page = browser_page
    page.set_viewport_size(PHONE)
    with running(source, tmp_path / "out.ts", size="9:16") as (_, address):
        page.goto(address)
        page.get_by_label("Before and after").uncheck()
        assert page.evaluate("scrollY") > 0 and is_in_view(page.locator("#picture"))
        expect(page.get_by_label("Size")).to_be_disabled()
        expect(page.get_by_label("Size")).to_have_value("9:16")
