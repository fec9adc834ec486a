import io
import os
import re
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from streamcorrect import Corrector, MediaError, SettingsError, correct, find_lens
from streamcorrect.errors import UnsuitableError
from streamcorrect.media.photos.jpeg import segment
from streamcorrect.media.photos.stills import read_still
from tests.clips import LENS_ONLY, difference, pattern

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
FORMATS = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"]
DATE = "2024:05:06 07:08:09"
Tag = ExifTags.Base

pillow_heif.register_heif_opener()


@pytest.fixture(autouse=True)
def never_copied(monkeypatch):
    """So that a strength of 0 tests the encoders on an unchanged picture."""
    monkeypatch.setattr("streamcorrect.jobs.still.copy_photo", lambda *_: None)


def described(properties):
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:ps="http://ns.adobe.com/photoshop/1.0/" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"
xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" {properties}/></rdf:RDF></x:xmpmeta>""".encode()


def credited(path):
    """With its author, and its place in every kind of field."""
    exif, packet = Image.Exif(), described('ps:Credit="Ann" ps:City="Ulm"')
    exif[Tag.Artist], exif[Tag.ImageDescription] = "Ann", "Ulm minster"
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (48.0, 23.0, 54.0)}
    exif[ExifTags.IFD.Exif] = {Tag.DateTimeOriginal: DATE, Tag.UserComment: b"ASCII\0\0\0in Ulm"}
    if path.suffix == ".tif":
        exif[Tag.XMLPacket] = packet
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode())
    text.add_text("Comment", "Ulm")
    options = {"xmp": packet, "pnginfo": text, "comment": "Ulm"} | ({} if path.suffix == ".tif" else {"quality": 95})
    Image.fromarray(pattern()).save(path, exif=exif.tobytes(), icc_profile=PROFILE, **options)
    return path


def with_segments(path, segments, after=b""):
    content = path.read_bytes()
    path.write_bytes(content[:2] + segments + content[2:] + after)
    return path


def photo(path, orientation=1, focal=None, make="Acme"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Make] = orientation, make
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 51.0, 27.0)
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:06 07:08:09"
    if focal:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = focal
    Image.fromarray(pattern()).save(path, exif=exif, icc_profile=PROFILE, xmp=b"<x exif:GPSLatitude='48,51N'/>")
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_orientation_profile_date_and_place_are_kept(tmp_path, suffix):
    with Image.open(correct(photo(tmp_path / f"in{suffix}", 6), **LENS_ONLY).output) as after:
        exif = after.getexif()
        assert (after.size, exif[ExifTags.Base.Orientation], after.info["icc_profile"]) == ((160, 90), 6, PROFILE)
        assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] == "2024:05:06 07:08:09"
        assert exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] == (48, 51, 27)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_strip_location(tmp_path, suffix):
    output = correct(photo(tmp_path / f"in{suffix}"), strip_location=True, **LENS_ONLY).output
    with Image.open(output) as after:
        assert not after.getexif().get_ifd(ExifTags.IFD.GPSInfo) and after.getexif()[ExifTags.Base.Make] == "Acme"
    assert b"GPSLatitude" not in output.read_bytes()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_size_and_comparison_are_upright(tmp_path, orientation):
    with Image.open(source := photo(tmp_path / "in.png", orientation)) as before:
        upright = np.array(ImageOps.exif_transpose(before))
    with Image.open(correct(source, compare=True, size=upright.shape[1::-1], **LENS_ONLY).output) as after:
        assert difference(np.hsplit(np.array(ImageOps.exif_transpose(after)), 2)[0], upright) == 0


def test_sixteen_bits_and_transparency_survive_in_png_and_are_refused_for_jpeg(tmp_path):
    pixels = np.dstack([pattern(), pattern(9)[..., 0]]).astype(np.uint16) * 251
    cv2.imwrite(str(source := tmp_path / "in.png"), pixels)
    assert np.array_equal(
        cv2.imread(str(correct(source, strength=0, **LENS_ONLY).output), cv2.IMREAD_UNCHANGED), pixels
    )
    with pytest.raises(SettingsError, match=r"\.png"):
        correct(source, tmp_path / "out.jpg", **LENS_ONLY)


