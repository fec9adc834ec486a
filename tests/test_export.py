"""Warps for other programs, applied by other programs."""

import re
import subprocess

import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image

from streamcorrect import Corrector, Settings, correct
from streamcorrect.export.maps import write_st_maps
from streamcorrect.export.warps import Warps
from streamcorrect.geometry.mesh import locate, sample, unit_grid
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.pictures import PicturePlanner, picture_planner
from streamcorrect.views.curves import curves_of, level_and_upright_lines
from tests.clips import LENS_FLAGS, LENS_ONLY, difference, frames_of, pattern, rgb, write_clip
from tests.scenes import COURTYARD, LENS, selfie
from tests.waiting import program


@pytest.fixture
def edit(tmp_path):
    return write_clip(tmp_path / "edit.mp4", [255 - COURTYARD.view(140)] * 7 + [selfie(40)[0]] * 8, rate=10)


def through_st_map(picture, path):
    with OpenEXR.File(str(path)) as file:
        st = file.channels()["RGB"].pixels
    assert st.dtype == np.float32
    x, y = st[..., 0] * picture.shape[1] - 0.5, (1 - st[..., 1]) * picture.shape[0] - 0.5
    return cv2.remap(picture, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *arguments], check=True)
    return frames_of(arguments[-1])


def test_an_st_map_gives_our_picture(cli, tmp_path):
    Image.fromarray(pattern()).save(source := tmp_path / "in.png")
    assert cli("export", "--stmap", "--source-size", "160x90", "-o", tmp_path / "map.exr", *LENS_FLAGS).status == 0
    assert (
        difference(
            through_st_map(pattern(), tmp_path / "map.exr"), np.array(Image.open(correct(source, **LENS_ONLY).output))
        )
        < 0.5
    )
    assert cli("export", source, "--stmap", "-o", tmp_path / "map.exr", *LENS_FLAGS).refused("--overwrite")


def test_a_moving_warp_gives_a_sequence_and_moving_remap_videos(cli, edit, tmp_path):
    ours = frames_of(correct(edit, lens="hero10", crf=5).output)
    assert cli("export", edit, "--stmap", "-o", tmp_path / "map.exr", "--lens", "hero10").status == 0
    assert cli("export", edit, "--remap", "-o", tmp_path / "map", "--lens", "hero10").status == 0
    maps, last = sorted(tmp_path.glob("map.*.exr")), rgb(frames_of(edit)[-1])
    assert len(maps) == 15
    assert (
        difference(through_st_map(last, maps[-1]), rgb(ours[-1]))
        < 2.5
        < difference(through_st_map(last, maps[0]), rgb(ours[-1]))
    )
    theirs = ffmpeg(
        "-i",
        edit,
        "-i",
        tmp_path / "map_x.nut",
        "-i",
        tmp_path / "map_y.nut",
        "-lavfi",
        "remap",
        "-crf",
        "5",
        tmp_path / "out.mp4",
    )
    assert len(theirs) == 15
    assert max(difference(*(cv2.blur(rgb(f), (5, 5)) for f in pair)) for pair in zip(ours, theirs, strict=True)) < 2.5


def test_a_moving_st_map_at_1080p_is_small_and_exact(tmp_path):
    size = (1920, 1080)
    planner = picture_planner(Footage(size), Settings(lens="hero10", people="off"))
    mesh = PicturePlanner(planner)(from_array(np.zeros(size[::-1], np.uint8))).mesh(0)
    paths = write_st_maps(Warps(planner.layout, np.array([mesh, mesh + 0.3]), [0, 1]), tmp_path / "é.exr", False)
    with OpenEXR.File(str(paths[1])) as file:
        st = file.channels()["RGB"].pixels[::7, ::7].astype(float)
    found = np.dstack([st[..., 0], 1 - st[..., 1]]) * size - 0.5
    assert np.linalg.norm(found - sample(mesh + 0.3, unit_grid(size)[::7, ::7]), axis=-1).max() < 0.02
    assert paths[1].stat().st_size < 1_200_000


