"""CUDA tensors through the kernel. They are played by CPU tensors whose memory the stand-in driver has adopted."""

from types import SimpleNamespace

import numpy as np
import pytest

from streamcorrect.media.picture import blank_picture, from_array, to_array
from streamcorrect.warp.resample import resample
from tests.clips import SIZE, pattern
from tests.test_resample import barrel

torch = pytest.importorskip("torch")

from streamcorrect.api.tensors import resampled_by_kernel  # noqa: E402

pytest_plugins = ["tests.cuda_stand_in"]

CARD, CONTEXT, STREAM = 1, 2, 77
MESH = barrel(SIZE, 1.3)


@pytest.fixture
def on_card(cuda_driver, monkeypatch):
    """Puts a tensor on the second card, where PyTorch is working on a stream of its own."""

    class OnCard(torch.Tensor):
        is_cuda = True

        def get_device(self):
            return CARD

        def data_ptr(self):
            memory = torch.empty(0, dtype=torch.uint8).set_(self.untyped_storage()).numpy()
            return cuda_driver.adopt(memory, CONTEXT) + self.storage_offset() * self.element_size()

        def copy_(self, other):
            cuda_driver.finish(CONTEXT, STREAM)
            return super().copy_(other)

    cuda_driver.primaries[CONTEXT].users = 1
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=STREAM))
    return lambda tensor: tensor.as_subclass(OnCard)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("channels", [slice(None), 1], ids=["colour", "grey"])
def test_a_tensor_is_resampled_on_its_own_card_and_stream(cuda_driver, on_card, dtype, channels):
    peak = 1 if dtype.is_floating_point else torch.iinfo(dtype).max
    source = (torch.tensor(pattern()).permute(2, 0, 1) * (peak / 255)).to(dtype)[channels]
    canvas = torch.zeros(3, 50, 200, dtype=dtype)[channels]
    assert resampled_by_kernel(on_card(source), on_card(canvas)[..., 100:], MESH)
    cuda_driver.finish(CONTEXT, STREAM)
    resample(picture := from_array(pattern()), expected := blank_picture(picture, (100, 50)), MESH)
    result = canvas.float().numpy() * 255 / peak
    assert np.abs(result[..., 100:] - to_array(expected).transpose(2, 0, 1)[channels]).max() <= 1
    assert not result[..., :100].any() and not cuda_driver.primaries[1].users


def test_pytorch_keeps_what_the_kernel_cannot_do(cuda_driver, on_card):
    def is_taken(source):
        return resampled_by_kernel(source, torch.empty_like(source), MESH)

    frame = torch.rand(3, *SIZE[::-1])
    learning = on_card(frame.clone().requires_grad_())
    assert not any(map(is_taken, (frame, learning, on_card(frame.double()))))
    with torch.no_grad():
        assert is_taken(learning)
    cuda_driver.lose_the_context()
    assert not is_taken(on_card(frame))
