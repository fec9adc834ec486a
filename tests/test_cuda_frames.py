"""Frames on an NVIDIA GPU, through PyAV and FFmpeg, on the machine's GPU or on a strict stand-in for its driver."""

import gc
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from streamcorrect import Corrector
from streamcorrect.cuda import stream
from streamcorrect.errors import SettingsError
from streamcorrect.media.cuda_frames import in_memory, is_cuda, is_resident, on_gpu, sample_format
from streamcorrect.media.cuda_picture import picture_of
from streamcorrect.media.decode.filters import Turner
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.frames import source_frame
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import for_encoder, from_frame
from streamcorrect.pipeline import devices
from streamcorrect.pipeline.rendering import render
from streamcorrect.warp import nvidia
from streamcorrect.warp.thumbnail import frame_thumbnailer
from tests import cuda_stand_in
from tests.clips import LENS_ONLY, SIZE, difference, pattern
from tests.cuda_stand_in import by_ffmpeg
from tests.scenes import LENS, selfie
from tests.test_device_choice import forks, in_forked_child
from tests.test_resample import TWINS, barrel, codes_of, noisy_frame

pytest_plugins = ["tests.cuda_stand_in"]

MESH = barrel(SIZE, 1.2)


class WholeFrame:
    """A layout of one panel."""

    size = canvas = (150, 84)

    def panels(self, mesh):
        return [((0, 0), mesh)]


def rendered(frame, pixel_format=None, device=devices.CPU, mesh=MESH):
    return render(source_frame(frame, 0), mesh, WholeFrame(), device, 1, pixel_format)


def most_codes_apart(first, second):
    return np.abs(codes_of(first) - codes_of(second)).max()


@pytest.mark.parametrize(("planar", "packed"), TWINS)
def test_a_frame_is_corrected_where_it_lives(cuda, planar, packed):
    result, expected = rendered(on_gpu(noisy_frame(SIZE, packed))), rendered(noisy_frame(SIZE, planar))
    assert is_cuda(result) and sample_format(result) == packed and nvidia.works()
    assert (result.pts, result.color_range, result.color_trc) == (7, 1, 16)
    assert most_codes_apart(result, expected) <= 1


def test_nvenc_finds_the_chroma_straight_after_the_luma(cuda):
    luma, chroma = rendered(on_gpu(noisy_frame(SIZE, "p010le"))).planes
    assert chroma.buffer_ptr == luma.buffer_ptr + luma.line_size * luma.height and chroma.line_size == luma.line_size


@pytest.mark.parametrize("twins", TWINS, ids=str)
@pytest.mark.parametrize("where", ["cpu", "cuda", "resident"])
def test_a_frame_is_written_in_the_encoders_layout(cuda, twins, where):
    device, expected = devices.device_for("cuda" if where == "cuda" else "cpu"), rendered(noisy_frame(SIZE, twins[0]))
    sources = [on_gpu(noisy_frame(SIZE, twins[1]))] if where == "resident" else [noisy_frame(SIZE, n) for n in twins]
    for source in sources:
        for wanted in (*twins, "yuv444p"):
            result = rendered(source, wanted, device)
            assert sample_format(result) == (wanted if wanted in twins else sample_format(source))
            assert is_cuda(result) == (where == "resident" and wanted != twins[0])
            assert most_codes_apart(result, expected) <= 1
    assert nvidia.works()


def test_repacking_keeps_the_range():
    (full := noisy_frame(SIZE, "yuvj420p")).color_range = 0
    assert rendered(full, "nv12").color_range == 2
    assert rendered(noisy_frame(SIZE, "nv12"), "yuvj420p").format.name == "yuv420p"


def test_only_the_mesh_goes_up_and_nothing_comes_down(cuda_driver):
    rendered(frame := on_gpu(noisy_frame(SIZE, "nv12")))
    cuda_driver.calls.clear()
    cuda_driver.bytes_up = cuda_driver.bytes_down = 0
    for _ in range(10):
        rendered(frame)
    assert cuda_driver.bytes_down == 0 and cuda_driver.bytes_up < 10 * 5000
    assert cuda_driver.calls["cuMemAlloc"] == cuda_driver.calls["cuStreamSynchronize"] == 0


def test_memory_is_not_reused_while_an_encoder_holds_the_frame(cuda_driver):
    """This encoder's packet is a reference to the frame, which outlives Python's."""
    frame, encoder = on_gpu(noisy_frame(SIZE, "nv12")), av.CodecContext.create("wrapped_avframe", "w")
    encoder.pix_fmt, (encoder.width, encoder.height) = "cuda", WholeFrame.size
    address, held = (result := rendered(frame)).planes[0].buffer_ptr, encoder.encode(result)
    del result
    gc.collect()
    others = [rendered(frame) for _ in range(3)]
    assert address not in [other.planes[0].buffer_ptr for other in others]
    del held
    assert rendered(frame).planes[0].buffer_ptr == address


