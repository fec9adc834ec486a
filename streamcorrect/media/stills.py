"""JPEG and PNG stills, with their depth, orientation, colour profile and EXIF."""

import io
import struct
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from streamcorrect.arrays import Array, Size
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.media.opening import is_stream
from streamcorrect.media.orientation import Orientation
from streamcorrect.settings import LARGEST_SIDE, MOST_PIXELS, SIZE_LIMIT

STILL_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_HEADER_END = 33
_KEPT_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"pHYs", b"tEXt", b"zTXt", b"iTXt")
_JPEG_QUALITY = 95
# With these, a photo editor would apply the camera's lens profile a second time.
_LENS_TAGS = ("FocalLength", "FocalLengthIn35mmFilm", "LensMake", "LensModel", "LensSpecification", "MakerNote")


@dataclass
class Still:
    pixels: Array  # as stored: grey or RGB, then any alpha; uint8 or uint16
    exif: Image.Exif
    icc_profile: bytes | None
    xmp: bytes | None
    dpi: tuple[float, float] | None
    png_chunks: list[tuple[bytes, bytes]]

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def strip_location(self) -> None:
        """XMP and PNG text may name a place in any words, so they go whole."""
        self.exif.pop(ExifTags.IFD.GPSInfo, None)
        self.exif.get_ifd(ExifTags.IFD.GPSInfo).clear()
        self.exif.pop(ExifTags.Base.XMLPacket, None)
        self.xmp, self.png_chunks = None, [chunk for chunk in self.png_chunks if not chunk[0].endswith(b"Xt")]

    @property
    def orientation(self) -> Orientation:
        return Orientation.from_exif(self.exif.get(ExifTags.Base.Orientation))


def is_still(path: Path) -> bool:
    """By content, since files are often misnamed."""
    if is_stream(path):
        return False
    try:
        with path.open("rb") as file:
            return file.read(8).startswith((b"\xff\xd8\xff", _PNG_SIGNATURE))
    except OSError as error:
        raise MediaError(f"cannot read {path}: {str(error.strerror).lower()}") from error


def still_format(path: Path) -> str:
    if path.suffix.lower() not in STILL_FORMATS:
        raise SettingsError(f"{path}: a still's name must end in one of {', '.join(STILL_FORMATS)}")
    return STILL_FORMATS[path.suffix.lower()]


def read_still(path: Path) -> Still:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["JPEG", "PNG"]) as image:
            if max(image.size) > LARGEST_SIDE or image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it is {image.width}x{image.height}, and {SIZE_LIMIT}")
            image.load()
            exif, icc_profile, info = image.getexif(), image.info.get("icc_profile"), image.info
            for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
                exif.get_ifd(directory)
            png = path.read_bytes() if image.format == "PNG" else b""
            if png and png[24] == 16:  # Pillow would cut 16-bit colour to 8 bits
                pixels = _swap_red_and_blue(
                    np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED))
                )
            else:
                grey = image.mode in ("1", "L", "LA")
                icc_profile = None if image.mode == "CMYK" else icc_profile
                pixels = np.array(
                    image.convert(("L" if grey else "RGB") + ("A" if image.has_transparency_data else ""))
                )
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise MediaError(f"cannot read {path}: {error}") from error
    return Still(pixels, exif, icc_profile, info.get("xmp"), info.get("dpi"), _kept_chunks(png))


def encode_still(source: Still, pixels: Array, kind: str, software: str) -> bytes:
    """The new pixels with the source's metadata. The old EXIF thumbnail is left out."""
    exif = source.exif
    exif[ExifTags.Base.Software] = software
    details = exif.get_ifd(ExifTags.IFD.Exif)
    for name in _LENS_TAGS:
        details.pop(ExifTags.Base[name], None)
    for table, tags in ((exif, ("ImageLength", "ImageWidth")), (details, ("ExifImageHeight", "ExifImageWidth"))):
        table.update(
            {ExifTags.Base[t]: side for t, side in zip(tags, pixels.shape, strict=False) if ExifTags.Base[t] in table}
        )
    return _png(source, pixels) if kind == "PNG" else _jpeg(source, pixels)


def _jpeg(source: Still, pixels: Array) -> bytes:
    if pixels.dtype != np.uint8 or pixels.shape[2:] in ((2,), (4,)):
        if pixels.dtype != np.uint8 or pixels[..., -1].min() < 255:
            raise SettingsError("JPEG cannot hold this picture's 16 bits or transparency; name the output .png")
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    extras = {"icc_profile": source.icc_profile, "xmp": source.xmp, "dpi": source.dpi}
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(
        buffer, "JPEG", quality=_JPEG_QUALITY, subsampling=0, exif=source.exif, **{k: v for k, v in extras.items() if v}
    )
    return buffer.getvalue()


def _png(source: Still, pixels: Array) -> bytes:
    buffer = io.BytesIO()
    if pixels.dtype == np.uint8:
        Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    plain = buffer.getvalue() or cv2.imencode(".png", _swap_red_and_blue(pixels))[1].tobytes()
    chunks = [*source.png_chunks, (b"eXIf", source.exif.tobytes().removeprefix(b"Exif\0\0"))]
    if source.icc_profile:
        chunks.insert(0, (b"iCCP", b"ICC Profile\0\0" + zlib.compress(source.icc_profile)))
    buffer = io.BytesIO()
    for kind, data in chunks:
        PngImagePlugin.putchunk(buffer, kind, data)
    return plain[:_PNG_HEADER_END] + buffer.getvalue() + plain[_PNG_HEADER_END:]


def _kept_chunks(png: bytes) -> list[tuple[bytes, bytes]]:
    chunks, offset = [], len(_PNG_SIGNATURE)
    while offset + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, offset)
        if kind in _KEPT_CHUNKS:
            chunks.append((kind, png[offset + 8 : offset + 8 + length]))
        offset += length + 12
    return chunks


def _swap_red_and_blue(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
