"""Helpers for tests of the two web pages."""

PHONE = {"width": 390, "height": 700}


def drag(page, element, start, end):
    """Between two places, each as shares of the element's width and height."""
    box = element.bounding_box()
    start, end = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def is_in_view(element):
    return element.evaluate(
        """element => {
            const { top, left, bottom, right, height } = element.getBoundingClientRect();
            return height > 100 && Math.min(top, left) >= 0 && bottom <= innerHeight && right <= innerWidth;
        }"""
    )
