"""What a file says about the camera that made it."""

import re
from dataclasses import dataclass
from math import atan, degrees

from PIL import ExifTags, Image

from streamcorrect.lens.model import Lens

_MARK = re.compile(r"streamcorrect: (?:perspective (\d+(?:\.\d+)?) degrees|reshaped)")


@dataclass(frozen=True)
class CameraTags:
    camera: str = ""
    mode: str = ""  # wide, linear, superview, …
    stabilisation: str = ""  # no-eis, eis-y, hseis or hsboost, as Gyroflow's identifiers end; empty if not stated
    zoom: float = 1
    diagonal_fov: float | None = None
    lens: Lens | None = None  # where the file spells the lens out
    mark: str = ""  # ours, on a file that we made

    @property
    def name(self) -> str:
        return f"{self.camera} {self.mode}".strip()


def make_mark(perspective_fov: float | None) -> str:
    """The note on our output: a true perspective view of some diagonal, or a picture reshaped beyond that."""
    return "streamcorrect: " + (f"perspective {perspective_fov:.2f} degrees" if perspective_fov else "reshaped")


def find_mark(text: str) -> str:
    return found[0] if (found := _MARK.search(text)) else ""


def marked_fov(mark: str) -> float | None:
    return float(found[1]) if (found := _MARK.search(mark)) and found[1] else None


def with_mark(text: str, mark: str) -> str:
    """Someone's comment with our mark after it, in place of any earlier one."""
    return "; ".join(part for part in (_MARK.sub("", text).strip("; "), mark) if part)


def exif_tags(exif: Image.Exif) -> CameraTags:
    make, model, software = (
        str(exif.get(tag, "")).strip("\0 ") for tag in (ExifTags.Base.Make, ExifTags.Base.Model, ExifTags.Base.Software)
    )
    camera = model if model.lower().startswith(make.lower()) else f"{make} {model}"
    details = exif.get_ifd(ExifTags.IFD.Exif)
    focal = details.get(ExifTags.Base.FocalLengthIn35mmFilm)
    fov = None
    if isinstance(focal, int) and focal >= 8 and "fish" not in str(details.get(ExifTags.Base.LensModel)).lower():
        full_frame_diagonal = 43.27  # mm
        fov = 2 * degrees(atan(full_frame_diagonal / 2 / focal))
    return CameraTags(camera=camera, diagonal_fov=fov, mark=find_mark(software))
