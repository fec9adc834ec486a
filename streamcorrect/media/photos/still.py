"""A photo in memory, whatever its format, and the list of what it holds."""

from dataclasses import dataclass, field
from typing import Any

from PIL import ExifTags, Image

from streamcorrect.arrays import Array, Size
from streamcorrect.media.orientation import Orientation
from streamcorrect.settings.geometry import LARGEST_SIDE, MOST_PIXELS, SIZE_LIMIT

GAIN_MAP = "the HDR gain map"
VIDEO = "the video inside the photo"
SRGB = (1, 13)  # primaries and transfer, as H.273 numbers them


@dataclass
class GainMap:
    """How much brighter each part is on an HDR screen."""

    pixels: Array  # uint8, often smaller than the photo
    xmp: bytes  # which says how to apply it
    segments: bytes = b""  # a JPEG's other segments that say so: ISO's, and a colour profile
    jpeg: bytes = b""  # as it was stored, if that was in a JPEG file


@dataclass
class Still:
    pixels: Array  # as stored: grey or RGB, then any alpha; uint8 or uint16
    exif: Image.Exif
    bits: int = 8  # of each sample in the file
    icc_profile: bytes | None = None
    colour: tuple[int, int] = SRGB  # where there is no profile
    xmp: bytes = b""
    iptc: bytes = b""
    comment: bytes = b""
    dpi: tuple[float, float] | None = None
    gain_map: GainMap | None = None
    later_frames: list[Array] = field(default_factory=list)  # of an animation
    timing: dict[str, Any] = field(default_factory=dict)  # its `duration` and `loop`, as Pillow takes them
    lossless: bool = False
    png_chunks: list[tuple[bytes, bytes]] = field(default_factory=list)
    heif_hdr: dict[str, Any] = field(default_factory=dict)
    others: set[str] = field(default_factory=set)  # the names of parts that no encoded output holds
    notes: list[str] = field(default_factory=list)

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def orientation(self) -> Orientation:
        return Orientation.from_exif(self.exif.get(ExifTags.Base.Orientation))

    def contents(self) -> set[str]:
        """Name all that it holds, except its pixels and plain EXIF tags."""
        parts = {
            "the colour profile": self.icc_profile,
            "the XMP metadata": self.xmp,
            "the IPTC metadata": self.iptc,
            "the comment": self.comment,
            "the GPS position": self.exif.get_ifd(ExifTags.IFD.GPSInfo),
            "the maker's notes in EXIF": self.exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.MakerNote),
            "the PNG text": [kind for kind, _ in self.png_chunks if kind.endswith(b"Xt")],
            "the HDR display metadata": self.heif_hdr,
            "the precision beyond 8 bits": self.bits > 8,
            GAIN_MAP: self.gain_map,
        }
        return self.others | {name for name, part in parts.items() if part}


def check_size(size: Size, frames: int = 1) -> None:
    """Refuse a picture that is too large, before any memory is spent on it."""
    if max(size) > LARGEST_SIDE or size[0] * size[1] > MOST_PIXELS:
        raise ValueError(f"it is {size[0]}x{size[1]}, and {SIZE_LIMIT}")
    if size[0] * size[1] * frames > 2 * MOST_PIXELS:
        raise ValueError(f"its {frames} frames are too many for a photo; convert it to a video")