def test_idle_memory_is_bounded_and_given_up_when_the_card_is_full(cuda_driver, monkeypatch):
    monkeypatch.setattr(stream, "_MOST_IDLE", 2500)
    for size in range(1000, 1010):
        stream.stream().allocate(size)
    assert len(cuda_driver.allocations) == 3
    cuda_driver.room = 5000
    assert stream.stream().allocate(5000) and len(cuda_driver.allocations) == 1


def test_frames_are_rendered_side_by_side(cuda):
    frame, meshes = noisy_frame(SIZE, "nv12"), [barrel(SIZE, 0.6 + step / 20) for step in range(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda mesh: rendered(on_gpu(frame), mesh=mesh), meshes))
    assert all(most_codes_apart(r, rendered(frame, mesh=m)) <= 1 for r, m in zip(results, meshes, strict=True))
    assert nvidia.works()


@pytest.mark.parametrize("changes", [{"compare": True}, {"size": "64x36"}], ids=str)
def test_a_corrector_takes_a_frame_on_the_gpu(cuda, changes):
    corrector, frame = Corrector(SIZE, **LENS_ONLY, **changes), noisy_frame(SIZE, "p010le")
    assert is_cuda(result := corrector(on_gpu(frame))) and most_codes_apart(result, corrector(frame)) <= 1


def test_people_are_found_in_a_frame_on_the_gpu(cuda):
    frame = av.VideoFrame.from_ndarray(selfie(40)[0]).reformat(format="nv12")
    ours, theirs = (Corrector(LENS.size, lens=LENS) for _ in range(2))
    ours.still(on_gpu(frame)), theirs.still(frame)
    assert theirs.people.mean() > 0.01 and np.abs(ours.mesh - theirs.mesh).max() < 1


def test_a_frame_that_came_down_goes_up_again(cuda):
    frame = noisy_frame(SIZE, "nv12")
    assert most_codes_apart(on_gpu(in_memory(on_gpu(frame))), frame) == 0


def test_a_frame_of_another_context_is_brought_down(cuda):
    foreign = by_ffmpeg(frame := noisy_frame(SIZE, "nv12"))
    assert is_cuda(foreign) and not is_resident(foreign)
    assert most_codes_apart(rendered(foreign), rendered(frame)) == 0


def test_a_context_that_pytorch_started_is_shared_and_left_as_it_is(cuda_driver):
    cuda_driver.primaries[1].users = 1
    frame = noisy_frame(SIZE, "nv12")
    assert most_codes_apart(rendered(on_gpu(frame)), rendered(frame)) <= 1
    assert nvidia.works() and cuda_driver.primaries[1].flags == 0


@pytest.mark.parametrize("pixel_format", ["nv12", "p010le"])
def test_only_thumbnails_come_down(cuda_driver, pixel_format):
    frame = av.VideoFrame.from_ndarray(pattern(size=(640, 360))).reformat(format=pixel_format)
    ours, theirs, planar = picture_of(on_gpu(frame)), from_frame(frame), picture_of(frame.reformat(format="yuv420p"))
    thumbnailer = frame_thumbnailer((64, 36), theirs.size, Orientation())
    assert difference(ours.grey((70, 40)), theirs.grey((70, 40))) < 0.1
    assert difference(thumbnailer(ours), thumbnailer(theirs)) < 1
    assert difference(thumbnailer(theirs), thumbnailer(planar)) < 1
    small = ours.reduced(4)
    assert small.size == (160, 90) and small.planes[1].offset == (0.375, 0.5)
    assert all(
        difference(a.samples, b.averaged(a.shape[::-1])) < 0.1 for a, b in zip(small.planes, theirs.planes, strict=True)
    )
    assert cuda_driver.bytes_down < theirs.nbytes / 5
    assert all(np.array_equal(a.samples, b.samples) for a, b in zip(ours.planes, theirs.planes, strict=True))


def test_a_frame_goes_where_its_encoder_takes_it(cuda):
    frame, encoder = noisy_frame(SIZE, "p010le"), av.CodecContext.create("rawvideo", "w")
    encoder.pix_fmt = "yuv420p10le"
    resident = on_gpu(frame)
    assert most_codes_apart(down := for_encoder(resident, encoder, VideoReformatter()), frame) == 0
    encoder.pix_fmt, encoder.sw_format = "cuda", "p010le"
    assert for_encoder(resident, encoder, VideoReformatter()) is resident and down.format.name == "yuv420p10le"
    assert is_cuda(up := for_encoder(down, encoder, VideoReformatter())) and most_codes_apart(up, frame) == 0
    assert up.pts == 7


