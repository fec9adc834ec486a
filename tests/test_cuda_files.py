"""A file's frames from NVDEC, which a stand-in plays."""

import numpy as np
import pytest

from streamcorrect.cuda.stream import stream
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.cuda_frames import is_cuda, sample_format
from streamcorrect.media.decode.nvdec import nvdec
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.pipeline import devices
from streamcorrect.settings import Settings
from tests import cuda_stand_in
from tests.clips import SIZE, write_clip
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
