"""Our own figures for common cameras and modes."""

import tomllib
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from streamcorrect.arrays import Size
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import AnglePolynomial, Rectilinear
from streamcorrect.lens.stretch import HYPERVIEW, SUPERVIEW

FISHEYE_MAKERS = ("GoPro", "Insta360", "Arashi", "DJI Action", "SJCAM", "AKASO", "RunCam", "Caddx")
_STRETCHED_MODES = {"superview": SUPERVIEW, "hyperview": HYPERVIEW}


@dataclass(frozen=True)
class Entry:
    camera: str
    mode: str
    lens: Lens  # without stabilisation
    zoom: dict[str, float]  # by kind of stabilisation

    @property
    def name(self) -> str:
        return f"{self.camera} {self.mode}"

    def lens_for(self, size: Size, pixel_aspect: float, stabilisation: str) -> Lens | None:
        return self.lens.zoomed(self.zoom.get(stabilisation, 1)).fitted(size, pixel_aspect)


@cache
def entries() -> list[Entry]:
    table = tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text(encoding="utf-8"))
    return [
        Entry(camera, mode, _lens(mode, (row["size"][0], row["size"][1]), *row["angle"]), row["zoom"])
        for row in table["lens"]
        for camera in row["cameras"]
        for mode in row["modes"]
    ]


def names() -> list[str]:
    return list(dict.fromkeys(entry.name for entry in entries()))


def _lens(mode: str, size: Size, a: float, b: float, c: float, d: float) -> Lens:
    focal = size[0] / 2 / a
    projection = Rectilinear() if mode == "linear" else AnglePolynomial((1, 0, b / a**3, 0, c / a**5, 0, d / a**7))
    lens = Lens(size, (focal, focal), frame_centre(size), projection)
    if stretch := _STRETCHED_MODES.get(mode):
        return replace(lens.scaled((round(size[0] * stretch.widening), size[1])), stretch=stretch)
    return lens
