"""PyTorch tensors and data loaders."""

import pickle

import numpy as np
import pytest

from streamcorrect import Corrector, MediaError, SettingsError, find_lens
from tests.clips import LENS_ONLY, SIZE, difference, pattern
from tests.scenes import COURTYARD, LENS, selfie

torch = pytest.importorskip("torch")


def tensor_of(picture):
    return torch.tensor(picture).permute(2, 0, 1)


def array_of(tensor):
    return tensor.permute(1, 2, 0).numpy()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float16, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("changes", [{}, {"size": "64x36"}], ids=str)
def test_a_batch_comes_back_as_its_arrays_would(dtype, changes):
    pictures, peak = [pattern(0), pattern(30)], 1 if dtype.is_floating_point else torch.iinfo(dtype).max
    batch = (torch.stack([tensor_of(picture) for picture in pictures]) * (peak / 255)).to(dtype)
    corrector = Corrector(SIZE, **LENS_ONLY, **changes)
    corrected = corrector(batch)
    assert corrected.dtype == dtype
    for picture, result in zip(pictures, corrected, strict=True):
        errors = np.abs(array_of(result.float()) * 255 / peak - corrector(picture))
        assert errors.mean() < 1
    assert corrector(batch[0, :1]).shape == corrector(batch[0, 0])[None].shape == corrected[0, :1].shape


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.uint16, torch.int64], ids=str)
def test_labels_are_those_of_the_array(dtype):
    labels = torch.arange(2 * 90 * 160).reshape(2, 90, 160).remainder(97).to(dtype)
    corrector = Corrector(SIZE, frame="full", **LENS_ONLY)
    warped = corrector.warp(labels, fill=1)
    assert warped.dtype == dtype
    assert (array_of(warped) == corrector.warp(array_of(labels), fill=1)).mean() > 0.999


@pytest.mark.parametrize("how", ["nearest", "linear", "cubic"])
def test_a_tensor_stays_on_its_device(how):
    """One on the meta device has no values, so any trip to the CPU would raise."""
    warped = Corrector(SIZE, size="64x36", **LENS_ONLY).warp(torch.empty(2, 5, 7, 90, 160, device="meta"), how)
    assert (warped.device.type, warped.shape) == ("meta", (2, 5, 7, 36, 64))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_frames_masks_and_boxes_stay_on_the_gpu():
    picture, mask = selfie(40)
    corrector = Corrector(LENS.size, lens=LENS)
    corrected = corrector.still(tensor_of(picture).cuda())
    others = corrector.warp(torch.tensor(mask).cuda()), corrector.to_source(torch.tensor([9, 9, 99, 99]).cuda())
    assert all(result.is_cuda for result in (corrected, *others))
    assert difference(array_of(corrected.cpu()), corrector.still(picture)) < 1


@pytest.mark.parametrize("how", ["nearest", "linear"])
def test_gradients_pass_through_even_after_inference(how):
    corrector, features = Corrector(SIZE, **LENS_ONLY), torch.zeros(1, 90, 160, requires_grad=True)
    with torch.inference_mode():
        corrector.warp(features, how)
    corrector.warp(features, how).sum().backward()
    assert features.grad.sum() == pytest.approx(90 * 160) and features.grad[0, 0, 0] == 0


def test_a_detectors_boxes_go_back_to_the_source():
    corrector, boxes = Corrector(SIZE, **LENS_ONLY), torch.tensor([[10, 10, 150, 80]], dtype=torch.float16)
    found = corrector.to_source(boxes)
    assert found.dtype == torch.float32 and found.numpy() == pytest.approx(corrector.to_source(boxes.tolist()))


def test_each_photo_of_a_batch_takes_its_mask_through_its_own_warp():
    pictures, masks = zip(selfie(40), selfie(-40), strict=True)
    corrector, alone = Corrector(LENS.size, lens=LENS), Corrector(LENS.size, lens=LENS)
    corrected = corrector.still(torch.stack([tensor_of(picture) for picture in pictures]))
    warped = corrector.warp(torch.tensor(np.array(masks)))
    for index in range(2):
        assert difference(array_of(corrected[index]), alone.still(pictures[index])) < 1
        assert (warped[index].numpy() == alone.warp(masks[index])).mean() > 0.9999
        assert np.array_equal(corrector.warps[index].mesh, alone.mesh)
    with pytest.raises(SettingsError, match="one entry for each"):
        corrector.to_output([[1, 2]] * 5)


def test_a_stream_of_tensors_survives_a_reused_buffer():
    buffer = torch.empty(3, 90, 160)
    corrected = Corrector(SIZE, lens="fisheye:120").stream(buffer.fill_(index / 10) for index in range(4))
    assert [float(frame.mean()) for frame in corrected] == pytest.approx([0, 0.1, 0.2, 0.3])


def test_the_lens_is_found_in_a_float_batch():
    picture = COURTYARD.view(25, 8)
    found = find_lens(tensor_of(picture)[None] / 255)
    assert found.lens.field_of_view() == pytest.approx(find_lens(picture).lens.field_of_view())


@pytest.mark.parametrize(
    ("frame", "words"),
    [(torch.tensor(pattern()), "channels first"), (tensor_of(pattern()).float(), "from 0 to 1")],
)
def test_mistakes_are_named(frame, words):
    with pytest.raises(MediaError, match=words):
        Corrector(SIZE, **LENS_ONLY)(frame)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_corrector_that_has_begun_works_in_a_data_loaders_worker(start):
    if start not in torch.multiprocessing.get_all_start_methods():
        pytest.skip(f"there is no {start} here")
    corrector, frames = Corrector(LENS.size, lens=LENS, fps=1), [tensor_of(selfie(40)[0])] * 2
    corrector(frames[0])
    copy = pickle.loads(pickle.dumps(corrector))
    loader = torch.utils.data.DataLoader(
        frames, batch_size=None, collate_fn=corrector, num_workers=1, multiprocessing_context=start, timeout=120
    )
    for frame, loaded in zip(frames, loader, strict=True):
        assert difference(array_of(loaded), array_of(copy(frame))) < 0.01
