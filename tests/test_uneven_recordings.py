"""A browser's recording, which drops frames when the machine is busy."""

from fractions import Fraction

import av
import pytest

import streamcorrect
from tests.clips import LENS_ONLY, SIZE, frames_of, pattern


@pytest.mark.parametrize("after_the_gap", range(1, 7))
def test_a_gap_near_the_end_passes_the_outputs_check(tmp_path, after_the_gap):
    times = [*range(0, 1000, 50), *range(1500, 1500 + 50 * after_the_gap, 50)]
    with av.open(str(source := tmp_path / "in.webm"), "w") as container:
        stream = container.add_stream("libvpx", 20)
        stream.codec_context.width, stream.codec_context.height = SIZE
        stream.codec_context.thread_count = 1  # VP8's threads spin while they wait
        for time in times:
            frame = av.VideoFrame.from_ndarray(pattern())
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    output = streamcorrect.correct(source, tmp_path / "out.mp4", **LENS_ONLY).output
    assert [round(1000 * frame.time) for frame in frames_of(output)] == times
