"""Photos in and out, in any of their formats."""

import struct
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageCms, UnidentifiedImageError

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError, SettingsError, UnsuitableError
from streamcorrect.media.decode.opening import MOTION_JPEG, is_stream
from streamcorrect.media.photos import heif, jpeg, png, tiff, webp
from streamcorrect.media.photos.metadata import drop_skipped_tags, lost_metadata, relabelled
from streamcorrect.media.photos.still import SRGB, Still

__all__ = [
    "RAW_ENDINGS",
    "STILL_FORMATS",
    "Still",
    "encode_still",
    "format_of",
    "is_still",
    "read_still",
    "rewritten_without_place",
    "still_format",
]

STILL_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIC"),
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
}
_RAW = "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
RAW_ENDINGS = {f".{ending}" for ending in _RAW.split()}
_CODECS: dict[str, tuple[Callable[[bytes], Still], Callable[[Still], bytes]]] = {
    "JPEG": (jpeg.read, jpeg.write),
    "PNG": (png.read, png.write),
    "TIFF": (tiff.read, tiff.write),
    "WEBP": (webp.read, webp.write),
    "HEIC": (heif.read_heic, heif.write_heic),
    "AVIF": (heif.read_avif, heif.write_avif),
}
# PNG and TIFF lose nothing by being encoded again.
_REWRITERS = {"JPEG": jpeg.rewrite, "WEBP": webp.rewrite, "HEIC": heif.rewrite, "AVIF": heif.rewrite}
_DEEP, _ANIMATED, _WITH_COLOUR_TAGS = ("PNG", "TIFF", "HEIC"), ("PNG", "WEBP", "AVIF"), ("PNG", "HEIC", "AVIF")
_HEAD = 64  # bytes that tell a format
_UNREADABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, struct.error),
    *(Image.DecompressionBombError, ImageCms.PyCMSError, av.FFmpegError),
)


def is_still(path: Path) -> bool:
    """Judge by content, since files are often misnamed. A raw photo goes by its name, as most would pass for TIFF."""
    if is_stream(path) or path.suffix.lower() in MOTION_JPEG:
        return False
    try:
        with path.open("rb") as file:
            return bool(format_of(file.read(_HEAD))) or path.suffix.lower() in RAW_ENDINGS
    except OSError as error:
        raise MediaError(f"cannot read {path}: {str(error.strerror).lower()}") from error


def still_format(path: Path, with_heic: bool = False) -> str:
    """The format that a name asks for, as Pillow calls it. Pillow writes all of them but HEIC."""
    formats = {ending: kind for ending, kind in STILL_FORMATS.items() if with_heic or kind != "HEIC"}
    if path.suffix.lower() not in formats:
        raise SettingsError(f"{path}: a still's name must end in one of {', '.join(formats)}")
    return formats[path.suffix.lower()]


def read_still(path: Path) -> Still:
    try:
        if path.suffix.lower() in RAW_ENDINGS:
            raise UnsuitableError(tiff.RAW_ADVICE)
        return _decoded(path.read_bytes())
    except UnsuitableError as error:
        raise UnsuitableError(f"{path} {error}") from None
    except UnidentifiedImageError as error:
        raise MediaError(f"cannot read {path}: its header is damaged, or of a kind that is not read") from error
    except _UNREADABLE as error:
        raise MediaError(f"cannot read {path}: {str(error).strip()}") from error


def encode_still(
    source: Still, corrected: Still, kind: str, mark: str, strip_location: bool
) -> tuple[bytes, list[str]]:
    """Return the file, and what of the source it is found to lack when it is read back."""
    still = relabelled(_fitted(corrected, kind), mark, strip_location)
    try:
        with warnings.catch_warnings(action="ignore"):
            content = _CODECS[kind][1](still)
        written = _decoded(content)
    except _UNREADABLE as error:
        raise MediaError(f"cannot write this picture as {kind}: {str(error).strip()}") from error
    if written.orientation.pair(written.size) != still.orientation.pair(still.size):
        raise MediaError(f"the {kind} output failed its check, and was not kept: it has the wrong size")
    return content, lost_metadata(source, written, mark)


def rewritten_without_place(content: bytes, source: Still, mark: str) -> tuple[bytes, list[str]] | None:
    """Like `encode_still`, but the file keeps the compressed picture of `content`. None means that it cannot."""
    if not (rewrite := _REWRITERS.get(format_of(content) or "")):
        return None
    try:
        content = rewrite(content, relabelled(source, mark, strip_location=True))
        written = _decoded(content)
    except _UNREADABLE:
        return None
    is_same = written.orientation == source.orientation and np.array_equal(written.pixels, source.pixels)
    return (content, lost_metadata(source, written, mark)) if is_same else None


def format_of(content: bytes) -> str | None:
    head = content[:_HEAD]
    if head.startswith(jpeg.SIGNATURE):
        return "JPEG"
    if head.startswith(png.SIGNATURE):
        return "PNG"
    if head.startswith(tiff.SIGNATURES):
        return "TIFF"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WEBP"
    if head[4:8] == b"ftyp" and head[8:12] in heif.AVIF_BRANDS + heif.HEIC_BRANDS:
        brands = head[8 : int.from_bytes(head[:4])]
        return "AVIF" if any(brand in brands for brand in heif.AVIF_BRANDS) else "HEIC"
    return None


def _decoded(content: bytes) -> Still:
    if not (kind := format_of(content)):
        raise ValueError("it is not a photo")
    with warnings.catch_warnings(record=True, action="always") as complaints:
        still = _CODECS[kind][0](content)
    drop_skipped_tags(still, [str(each.message) for each in complaints])
    return still


def _fitted(still: Still, kind: str) -> Still:
    """Reduce the still to what the format can hold, and refuse if that would change how it looks."""
    pixels = still.pixels
    if still.later_frames and kind not in _ANIMATED:
        raise SettingsError(f"{kind} cannot hold this picture's animation; name the output .png or .webp")
    if still.colour != SRGB and not still.icc_profile and kind not in _WITH_COLOUR_TAGS:
        raise SettingsError(f"{kind} cannot hold this picture's HDR or wide colour; name the output .png")
    if still.bits == 16 and kind not in _DEEP:
        raise SettingsError(f"{kind} cannot hold this picture's 16 bits; name the output .png")
    if pixels.dtype != np.uint8 and kind not in _DEEP:
        pixels = cv2.convertScaleAbs(pixels, alpha=1 / 257)
    if kind != "JPEG":
        return replace(still, pixels=pixels, gain_map=None)
    return replace(still, pixels=_opaque(pixels))


def _opaque(pixels: Array) -> Array:
    if pixels.shape[2:] not in ((2,), (4,)):
        return pixels
    if pixels[..., -1].min() < 255:
        raise SettingsError("JPEG cannot hold this picture's transparency; name the output .png")
    return pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
