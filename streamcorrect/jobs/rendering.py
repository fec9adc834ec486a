"""Turns a clip's frames into corrected ones, for the whole of it or for one of its ranges."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import av

from streamcorrect.arrays import Mesh
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.encode.video_track import Target
from streamcorrect.media.frames import SourceFrame, source_frame
from streamcorrect.pipeline.devices import Device
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.planned import Plan
from streamcorrect.threads import parallel_map

Meshed = Iterator[tuple[SourceFrame[av.VideoFrame], Mesh]]

_MOST_THREADS = 6  # each holds two frames, and this many outrun any encoder


def meshed(clip: Clip, frames: Iterable[av.VideoFrame], plan: Plan, starts: dict[Path, float]) -> Meshed:
    """Pair each frame of the clip with its mesh. `starts` has the plan's time at the start of each file."""
    for frame in frames:
        path, time = clip.origin_of(frame)
        yield source_frame(frame, frame.time or 0, siting=clip.siting), plan.mesh(starts.get(path, 0) + time)


def rendered(
    frames: Meshed, layout: Layout, device: Device, target: Target, cores: int
) -> AbstractContextManager[Iterator[tuple[av.VideoFrame, Mesh]]]:
    """Read the frames on one thread, and resample them on others. Each thread takes whole frames, since threads that
    share one would wait for whichever the encoder has put aside."""

    def corrected(pair: tuple[SourceFrame[av.VideoFrame], Mesh]) -> tuple[av.VideoFrame, Mesh]:
        return render(*pair, layout, device, 1, target.encoding.pixel_format), pair[1]

    if cores == 1:  # a frame then stays in the cache from decoder to encoder
        return nullcontext(map(corrected, frames))
    threads = min(cores - 1, _MOST_THREADS)
    return parallel_map(corrected, frames, threads, threads + 1, "warp")
