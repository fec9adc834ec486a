"""Helpers for tests of the two web pages."""

import os
import subprocess
from base64 import b64decode
from contextlib import contextmanager, suppress
from io import BytesIO
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import psutil
from PIL import Image

from tests.conftest import COMMAND
from tests.waiting import eventually, free_port, is_listening

PHONE = {"width": 390, "height": 700}


@contextmanager
def running_demo(scratch, *flags):
    """It finds no ffmpeg program, and keeps its files in `scratch`."""
    port, environment = free_port(), os.environ | {"PATH": str(scratch), "TMPDIR": str(scratch)}
    with subprocess.Popen([*COMMAND, "demo", "--port", str(port), *map(str, flags)], env=environment) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None)
            yield SimpleNamespace(address=f"http://127.0.0.1:{port}", pid=process.pid)
        finally:
            process.terminate()


def opened(page, address):
    """Return the demo's page once its scripts have heard from the server."""
    page.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), lambda route: route.abort())
    page.goto(address)
    page.locator("#stage .caption :not(:empty)").first.wait_for()
    return page


def command(page):
    return page.locator("#command textarea")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def from_data_url(url):
    return np.array(Image.open(BytesIO(b64decode(url.partition(",")[2]))).convert("RGB"))


def until(page, condition):
    """The page's own events are handled meanwhile."""
    return eventually(lambda: page.wait_for_timeout(20) or condition())


def jobs_apart(parent=None):
    """The analyses and renders of a process, or of this one."""
    jobs = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            jobs += [child] if "streamcorrect.workers" in " ".join(child.cmdline()) else []
    return jobs


def drag(page, element, start, end):
    """Between two places, each as shares of the element's width and height."""
    box = element.bounding_box()
    start, end = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def swipe(page, element, by):
    """Move a finger so many pixels from the element's right-hand part."""
    box, devtools = element.bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + 0.8 * box["width"], box["y"] + 0.8 * box["height"]
    devtools.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    for step in range(9):
        finger = {"x": x + by[0] * step / 8, "y": y + by[1] * step / 8}
        devtools.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": [finger]}
        )
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def is_in_view(element):
    return element.evaluate(
        """element => {
            const { top, left, bottom, right, height } = element.getBoundingClientRect();
            return height > 100 && Math.min(top, left) >= 0 && bottom <= innerHeight && right <= innerWidth;
        }"""
    )


def faint_texts(page):
    """Those whose contrast with their background is under WCAG's 4.5:1."""
    return page.evaluate(
        """() => {
            const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
            const linear = (level) => (level <= 10 ? level / 3295 : ((level / 255 + 0.055) / 1.055) ** 2.4);
            const luminance = (layers) => {
                for (paint.fillStyle of ["white", ...layers]) paint.fillRect(0, 0, 1, 1);
                const [red, green, blue] = [...paint.getImageData(0, 0, 1, 1).data].map(linear);
                return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
            };
            const behind = (node) =>
                node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
            const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
            const isFaint = (node) => {
                const ratio = luminance(behind(node)) / luminance([...behind(node), getComputedStyle(node).color]);
                return Math.max(ratio, 1 / ratio) < 4.5;
            };
            return [...document.body.querySelectorAll("*")]
                .filter(hasText)
                .filter((node) => node.checkVisibility({ opacityProperty: true, visibilityProperty: true }))
                .filter((node) => !node.closest(":disabled") && isFaint(node))
                .map((node) => node.textContent);
        }"""
    )
