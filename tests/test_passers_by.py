"""On a GPU that is named, the student sees every frame of a file."""

import numpy as np

from streamcorrect import analyse
from tests.clips import write_clip
from tests.test_student_device import gpu, nothing_loaded, passing  # noqa: F401


def test_someone_between_two_observations_is_provided_for(gpu, tmp_path):  # noqa: F811
    clip = write_clip(tmp_path / "in.mp4", passing(2, 5, 24))
    on_gpu, on_cpu = (analyse(clip, lens="fisheye:130", device=name) for name in ("cuda", "cpu"))
    assert sum(gpu.batches) == 24
    assert len(on_gpu.keyframe_pass.people) == len(on_cpu.keyframe_pass.people) + 1
    for frame in ("crop", "rectangle"):
        assert np.abs(on_gpu.plan(frame=frame).mesh(0) - on_cpu.plan(frame=frame).mesh(0)).max() > 1