def test_exif_gives_a_straight_lens_unless_an_action_camera_wrote_it(tmp_path):
    phone = find_lens(photo(tmp_path / "phone.jpg", focal=26))
    assert (phone.source, phone.lens.field_of_view()[2]) == ("exif", pytest.approx(79.5, abs=0.1))
    assert find_lens(photo(tmp_path / "gopro.jpg", focal=15, make="GoPro")).source == "none"


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_format_comes_out_as_itself_with_its_credit_and_colour(tmp_path, suffix):
    source = credited(tmp_path / f"in{suffix}")
    os.utime(source, (1e9, 1e9))
    report = correct(source, **LENS_ONLY)
    expected = read_still(correct(photo(tmp_path / "plain.png"), **LENS_ONLY).output).pixels
    with Image.open(report.output) as after:
        exif = after.getexif()
        assert (after.format, after.info["icc_profile"]) == (Image.registered_extensions()[suffix], PROFILE)
        assert (exif[Tag.Artist], exif.get_ifd(ExifTags.IFD.Exif)[Tag.DateTimeOriginal]) == ("Ann", DATE)
        assert exif.get_ifd(ExifTags.IFD.GPSInfo) and b"Ulm" in after.info["xmp"]
        assert difference(np.array(after.convert("RGB")), expected) < 3
    assert (report.dropped, report.output.stat().st_mtime, find_lens(report.output).source) == ([], 1e9, "mark")


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_field_of_a_photo_keeps_a_place(tmp_path, suffix):
    report = correct(credited(tmp_path / f"in{suffix}"), strip_location=True, **LENS_ONLY)
    content, after = report.output.read_bytes(), read_still(report.output)
    assert b"Ulm" not in content and not after.exif.get_ifd(ExifTags.IFD.GPSInfo)
    assert after.exif[Tag.Artist] == "Ann" and b"Ann" in after.xmp and "the GPS position" in report.dropped


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".heic", ".webp"])
def test_iptc_is_kept_or_named(tmp_path, suffix):
    iptc = b"\x1c\2\x50\0\3Ann\x1c\2\x5a\0\3Ulm"
    resource = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + len(iptc).to_bytes(4) + iptc
    source = with_segments(credited(tmp_path / "in.jpg"), segment(0xED, resource))
    report = correct(source, tmp_path / f"out{suffix}", **LENS_ONLY)
    assert ("the IPTC metadata" in report.dropped) == (suffix == ".webp")
    assert read_still(report.output).iptc == (b"" if suffix == ".webp" else iptc)
    assert read_still(correct(source, strip_location=True, **LENS_ONLY).output).iptc == iptc[:8]


def test_exif_tags_that_share_a_value_are_kept_or_named(tmp_path):
    shared = (Tag.DateTimeOriginal, Tag.DateTimeDigitized)
    first = struct.pack(">4sIHHHII4x", b"MM\0*", 8, 1, ExifTags.IFD.Exif, 4, 1, 26)
    details = b"\0\2" + b"".join(struct.pack(">HHII", tag, 2, 20, 56) for tag in shared) + bytes(4)
    exif = b"Exif\0\0" + first + details + DATE.encode() + b"\0"
    Image.fromarray(pattern()).save(source := tmp_path / "in.jpg", exif=exif)
    report = correct(source, **LENS_ONLY)
    after = read_still(report.output).exif.get_ifd(ExifTags.IFD.Exif)
    for tag in shared:
        assert after.get(tag) == (None if f"the unreadable EXIF tag {tag.name}" in report.dropped else DATE)


@pytest.mark.parametrize("suffix", [".heic", ".avif", ".tif", ".webp"])
def test_a_turned_photo_stays_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[Tag.Orientation] = 6
    Image.fromarray(pattern()).save(source := tmp_path / f"in{suffix}", exif=exif.tobytes(), quality=95)
    with Image.open(correct(source, strength=0, **LENS_ONLY).output) as after:
        assert difference(np.array(ImageOps.exif_transpose(after).convert("RGB")), np.rot90(pattern(), -1)) < 3


def test_a_tiled_heic_is_one_whole_photo(tmp_path):
    Image.fromarray(pattern(size=(256, 128))).save(source := tmp_path / "in.heic", tile_size=128, quality=95)
    assert b"grid" in source.read_bytes()
    assert difference(read_still(correct(source, strength=0, **LENS_ONLY).output).pixels, pattern(size=(256, 128))) < 3


def test_an_hdr_heic_keeps_its_depth_and_colour_tags(tmp_path):
    tags = {"color_primaries": 9, "transfer_characteristics": 18, "matrix_coefficients": 9, "full_range_flag": 1}
    pillow_heif.encode(
        "RGB;16", (160, 90), (pattern() * np.uint16(257)).tobytes(), source := tmp_path / "a.hif", **tags
    )
    after = read_still(correct(source, **LENS_ONLY).output)
    assert (after.bits, after.colour) == (10, (9, 18))
    with pytest.raises(SettingsError, match="HDR"):
        correct(source, tmp_path / "out.jpg", **LENS_ONLY)
    report = correct(source, tmp_path / "out.avif", **LENS_ONLY)
    assert (read_still(report.output).colour, report.dropped) == ((9, 18), ["the precision beyond 8 bits"])


