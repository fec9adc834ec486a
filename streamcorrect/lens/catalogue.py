"""Our own figures for common cameras and modes."""

import tomllib
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from math import log
from typing import Any

from streamcorrect.arrays import Size
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import AnglePolynomial, Rectilinear
from streamcorrect.lens.stretch import STRETCHES, Stretch

FISHEYE_MAKERS = ("GoPro", "Insta360", "Arashi", "DJI Action", "SJCAM", "AKASO", "RunCam", "Caddx")


@dataclass(frozen=True)
class Entry:
    camera: str
    mode: str
    lens: Lens  # without stabilisation
    zoom: dict[str, float]  # by kind of stabilisation

    @property
    def name(self) -> str:
        return f"{self.camera} {self.mode}"

    def lens_for(self, size: Size, pixel_aspect: float, stabilisation: str) -> Lens:
        """Frames of another shape are taken for a crop of the sensor, or, in a stretched mode, for a resized whole."""
        lens = self.lens.zoomed(self.zoom.get(stabilisation, 1))
        if fitted := lens.fitted(size, pixel_aspect):
            return fitted
        lens = lens.transposed() if size[0] * pixel_aspect < size[1] else lens
        return lens.scaled(size) if lens.stretch else lens.cut_to(size, pixel_aspect)

    def mismatch(self, size: Size, pixel_aspect: float) -> float:
        """How far frames are from this entry's shape, whichever way up, as a logarithm."""
        return abs(abs(log(size[0] * pixel_aspect / size[1])) - log(self.lens.size[0] / self.lens.size[1]))


@cache
def entries() -> list[Entry]:
    table = tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text(encoding="utf-8"))
    return [
        Entry(camera, mode, _lens(row, mode, _stretch(camera, mode)), row["zoom"])
        for row in table["lens"]
        for camera in row["cameras"]
        for mode in row["modes"]
    ]


def names() -> list[str]:
    return list(dict.fromkeys(entry.name for entry in entries()))


def _stretch(camera: str, mode: str) -> Stretch | None:
    return STRETCHES.get(f"gopro6_{mode}" if "HERO6" in camera else f"gopro_{mode}")


def _lens(row: dict[str, Any], mode: str, stretch: Stretch | None) -> Lens:
    size, (a, b, c, d) = (row["size"][0], row["size"][1]), row["angle"]
    focal = size[0] / 2 / a
    projection = Rectilinear() if mode == "linear" else AnglePolynomial((1, 0, b / a**3, 0, c / a**5, 0, d / a**7))
    lens = Lens(size, (focal, focal), frame_centre(size), projection)
    if stretch:
        return replace(lens.scaled((round(size[0] * stretch.widening), size[1])), stretch=stretch)
    return lens
