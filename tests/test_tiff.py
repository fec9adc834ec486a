"""TIFFs as editors and scanners store them, written by another library than the ones that read them."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from streamcorrect import MediaError, correct
from streamcorrect.media.photos.stills import read_still
from tests.clips import LENS_ONLY, difference, pattern

RGB = pattern() * np.uint16(255)  # which a third of full alpha divides exactly
GREY = RGB[..., 1]
RGBA = np.dstack([RGB, np.full_like(GREY, 65535 // 3)])
PER_CHANNEL = {"photometric": "rgb", "planarconfig": "separate"}
TURNED = {"extratags": [(274, "H", 1, 6, True)]}


def planes(pixels):
    return np.moveaxis(pixels, 2, 0)


LAYOUTS = {
    "per channel": (planes(RGB), PER_CHANNEL, RGB),
    "per channel, zipped": (planes(RGB), PER_CHANNEL | {"compression": "zlib", "predictor": True}, RGB),
    "per channel, with alpha": (planes(RGBA), PER_CHANNEL | {"extrasamples": ["unassalpha"]}, RGBA),
    "per channel, turned": (planes(RGB), PER_CHANNEL | TURNED, np.rot90(RGB, -1)),
    "turned": (RGB, TURNED, np.rot90(RGB, -1)),
    "tiled": (RGB, {"tile": (32, 32)}, RGB),
    "grey": (GREY, {}, GREY),
    "premultiplied": (RGBA // np.uint16([3, 3, 3, 1]), {"extrasamples": ["assocalpha"]}, RGBA),
}


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sixteen_bits_give_the_same_picture_however_they_are_stored(tmp_path, layout, byteorder):
    stored, options, plain = LAYOUTS[layout]
    tifffile.imwrite(source := tmp_path / "in.tif", stored, byteorder=byteorder, **options)
    assert np.array_equal(read_still(source).pixels, plain)


def test_a_scan_whose_white_is_zero_does_not_come_out_as_a_negative(tmp_path):
    tifffile.imwrite(scan := tmp_path / "scan.tif", ~GREY, byteorder="<", photometric="miniswhite")
    tifffile.imwrite(plain := tmp_path / "plain.tif", GREY)
    assert np.array_equal(*(tifffile.imread(correct(each, **LENS_ONLY).output) for each in (scan, plain)))


@pytest.mark.parametrize("stored", [RGBA, (RGBA >> 8).astype(np.uint8)], ids=["16 bits", "8 bits"])
def test_a_saved_selection_is_named_and_is_not_taken_for_transparency(tmp_path, stored):
    tifffile.imwrite(source := tmp_path / "in.tif", stored, photometric="rgb", extrasamples=["unspecified"])
    tifffile.imwrite(plain := tmp_path / "plain.tif", stored[..., :3])
    report = correct(source, **LENS_ONLY)
    assert np.array_equal(tifffile.imread(report.output), tifffile.imread(correct(plain, **LENS_ONLY).output))
    assert report.dropped == ["an extra channel, such as a saved selection"]


@pytest.mark.parametrize("options", [{"tile": (32, 32)}, {"bigtiff": True}])
def test_planes_that_no_decoder_reads_are_refused(tmp_path, options):
    tifffile.imwrite(source := tmp_path / "in.tif", planes(RGB), **PER_CHANNEL, **options)
    with pytest.raises(MediaError, match="save it interleaved"):
        correct(source, **LENS_ONLY)


@pytest.mark.parametrize(("stored", "options"), [(RGB, {}), (planes(RGB), PER_CHANNEL)])
def test_sixteen_bits_that_are_cut_short_are_called_truncated(tmp_path, capfd, stored, options):
    tifffile.imwrite(source := tmp_path / "in.tif", stored, **options)
    source.write_bytes(source.read_bytes()[: RGB.nbytes // 4])
    with pytest.raises(MediaError, match="is truncated"):
        read_still(source)
    assert not capfd.readouterr().err


def test_lab_becomes_srgb_and_leaves_its_profile_behind(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    Image.fromarray(pattern()).convert("LAB").save(source := tmp_path / "in.tif", icc_profile=profile)
    still = read_still(source)
    assert difference(still.pixels, pattern()) < 2 and still.icc_profile is None


@pytest.mark.parametrize("byteorder", "<>")
def test_iptc_is_kept_when_it_is_labelled_as_numbers_as_photoshop_does(tmp_path, byteorder):
    iptc = b"\x1c\2\x50\0\3Ann\x1c\2\x5a\0\3Ulm"
    as_numbers = (33723, "I", 4, np.frombuffer(iptc, f"{byteorder}u4").tolist(), True)
    tifffile.imwrite(source := tmp_path / "in.tif", pattern(), byteorder=byteorder, extratags=[as_numbers])
    assert iptc in correct(source, **LENS_ONLY).output.read_bytes()