@pytest.mark.parametrize(("planar", "packed"), TWINS)
def test_a_frame_is_turned_as_a_planar_one_is(cuda, planar, packed):
    frames = on_gpu(noisy_frame(SIZE, packed)), noisy_frame(SIZE, planar)
    assert most_codes_apart(*(Turner()(frame, Orientation.from_rotation(90)) for frame in frames)) == 0


def spoil_a_sample(plane):
    plane[-1, -1] ^= 1 << 8 * plane.itemsize - 2


@pytest.mark.parametrize("fault", ["cuModuleLoadData", "cuLaunchKernel", "a wrong sample"])
def test_a_kernel_that_fails_its_trial_leaves_the_job_to_the_cpu(cuda_driver, caplog, fault):
    cuda_driver.failing[fault] = cuda_stand_in.INVALID_VALUE
    if fault == "a wrong sample":
        cuda_driver.spoil = spoil_a_sample
    assert devices.device_for("cuda") is devices.CPU and caplog.text.count("The CPU takes over") == 1
    resident = on_gpu(frame := noisy_frame(SIZE, "p010le"))
    assert is_cuda(result := rendered(resident)) and most_codes_apart(result, rendered(frame)) == 0
    assert np.array_equal(picture_of(resident).grey((40, 20)), from_frame(frame).grey((40, 20)))


@pytest.mark.parametrize("fault", ["cuLaunchKernel", "cuMemAlloc", "cuMemcpy2DAsync", "cuStreamSynchronize", "reset"])
def test_the_cpu_takes_over_in_mid_stream(cuda_driver, caplog, fault):
    ours, theirs = (Corrector(SIZE, device=name, **LENS_ONLY) for name in ("cuda", "cpu"))
    launches = cuda_driver.calls["cuLaunchKernel"]
    assert difference(ours(pattern()), theirs(pattern())) < 0.1 and cuda_driver.calls["cuLaunchKernel"] > launches
    cuda_driver.failing[fault] = cuda_stand_in.OUT_OF_MEMORY
    if fault == "reset":
        cuda_driver.lose_the_context()
    for picture in (pattern(9) * np.uint16(257), pattern(5)):
        assert np.array_equal(ours(picture), theirs(picture))
    assert caplog.text.count("The CPU takes over") == 1


@pytest.mark.parametrize("use", [rendered, in_memory, lambda frame: picture_of(frame).grey((8, 8))])
def test_a_frame_on_a_lost_card_is_the_decoders_failure(cuda_driver, use):
    result = rendered(on_gpu(noisy_frame(SIZE, "nv12")))
    cuda_driver.lose_the_context()
    with pytest.raises(HardwareError) as raised:
        use(result)
    assert raised.value.part == "decoder"


def test_a_driver_with_no_card_is_named(cuda_driver):
    cuda_driver.failing["cuInit"] = cuda_stand_in.NO_DEVICE
    with pytest.raises(SettingsError, match=r"no NVIDIA GPU.*error 100.*--device cpu"):
        devices.device_for("cuda")


def test_auto_never_starts_the_gpu_for_frames_in_memory(cuda_driver):
    Corrector(SIZE, **LENS_ONLY)(noisy_frame(SIZE, "nv12"))
    assert not cuda_driver.calls


@forks
def test_a_forked_child_carries_on_with_the_cpu(cuda_driver):
    corrector = Corrector(SIZE, device="cuda", **LENS_ONLY)
    expected, device = corrector(pattern()), devices.device_for("cuda")

    def in_child():
        cuda_driver.calls.clear()
        results = corrector(pattern()), Corrector(SIZE, device="cuda", **LENS_ONLY)(pattern())
        rendered(noisy_frame(SIZE, "nv12"), device=device)
        return results, sum(cuda_driver.calls.values())

    results, calls = in_forked_child(in_child)
    assert calls == 0 and all(difference(result, expected) < 0.1 for result in results)


def test_cuda_needs_no_pytorch(cuda, hide_pytorch):
    hide_pytorch()
    ours, theirs = (Corrector(LENS.size, lens=LENS, device=name) for name in ("cuda", "cpu"))
    assert difference(ours.still(selfie(40)[0]), theirs.still(selfie(40)[0])) < 0.1
    assert devices.device_for("cuda").kernel == "PTX" and nvidia.works()