def test_a_tiff_keeps_sixteen_bits(tmp_path):
    cv2.imwrite(str(source := tmp_path / "in.tif"), pixels := pattern() * np.uint16(251))
    assert np.array_equal(
        cv2.imread(str(correct(source, strength=0, **LENS_ONLY).output), cv2.IMREAD_UNCHANGED), pixels
    )


def ultra_hdr(path):
    """Its gain map is its own green, at half the size."""
    gain_map = Image.fromarray(pattern(size=(80, 45))[..., 1])
    packet = described('hdrgm:Version="1.0" GCamera:MotionPhoto="1"')
    Image.fromarray(pattern()).save(path, "MPO", save_all=True, append_images=[gain_map], quality=95, xmp=packet)
    return path


def test_a_gain_map_is_warped_with_its_picture(tmp_path):
    report = correct(ultra_hdr(tmp_path / "in.jpg"), **LENS_ONLY)
    content = report.output.read_bytes()
    with Image.open(report.output) as after:
        green, listed = np.array(after)[..., 1], after._getmp()[0xB002][1]
        start = after.info["mpoffset"] + listed["DataOffset"]
    gain_map = np.array(Image.open(io.BytesIO(content[start:])))
    assert difference(gain_map, cv2.resize(green, (80, 45), interpolation=cv2.INTER_AREA)) < 2
    assert start + listed["Size"] == len(content) and b'Item:Length="%d"' % listed["Size"] in content
    assert report.dropped == []


def test_what_is_dropped_is_named_and_nothing_points_at_it(tmp_path, clip):
    source = with_segments(ultra_hdr(tmp_path / "in.jpg"), segment(0xE7, b"Acme\0sauce"), after=clip.read_bytes())
    report = correct(source, tmp_path / "out.png", **LENS_ONLY)
    assert report.dropped == [
        "a block of the maker's own data (APP7)",
        "the HDR gain map",
        "the video inside the photo",
    ]
    assert not re.search(rb"hdrgm:Version|MotionPhoto", report.output.read_bytes())


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_every_frame_of_an_animation_is_corrected(tmp_path, suffix):
    first, *later = (Image.fromarray(pattern(9 * index)) for index in range(3))
    source = tmp_path / f"in{suffix}"
    first.save(source, save_all=True, append_images=later, duration=[100, 200, 300], lossless=True)
    later[-1].save(tmp_path / "last.png")
    after = read_still(correct(source, **LENS_ONLY).output)
    assert after.timing["duration"] == [100, 200, 300]
    assert (
        difference(
            after.later_frames[1][..., :3], read_still(correct(tmp_path / "last.png", **LENS_ONLY).output).pixels
        )
        < 3
    )
    with pytest.raises(SettingsError, match="animation"):
        correct(source, tmp_path / "out.jpg", **LENS_ONLY)


def test_cmyk_keeps_its_colours_and_is_said(tmp_path):
    Image.fromarray(pattern()).convert("CMYK").save(source := tmp_path / "in.jpg", quality=95)
    report = correct(source, strength=0, **LENS_ONLY)
    assert difference(read_still(report.output).pixels, pattern()) < 2 and "CMYK" in report.notes[0]


def test_raw_files_pages_and_spheres_are_refused_by_name(tmp_path):
    picture = Image.fromarray(pattern())
    picture.save(tmp_path / "a.NEF", "TIFF")
    picture.save(tmp_path / "dng.tif", tiffinfo={Tag.DNGVersion: b"\1\4\0\0"})
    picture.save(tmp_path / "pages.tif", save_all=True, append_images=[picture])
    picture.save(tmp_path / "sphere.jpg", xmp=b'<a GPano:ProjectionType="equirectangular"/>')
    for name, words in {"a.NEF": "raw", "dng.tif": "raw", "pages.tif": "pages", "sphere.jpg": "360°"}.items():
        with pytest.raises(UnsuitableError, match=words):
            correct(tmp_path / name, **LENS_ONLY)


def test_a_photo_whose_lens_is_left_alone_keeps_its_lens_tags_and_gets_no_mark(tmp_path):
    report = correct(photo(tmp_path / "in.jpg", focal=15, make="GoPro"))
    assert report.lens.source == find_lens(report.output).source == "none"
    assert read_still(report.output).exif.get_ifd(ExifTags.IFD.Exif)[Tag.FocalLengthIn35mmFilm] == 15


def test_an_empty_array_is_explained():
    with pytest.raises(MediaError, match="empty"):
        Corrector((160, 90), **LENS_ONLY)(np.zeros((0, 0, 3), np.uint8))
