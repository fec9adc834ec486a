"""How often burnt-in text is found, and how often a scene is taken for it."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from common import FOV, show
from PIL import Image, ImageDraw, ImageFont

from streamcorrect import Lens
from streamcorrect.analysis.burnt_in import find_burnt_in
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import from_array
from streamcorrect.research.evaluation.cases import pictures_in, read_rgb
from streamcorrect.research.training.pictures import panorama_view

LENS = Lens.fisheye((1280, 720), FOV)
RANDOM = np.random.default_rng(0)
TEXTS = ("2024/05/17 14:03:59", "07-27-2018 Fri 04:11:10 PM", "087 km/h", "63 MPH N37.7749 W122.4194", "Front door")


def boxes_in(rgb: Array) -> Array:
    return find_burnt_in(from_array(rgb), Footage(rgb.shape[1::-1]))


def share_found(rgb: Array, is_outlined: bool) -> float:
    """Of the length of a random white stamp near the top or bottom, after JPEG compression."""
    image, text = Image.fromarray(rgb), str(RANDOM.choice(TEXTS))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(round(RANDOM.uniform(0.027, 0.055) * image.height))
    width, height = draw.textbbox((0, 0), text, font)[2:]
    place = (
        RANDOM.choice([0.02, 0.5, 0.98]) * (image.width - width),
        RANDOM.choice([0.02, 0.97]) * (image.height - height),
    )
    draw.text(place, text, "white", font, stroke_width=is_outlined, stroke_fill="black")
    (left, top), (right, bottom) = 2 * np.reshape(draw.textbbox(place, text, font), (2, 2)) / image.size - 1
    compressed = cv2.imencode(".jpg", np.array(image), [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    boxes = boxes_in(np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR)))
    ends = boxes[(boxes[:, 0, 1] < bottom) & (boxes[:, 1, 1] > top), :, 0].clip(left, right)
    return float(np.ptp(ends) / (right - left)) if len(ends) else 0.0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with train/ and eval/")
    panoramas = pictures_in(parser.parse_args().data / "eval" / "panoramas")
    rays = LENS.rays(to_pixels(unit_grid(LENS.size), LENS.size)).astype(np.float32)
    views = [panorama_view(panorama, rays, RANDOM) for panorama in map(read_rgb, panoramas) for _ in range(25)]
    counts = {
        "white, outlined": sum(share_found(view, True) > 0.9 for view in views),
        "white, plain": sum(share_found(view, False) > 0.9 for view in views),
        "none": sum(len(boxes_in(view)) > 0 for view in views),
    }
    show("Burnt-in text", [{"text": name, "views": str(len(views)), "found in": str(n)} for name, n in counts.items()])