@pytest.mark.parametrize("matrix", [None, (0, 1, -1, 0)])
def test_ffmpegs_remap_gives_our_picture_upright(cli, tmp_path, matrix):
    source = write_clip(tmp_path / "in.mp4", matrix=matrix, count=3)
    assert cli("export", source, "--remap", "-o", tmp_path / "map", "--frame", "full", *LENS_FLAGS).status == 0
    theirs = ffmpeg(
        "-i", source, "-i", tmp_path / "map_x.pgm", "-i", tmp_path / "map_y.pgm", "-lavfi", "remap", tmp_path / "a.mp4"
    )
    ours = ffmpeg("-i", correct(source, frame="full", **LENS_ONLY).output, tmp_path / "b.mp4")
    ours, theirs = (cv2.blur(rgb(frames[2]), (5, 5)) for frames in (ours, theirs))
    assert difference(ours, theirs) < 6 and np.median(cv2.absdiff(ours, theirs)[theirs > 40]) < 4  # our edge is soft


def test_a_tripod_gives_one_map_which_its_chapters_share(cli, tmp_path):
    for chapter, bearing in ((1, 30), (2, 36)):
        write_clip(tmp_path / f"GX0{chapter}0001.MP4", [selfie(bearing + step)[0] for step in range(6)])
    for chapter in (1, 2):
        source, output = tmp_path / f"GX0{chapter}0001.MP4", tmp_path / f"{chapter}.exr"
        assert cli("export", source, "--stmap", "-o", output, "--lens", "hero10").status == 0
    assert (tmp_path / "1.exr").read_bytes() == (tmp_path / "2.exr").read_bytes()


def obs_mesh(cli, script, *arguments):
    assert cli("export", "--obs", "--lens", "hero10", "-o", script, "--overwrite", *arguments).status == 0
    codes = np.array(Image.open(script.with_suffix(".map.png"))) @ [65536, 256, 1]
    return (np.dstack(np.hsplit(codes, 4)[:2]) / (2**24 - 1) * 8 - 3.5) * LENS.size - 0.5


def stretch_at_the_side(mesh):
    """Of a small circle at the height of a head, near the picture's edge."""
    rays, row, column = LENS.rays(mesh), len(mesh) // 3, mesh.shape[1] // 12
    steps = [rays[row, column + 1] - rays[row, column - 1], rays[row + 1, column] - rays[row - 1, column]]
    pixels = np.divide(LENS.size, np.subtract(mesh.shape[1::-1], 1))
    axes = np.linalg.svd(np.transpose(steps) / pixels, compute_uv=False)
    return axes[0] / axes[1]


def worst_bend(mesh):
    """Of level and upright lines, as a share of their length."""
    ends = curves_of(level_and_upright_lines(), lambda rays: locate(mesh, LENS.pixels(rays)))[0] * LENS.size
    chords, offsets = ends[:, -1:] - ends[:, :1], ends - ends[:, :1]
    areas = offsets[..., 0] * chords[..., 1] - offsets[..., 1] * chords[..., 0]
    return np.abs(areas / (chords**2).sum(axis=-1)).max()


def test_the_obs_filter_keeps_people_in_shape(cli, tmp_path):
    script, size = tmp_path / "filter.lua", ("--source-size", "480x270")
    plain, for_anyone = obs_mesh(cli, script, *size, "--people", "off"), obs_mesh(cli, script, *size)
    assert stretch_at_the_side(for_anyone) - 1 < (stretch_at_the_side(plain) - 1) / 2
    assert worst_bend(for_anyone) < 0.005

    Image.fromarray(selfie(40)[0]).save(tmp_path / "photo.png")
    (live := Corrector(LENS.size, lens="hero10"))(selfie(40)[0])
    assert obs_mesh(cli, script, tmp_path / "photo.png") == pytest.approx(live.mesh, abs=0.01)

    clip = write_clip(tmp_path / "clip.mp4", [selfie(40)[0]] * 3)
    correct(clip, lens="hero10", save_warp=tmp_path / "warp.npy")
    assert obs_mesh(cli, script, clip) == pytest.approx(np.load(tmp_path / "warp.npy")[0], abs=0.01)
    assert np.abs(obs_mesh(cli, script, clip) - plain).max() > 3


def test_the_obs_script_has_no_call_that_obs_dropped_and_no_word_that_metal_reserves(cli, tmp_path):
    obs_mesh(cli, script := tmp_path / "filter.lua", "--source-size", "480x270", "--people", "off")
    shader = re.sub("//.*", "", script.read_text().split("[[")[1].split("]]")[0])
    reserved = {"fragment", "vertex", "kernel", "constant", "device", "thread", "threadgroup", "half", "sampler"}
    assert "gs_image_file" not in script.read_text() and not reserved & set(re.findall(r"\w+", shader))


def test_export_needs_a_lens(cli):
    assert cli("export", "--obs").refused("--lens")
