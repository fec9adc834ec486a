"""Make the README's animation from our own render: python tools/animate_before_after.py"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import streamcorrect
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.sample.clip import write_handheld
from streamcorrect.sample.shaky import RATE

OUTPUT = Path(__file__).parents[1] / "docs" / "images" / "before-after.webp"
WIDTH, HEIGHT = 416, 234  # of each half
GAP = 6
QUALITY = 65


def labelled_frames(path: Path, label: str) -> Iterator[Image.Image]:
    font = ImageFont.load_default(16)
    with open_clip(path) as clip:
        for frame in clip.frames():
            picture = frame.to_image().resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
            draw = ImageDraw.Draw(picture)
            draw.rounded_rectangle((8, 8, 24 + font.getlength(label), 32), 4, "#222")
            draw.text((16, 20), label, "white", font, anchor="lm")
            yield picture


def side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    both = Image.new("RGB", (2 * WIDTH + GAP, HEIGHT), "white")
    both.paste(left)
    both.paste(right, (WIDTH + GAP, 0))
    return both


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        before = Path(folder) / "handheld.mp4"
        write_handheld(before)
        after = streamcorrect.correct(before, stabilise="smooth", horizon=True).output
        first, *rest = map(side_by_side, labelled_frames(before, "Before"), labelled_frames(after, "After"))
    timing = {"duration": round(1000 / RATE), "loop": 0}
    first.save(OUTPUT, save_all=True, append_images=rest, quality=QUALITY, method=6, **timing)
    print(f"{OUTPUT}: {OUTPUT.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
