"""Helpers for tests of the two web pages."""

from contextlib import suppress

import psutil

from tests.waiting import eventually

PHONE = {"width": 390, "height": 700}


def until(page, condition):
    """The page's own events are handled meanwhile."""
    return eventually(lambda: page.wait_for_timeout(20) or condition())


def jobs_apart(parent=None):
    """The lens searches and renders of a process, or of this one."""
    jobs = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            jobs += [child] if "streamcorrect.jobs.apart" in child.cmdline() else []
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
