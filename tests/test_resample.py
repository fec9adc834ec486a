"""The resampler, against a float reference."""

import ctypes
import mmap
import os
from itertools import product

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.media.picture import Picture, Plane, blank_frame, blank_picture, from_frame, to_planar
from streamcorrect.warp.kernel.rows import PROCESSOR
from streamcorrect.warp.resample import resample

LESSER = {
    "this processor": PROCESSOR,
    "without AVX-512": PROCESSOR._replace(features=PROCESSOR.features.replace("+avx512", "-avx512")),
    "a generic one": PROCESSOR._replace(name="", features=""),
}


@pytest.fixture(autouse=True, scope="module", params=LESSER)
def processor(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("streamcorrect.warp.kernel.rows.PROCESSOR", LESSER[request.param])
        yield


def grey(samples, peak):
    return Picture((Plane(samples, 0),), peak, np.ones((3, 2)))


def noise(size, peak):
    return grey(
        np.random.default_rng(0).integers(peak + 1, size=size[::-1]).astype(np.uint8 if peak < 256 else np.uint16), peak
    )


def warped(source, size, mesh, resampler=resample):
    resampler(source, target := blank_picture(source, size), mesh)
    return target.planes[0].samples


def barrel(size, zoom, turn=0.1):
    grid = unit_grid((17, 11))
    bent = zoom * grid * (1 - 0.08 * (grid**2).sum(axis=-1, keepdims=True))
    return to_pixels(bent + turn * bent[..., ::-1] * (1, -1), size)


def reference(source, size, mesh):
    samples, nodes = source.planes[0].samples.astype(float), to_pixels(unit_grid(size), mesh.shape[1::-1])
    x, y = (map_coordinates(mesh[..., axis], nodes.T[::-1], order=1, mode="nearest").T for axis in (0, 1))

    def weight(t):
        return np.where(t <= 1, 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2)

    total = 0
    for row in (np.floor(y) + j for j in range(-1, 3)):
        for column in (np.floor(x) + i for i in range(-1, 3)):
            values = samples[
                row.clip(0, len(samples) - 1).astype(int), column.clip(0, samples.shape[1] - 1).astype(int)
            ]
            total = total + values * weight(np.abs(x - column)) * weight(np.abs(y - row))
    depth = np.min([x, y, source.size[0] - 1 - x, source.size[1] - 1 - y], axis=0)
    return (total * (depth + 2).clip(0, 1)).clip(0, source.peak)


@pytest.mark.parametrize("peak", [255, 1023, 4095, 16383])
@pytest.mark.parametrize(("zoom", "turn"), [(0.5, 0), (0.8, 0.3), (1.0, 0.1), (1.2, 0.02), (0.5, 0.6)])
def test_within_one_code_of_a_float_reference(peak, zoom, turn):
    source, mesh = noise((203, 117), peak), barrel((203, 117), zoom, turn)
    assert np.abs(warped(source, (211, 121), mesh) - reference(source, (211, 121), mesh)).max() <= 1


@pytest.mark.parametrize("axis", [0, 1])
def test_every_fraction_of_a_pixel_between_black_and_white(axis):
    """The 16-bit weights have no sign, so one that dipped below zero would be a white speck."""
    source = grey(255 * np.random.default_rng(0).integers(2, size=(40, 300), dtype=np.uint8), 255)
    mesh = to_pixels(unit_grid((2, 2)), (256, 2)) + 9
    for start in np.arange(0, 1, 1 / 16):
        mesh[..., axis] = 9 + start + np.array([[0, 255 / 4096], [1 / 8192, 511 / 8192]])
        assert np.abs(warped(source, (256, 2), mesh) - reference(source, (256, 2), mesh)).max() <= 0.7


def test_a_plane_wider_than_16_bit_positions_reach():
    source, mesh = noise((40000, 9), 255), to_pixels(unit_grid((2, 2)), (64, 2)) + np.array([32740.25, 3.5])
    assert np.abs(warped(source, (64, 2), mesh) - reference(source, (64, 2), mesh)).max() <= 1


def test_shrinking_does_not_alias():
    stripes = grey(np.tile((128 + 100 * np.sin(np.arange(900) * 2.3)).astype(np.uint8), (90, 1)), 255)
    shrunk = warped(stripes, (200, 20), to_pixels(0.9 * unit_grid((9, 9)), stripes.size))
    assert shrunk.mean() == pytest.approx(128, abs=2) and shrunk.std() < stripes.planes[0].samples.std() / 4


@pytest.mark.parametrize("siting", ["left", "center", "topleft"])
@pytest.mark.parametrize("layout", ["yuv420p10le", "yuv422p10le", "yuv444p10le"])
def test_chroma_stays_on_its_luma(layout, siting):
    def positions(plane):
        rows, cols = np.indices(plane.samples.shape)
        return np.dstack([cols, rows]) * plane.step + plane.offset

    frame = av.VideoFrame(48, 32, layout)
    source, target = from_frame(frame, siting), from_frame(blank_frame(frame, (48, 32)), siting)
    assert source.planes[1].offset[0] == (0.5 if siting == "center" and "444" not in layout else 0)
    for plane in source.planes:
        plane.samples[:] = positions(plane) @ (12, 10)
    resample(source, target, to_pixels(unit_grid((3, 3)), (48, 32)) / 3 + 10)
    for plane in target.planes:
        assert plane.samples == pytest.approx((positions(plane) / 3 + 10) @ (12, 10), abs=0.6)


@pytest.mark.parametrize("zoom", [0.8, 1.2, 3])
def test_planes_that_share_their_plan_come_out_as_they_do_alone(zoom):
    samples, mesh = noise((203, 3 * 117), 255).planes[0].samples.reshape(3, 117, 203), barrel((203, 117), zoom)
    source = Picture(tuple(map(Plane, samples, (0, 16, 128))), 255, np.ones((3, 4)))
    resample(source, target := blank_picture(source, (211, 121)), mesh)
    for theirs, ours in zip(source.planes, target.planes, strict=True):
        assert np.array_equal(ours.samples, warped(Picture((theirs,), 255, np.ones((3, 2))), (211, 121), mesh))


TWINS = [("yuv420p", "nv12"), ("yuv420p10le", "p010le")]


def noisy_frame(size, pixel_format):
    """The same codes, whichever way the format packs them."""
    picture, random = from_frame(frame := av.VideoFrame(*size, pixel_format)), np.random.default_rng(0)
    unit = picture.peak & -picture.peak
    for plane in picture.planes:
        plane.samples[:] = unit * random.integers(picture.peak // unit + 1, size=plane.shape)
    frame.pts, frame.color_range, frame.color_trc = 7, 1, 16
    return frame


def codes_of(frame):
    """Every sample of every plane, as FFmpeg unpacks them."""
    return np.concatenate([plane.samples.ravel() for plane in from_frame(to_planar(frame)).planes]).astype(int)


@pytest.mark.parametrize("twins", TWINS, ids=str)
def test_interleaved_chroma_is_read_and_written_as_planar_is(twins):
    def through(read, written, zoom):
        target = av.VideoFrame(211, 121, written)
        resample(from_frame(noisy_frame((203, 117), read)), from_frame(target), barrel((203, 117), zoom))
        assert written != "p010le" or not any((plane.samples & 63).any() for plane in from_frame(target).planes)
        return codes_of(target)

    for zoom, formats in product([0.8, 1.2, 3], product(twins, repeat=2)):
        assert np.array_equal(through(*formats, zoom), through(twins[0], twins[0], zoom))


def fenced(size, dtype, at_end):
    """An array with an unreadable page hard against one end."""
    count, page = size[0] * size[1], mmap.PAGESIZE
    length = -(-count * np.dtype(dtype).itemsize // page) * page
    memory = np.frombuffer(mmap.mmap(-1, length + 2 * page), np.uint8)
    for offset in (0, page + length):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page), 0) == 0
    usable = memory[page : page + length].view(dtype)
    return (usable[-count:] if at_end else usable[:count]).reshape(size[::-1])


sizes = st.tuples(st.integers(1, 70), st.integers(1, 40))
wild = st.lists(st.floats(width=32) | st.floats(-5, 75), min_size=18, max_size=18).map(
    lambda v: np.reshape(v, (3, 3, 2))
)


meshes = wild | st.floats(0.8, 1.2)  # or a barrel's zoom
fenced_jobs = st.tuples(sizes, sizes, meshes, st.sampled_from([np.uint8, np.uint16]), st.booleans())


def stays_inside(resampler, source_size, size, mesh, dtype, at_end):
    source, target = grey(fenced(source_size, dtype, at_end), 255), grey(fenced(size, dtype, at_end), 255)
    source.planes[0].samples[:], target.planes[0].samples[:] = 100, 255
    resampler(source, target, barrel(source_size, mesh, 0) if isinstance(mesh, float) else mesh)
    return target.planes[0].samples.max() <= 100


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=400)
@given(fenced_jobs)
def test_nothing_outside_a_plane_is_touched(job):
    assert stays_inside(resample, *job)


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=150)
@given(sizes, sizes, meshes, st.sampled_from([255, 1023 << 6]), st.booleans())
def test_nothing_outside_interleaved_planes_is_touched(source_size, size, mesh, peak, at_end):
    def pair(size):
        both = fenced((2 * size[0], size[1]), np.min_scalar_type(peak), at_end)
        both[:, ::2], both[:, 1::2] = 64, 192
        return Picture((Plane(both[:, ::2], 64), Plane(both[:, 1::2], 192)), peak, np.ones((3, 3)))

    resample(pair(source_size), target := pair(size), barrel(source_size, mesh, 0) if isinstance(mesh, float) else mesh)
    assert all(np.isin(plane.samples, (plane.black, 0)).all() for plane in target.planes)


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@settings(max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from([255, 1023]), st.booleans())
def test_gentle_meshes_that_graze_the_edges_are_exact_and_stay_inside(seed, peak, at_end):
    random = np.random.default_rng(seed)
    size, nodes = tuple(random.integers((33, 9), (90, 40)).tolist()), random.integers(2, 5, 2)
    samples = noise(size, peak).planes[0].samples
    (guarded := fenced(size, samples.dtype, at_end))[:] = samples
    turn = np.eye(2) * random.uniform(0.6, 1.1, 2) + random.normal(0, 0.02, (2, 2))
    mesh = to_pixels(unit_grid(nodes) @ turn, size) + random.integers(-8, 9, 2) / 2 + 0.003
    source = grey(guarded, peak)
    assert np.abs(warped(source, size, mesh) - reference(source, size, mesh)).max() <= 1


def test_doctor_tries_things(cli):
    ran = cli("doctor", "--no-extras")
    answers = {line[:15].strip(): line[15:] for line in ran.out.splitlines()}
    assert ran.status == 0 and answers["student"] == answers["libx265"] == "yes" and "LLVM" in answers["kernel"]
