"""`-o look.jpg` with `--start`."""

import subprocess
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from streamcorrect import correct
from tests import shaky
from tests.clips import LENS_FLAGS, LENS_ONLY, difference, frames_of, pattern, write_clip
from tests.conftest import COMMAND
from tests.scenes import COURTYARD, LENS, selfie


def frame_of(path, index):
    return frames_of(path)[index].to_ndarray(format="rgb24").astype(int)


@pytest.mark.parametrize(("start", "index"), [("0", 0), ("0.1", 1), ("0:05.5", 11)])
def test_it_is_the_frame_that_the_corrected_file_has(start, index, cli, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", [pattern(30 * index) for index in range(14)], rate=2)
    clip.with_suffix(".srt").write_text("1\n00:00:00,000 --> 00:00:09,000\nHello\n")
    (folder := tmp_path / "looks").mkdir()
    assert cli("correct", clip, "--start", start, "-o", folder / "look.jpg", *LENS_FLAGS).status == 0
    assert [path.name for path in folder.iterdir()] == ["look.jpg"]
    whole = correct(clip, **LENS_ONLY).output
    assert difference(np.asarray(Image.open(folder / "look.jpg")), frame_of(whole, index)) < 3


def test_it_has_the_warp_of_its_shot(tmp_path):
    """A photo's own warp would know nothing of someone who comes later."""
    clip = write_clip(tmp_path / "clip.mp4", [COURTYARD.view(0, 5)] * 2 + [selfie(40)[0]] * 4, rate=2)
    correct(clip, lens=LENS, save_warp=tmp_path / "whole.npy")
    correct(clip, tmp_path / "look.png", lens=LENS, start=0, save_warp=tmp_path / "look.npy")
    assert np.array_equal(np.load(tmp_path / "look.npy")[0], np.load(tmp_path / "whole.npy")[0])


def test_it_is_steadied_as_in_the_file(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", shaky.frames(shaky.PANNING, 20))
    _, meshes = shaky.corrected(clip, stabilise="smooth")
    options = {"lens": LENS, "people": "off", "stabilise": "smooth", "save_warp": tmp_path / "look.npy"}
    correct(clip, tmp_path / "look.png", start=0.4, **options)
    assert np.load(tmp_path / "look.npy")[0] == pytest.approx(meshes[12], abs=0.01)


def test_it_is_upright_with_square_pixels(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", matrix=(0, 1, -1, 0), context={"sample_aspect_ratio": Fraction(2)})
    report = correct(clip, tmp_path / "look.png", start=0, strength=0, **LENS_ONLY)
    expected = Image.fromarray(np.rot90(pattern(), -1)).resize((90, 320))
    assert report.size == (90, 320) and difference(np.asarray(Image.open(report.output)), np.asarray(expected)) < 3


def test_it_can_come_from_a_pipe(tmp_path):
    clip, look = write_clip(tmp_path / "clip.mkv"), tmp_path / "look.png"
    line = [*COMMAND, "correct", "-", "--start", "0.2", "-o", look, *LENS_FLAGS]
    subprocess.run(line, input=clip.read_bytes(), check=True)
    assert difference(np.asarray(Image.open(look)), frame_of(correct(clip, **LENS_ONLY).output, 6)) < 3


def test_it_is_graded_and_compared(clip):
    (lut := clip.with_name("negative.cube")).write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    report = correct(clip, clip.with_name("look.png"), start=0, lut=lut, compare=True, **LENS_ONLY)
    assert report.size == (320, 90)
    assert difference(np.asarray(Image.open(report.output))[:, :160], 255 - pattern()) < 3


@pytest.mark.parametrize(
    ("flags", "words"), [([], "add --start"), (["--start", 2], "no frame"), (["--start", 60], "no frame")]
)
def test_mistakes_are_named(flags, words, cli, clip):
    assert cli("correct", clip, "-o", clip.with_name("look.jpg"), *flags, *LENS_FLAGS).refused(words)
    assert list(clip.parent.iterdir()) == [clip]
