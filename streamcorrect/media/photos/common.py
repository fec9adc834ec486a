"""Reading and writing with Pillow, which every format but HEIC shares."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageSequence

from streamcorrect.arrays import Array
from streamcorrect.media.photos.still import Still, check_size


def opened(content: bytes, kind: str) -> Image.Image:
    image = Image.open(io.BytesIO(content), formats=[kind])
    check_size(image.size)
    return image


def still_of(image: Image.Image, decode_deep: Callable[[], Array] | None = None) -> Still:
    """Decode an image. `decode_deep` gives its pixels, where they have 16 bits that Pillow would cut to 8."""
    exif = whole_exif(image.getexif())
    image.load()  # first, since only Pillow says what is wrong with a damaged file
    info = dict(image.info)
    pixels = decode_deep() if decode_deep else _pixels(image)
    still = Still(pixels, exif, 8 * pixels.itemsize, info.get("icc_profile"))
    packet = info.get("xmp") or b""
    still.xmp, still.dpi = packet.encode() if isinstance(packet, str) else bytes(packet), info.get("dpi")
    if image.mode in ("CMYK", "LAB"):
        still.icc_profile = None
        still.notes.append(f"Converted the {image.mode} colours to sRGB")
    return still


def with_animation(still: Still, image: Image.Image) -> Still:
    if (count := getattr(image, "n_frames", 1)) < 2:
        return still
    check_size(image.size, count)
    timed = [
        (np.array(frame.convert("RGBA")), frame.info.get("duration", 0)) for frame in ImageSequence.Iterator(image)
    ]
    frames, durations = zip(*timed[1:] if image.info.get("default_image") else timed, strict=True)
    timing = {"duration": list(durations), "loop": image.info.get("loop", 0)}
    return replace(still, pixels=frames[0], later_frames=list(frames[1:]), timing=timing)


def whole_exif(exif: Image.Exif) -> Image.Exif:
    """Copy the EXIF, so that it no longer reads from the file."""
    whole = Image.Exif()
    whole.update({tag: value for tag, value in exif.items() if tag not in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)})
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if tags := exif.get_ifd(directory):
            whole.get_ifd(directory).update(tags)
    if isinstance(exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.IFD.Interop), int):  # still an offset in the file
        whole.get_ifd(ExifTags.IFD.Exif)[ExifTags.IFD.Interop] = exif.get_ifd(ExifTags.IFD.Interop)
    return whole


def saved(still: Still, kind: str, **options: Any) -> bytes:
    first, *later = (Image.fromarray(pixels) for pixels in (still.pixels, *still.later_frames))
    if later:
        options |= still.timing | {"save_all": True, "append_images": later}
    buffer = io.BytesIO()
    first.save(buffer, kind, **{name: value for name, value in options.items() if value not in (None, b"")})
    return buffer.getvalue()


def swap_red_and_blue(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def deep_pixels(content: bytes) -> Array:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype != np.uint16:
        raise ValueError("its kind of 16-bit sample cannot be decoded")
    return swap_red_and_blue(pixels)


def _pixels(image: Image.Image) -> Array:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        inks, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        return np.array(ImageCms.profileToProfile(image, inks, srgb, outputMode="RGB"))
    colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.array(image.convert(colours + ("A" if image.has_transparency_data else "")))
