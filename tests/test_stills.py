import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from streamcorrect import SettingsError, correct, find_lens
from tests.clips import LENS_ONLY, difference, pattern

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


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
