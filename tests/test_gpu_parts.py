"""The resampler in plain PyTorch, which devices other than NVIDIA's use, against the CPU's."""

from itertools import product

import av
import numpy as np
import pytest

from streamcorrect.geometry import mesh
from streamcorrect.media.picture import from_frame
from streamcorrect.warp.resample import resample
from tests.test_resample import TWINS, barrel, codes_of, noise, noisy_frame, warped

torch = pytest.importorskip("torch")

from streamcorrect.gpu.resampler import DeviceResampler  # noqa: E402

RESAMPLER = DeviceResampler(torch.device("mps" if torch.mps.is_available() else "cpu"))


@pytest.mark.parametrize(("peak", "size"), [(255, (70, 37)), (1023, (70, 37)), (65535, (70, 37)), (255, (30, 16))])
def test_one_plane(peak, size):
    source = noise((67, 39), peak)
    warp = barrel(source.size, 1.2) if size[0] > 60 else mesh.to_pixels(0.97 * mesh.unit_grid((9, 5)), source.size)
    ours = warped(source, size, warp, RESAMPLER)
    assert RESAMPLER.works() and np.abs(ours.astype(int) - warped(source, size, warp)).max() <= (
        3 if peak > 1023 else 1
    )


@pytest.mark.parametrize(("read", "written"), [pair for twins in TWINS for pair in product(twins, repeat=2)])
def test_every_packing(read, written):
    source, targets = from_frame(noisy_frame((66, 38), read)), [av.VideoFrame(70, 40, written) for _ in range(2)]
    for resampler, target in zip((RESAMPLER, resample), targets, strict=True):
        resampler(source, from_frame(target), barrel(source.size, 1.1))
    assert RESAMPLER.works() and np.abs(codes_of(targets[0]) - codes_of(targets[1])).max() <= 1
