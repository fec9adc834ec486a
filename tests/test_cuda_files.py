"""A file's frames from NVDEC, which a stand-in plays."""

import numpy as np
import pytest

from streamcorrect import correct
from streamcorrect.cuda.stream import stream
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.cuda_frames import is_cuda, sample_format
from streamcorrect.media.decode.nvdec import nvdec
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.pipeline import devices
from streamcorrect.settings import Settings
from streamcorrect.warp import nvidia
from tests import cuda_stand_in
from tests.clips import LENS_ONLY, SIZE, frames_of, write_clip
from tests.test_resample import TWINS, codes_of

pytest_plugins = ["tests.cuda_stand_in"]


def read(path, hardware=None, **options):
    with open_clip(path, hardware=hardware, **options) as clip:
        return clip, list(clip.frames())


def are_alike(frames, others):
    pairs = zip(frames, others, strict=True)
    return all(a.pts == b.pts and np.array_equal(codes_of(a), codes_of(b)) for a, b in pairs)


@pytest.mark.parametrize("keeps_frames", [False, True])
@pytest.mark.parametrize(("planar", "packed"), TWINS)
def test_frames_come_as_the_decoder_gave_them(played_nvdec, tmp_path, planar, packed, keeps_frames):
    siting = {"chroma_sample_location": "topleft"}
    source = write_clip(tmp_path / "in.mp4", count=4, pix_fmt=planar, matrix=(0, 1, -1, 0), options=siting)
    (clip, frames), (plain, expected) = read(source, nvdec(keeps_frames)), read(source)
    assert {(sample_format(frame), is_cuda(frame)) for frame in frames} == {(packed, keeps_frames)}
    assert are_alike(frames, expected) and clip.first.format.name == planar
    assert (clip.siting, clip.display_matrix) == ("topleft", plain.display_matrix)


def test_frames_that_need_a_filter_come_down_for_it(played_nvdec, tmp_path):
    """A broadcast may change its size, or become interlaced, after the frames that the decoder's trial saw."""
    kinds = [{}, {"size": (96, 96)}, {"options": {"x264-params": "interlaced=1"}, "size": (160, 92)}, {}]
    parts = [write_clip(tmp_path / f"{index}.h264", count=3, **kind) for index, kind in enumerate(kinds)]
    (source := tmp_path / "in.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    (_, frames), (_, expected) = read(source, nvdec(keeps_frames=True)), read(source)
    assert are_alike(frames, expected) and is_cuda(frames[0]) and is_cuda(frames[-1]) and not is_cuda(frames[4])


def test_a_lut_is_applied_to_frames_from_the_gpu(played_nvdec, clip, tmp_path):
    (lut := tmp_path / "invert.cube").write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    assert are_alike(*(read(clip, device, grader=Grader(lut))[1] for device in (nvdec(keeps_frames=True), None)))


def test_the_decoder_opens_after_pytorch_has_started_cuda(played_nvdec, clip):
    played_nvdec.primaries[1].users = 1
    assert is_cuda(read(clip, nvdec(keeps_frames=True))[1][0]) and played_nvdec.calls["cuCtxGetCurrent"]
    stream().wait()


def test_a_decoder_that_does_not_open_is_not_taken_for_a_damaged_file(cuda_driver, clip):
    decoder, cuda_driver.failing["cuDevicePrimaryCtxRetain"] = nvdec(), cuda_stand_in.OUT_OF_MEMORY
    with pytest.raises(HardwareError):
        read(clip, decoder)


@pytest.mark.parametrize(
    ("changes", "stays"),
    [({}, True), ({"end": 0.2}, False), ({"end": 0.2, "device": "cuda"}, True), ({"device": "cpu"}, False)],
    ids=str,
)
def test_frames_stay_on_the_gpu_where_that_pays(cuda_driver, clip, monkeypatch, changes, stays):
    monkeypatch.setattr(devices, "_PIXELS_THAT_REPAY", 10 * SIZE[0] * SIZE[1])
    assert devices.keeping_frames(nvdec(), clip, Settings.of(None, **changes)).is_hw_owned == stays
    assert bool(cuda_driver.calls["cuModuleLoadData"]) == stays


def test_frames_come_down_if_the_kernel_fails_its_trial(cuda_driver, clip):
    cuda_driver.failing["cuModuleLoadData"] = cuda_stand_in.INVALID_VALUE
    assert not devices.keeping_frames(nvdec(), clip, Settings.of(None, device="cuda")).is_hw_owned
    assert devices.keeping_frames(None, clip, Settings.of(None, device="cuda")) is None


@pytest.fixture
def corrected(played_nvdec, tmp_path, monkeypatch):
    """Correct a clip at the finest quality, where NVDEC has passed its trial. Return the notes and the frames."""
    monkeypatch.setattr("streamcorrect.jobs.video.decoder_for", lambda path: nvdec())

    def run(source, **settings):
        report = correct(source, tmp_path / "out.mp4", overwrite=True, crf=0, **LENS_ONLY, **settings)
        return report.notes, frames_of(report.output)

    return run


@pytest.mark.parametrize(("pix_fmt", "sample_bytes"), [("yuv420p", 1), ("yuvj420p", 1), ("yuv420p10le", 2)])
def test_a_file_is_corrected_on_the_gpu_and_comes_down_once(played_nvdec, corrected, tmp_path, pix_fmt, sample_bytes):
    source = write_clip(tmp_path / "in.mp4", pix_fmt=pix_fmt, context={"color_range": 1 + ("j" in pix_fmt)})
    expected = corrected(source, encoder="software")[1]
    assert nvidia.works()
    played_nvdec.bytes_down, launches = 0, played_nvdec.calls["cuLaunchKernel"]
    notes, frames = corrected(source, device="cuda")
    assert not notes and played_nvdec.calls["cuLaunchKernel"] - launches == 3 * len(frames)
    assert played_nvdec.bytes_down < (len(frames) + 2) * 1.5 * SIZE[0] * SIZE[1] * sample_bytes  # and the first again
    for ours, theirs in zip(frames, expected, strict=True):
        assert (ours.pts, ours.format.name, ours.color_range) == (theirs.pts, theirs.format.name, theirs.color_range)
        assert np.abs(codes_of(ours) - codes_of(theirs)).mean() < 0.5


@pytest.mark.parametrize("is_lost", [False, True], ids=["launches fail", "the card is lost"])
def test_a_failure_in_mid_file_ends_in_the_right_picture(played_nvdec, corrected, tmp_path, is_lost):
    def fail(done, expected):
        if done == 2 and is_lost:
            played_nvdec.lose_the_context()
        elif done == 2:
            played_nvdec.failing["cuLaunchKernel"] = cuda_stand_in.OUT_OF_MEMORY

    source = write_clip(tmp_path / "in.mp4", count=40)
    expected = corrected(source, encoder="software")[1]
    notes, frames = corrected(source, device="cuda", progress=fail)
    assert any("The software decoder was used" in note for note in notes) == is_lost and not nvidia.works()
    assert all(np.abs(codes_of(a) - codes_of(b)).max() <= 1 for a, b in zip(frames, expected, strict=True))
