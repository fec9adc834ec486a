"""4K 10-bit, decoded by NVDEC and corrected on the GPU, as a share of the speed of the decoders alone.

It needs the base install and NVIDIA's driver. Both sides read the same keyframe ranges, as a job does, and nothing is
encoded. With no clip, it makes one.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
from common import FOV, UHD, milliseconds, selfie_views, show

from streamcorrect.arrays import Mesh, Size
from streamcorrect.cuda.driver import CudaError, gpu
from streamcorrect.cuda.stream import stream
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.media.cuda_frames import is_cuda
from streamcorrect.media.decode.nvdec import nvdec
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.decode.ranges import KeyframeRange, frames_of_range, keyframe_ranges, open_range
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.frames import source_frame
from streamcorrect.media.picture import from_frame, to_planar
from streamcorrect.pipeline.devices import CPU
from streamcorrect.pipeline.rendering import render
from streamcorrect.plan.causal import CausalViews
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.planner import Planner
from streamcorrect.research.evaluation.tables import Row
from streamcorrect.settings import Settings
from streamcorrect.warp import nvidia

GOP = 30
POOLS: dict[str, Callable[[int], Executor]] = {
    "threads": ThreadPoolExecutor,
    "processes": partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn")),
}


def write_hevc(path: Path, size: Size, count: int) -> Path:
    """One second of 10-bit HEVC at a camera's bitrate, over and over, since encoding it all would take minutes."""
    options = {"preset": "ultrafast", "b": "60M", "x265-params": f"keyint={GOP}:open-gop=0:log-level=none"}
    with av.open(str(path), "w") as container:
        video, packets = container.add_stream("libx265", GOP, options, pix_fmt="yuv420p10le"), []
        video.codec_context.width, video.codec_context.height = size
        for view in selfie_views(size, GOP // 2):
            packets += video.encode(av.VideoFrame.from_ndarray(view, "rgb24"))
        packets += video.encode()
        for start in range(0, count, GOP):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.stream, copy.time_base, copy.is_keyframe = video, packet.time_base, packet.is_keyframe
                copy.pts, copy.dts, copy.duration = packet.pts + start, packet.dts + start, 1
                container.mux(copy)
    return path


@cache
def lens_warp(size: Size) -> tuple[Mesh, Layout]:
    settings, footage = Settings(lens=f"fisheye:{FOV}", people="off"), Footage(size)
    planner = Planner(footage, choose_lens(settings.lens, footage, settings.profiles), settings)
    return planner.composer.mesh(CausalViews(planner, 0).geometry(0)), planner.layout


def corrected(frame: av.VideoFrame) -> av.VideoFrame:
    return render(source_frame(frame, 0), *lens_warp((frame.width, frame.height)), CPU, 1)


def decode(span: KeyframeRange) -> int:
    """Count the range's frames, with nothing but PyAV in the loop."""
    count = 0
    with open_video(span.path, nvdec(keeps_frames=True)) as (container, video):
        if span.keyframe is not None:
            container.seek(span.keyframe, stream=video)
        for frame in container.decode(video):
            if span.following is not None and frame.pts >= span.following:
                break
            count += span.keyframe is None or frame.pts >= span.keyframe
        stream().wait()
    return count


def decode_and_correct(span: KeyframeRange) -> int:
    with open_range(span, 1, nvdec(keeps_frames=True)) as clip:
        count = sum(is_cuda(corrected(frame)) for frame in frames_of_range(clip))
        stream().wait()
    if not nvidia.works():
        raise RuntimeError("the CPU took over")
    return count


def frames_a_second(pool: Executor, work: Callable[[KeyframeRange], int], spans: list[KeyframeRange]) -> float:
    """The second of two turns, so that contexts and kernels are ready."""
    list(pool.map(work, spans))
    began = time.perf_counter()
    return sum(pool.map(work, spans)) / (time.perf_counter() - began)


def one_frame(path: Path) -> Row:
    began = time.perf_counter()
    with open_clip(path, hardware=nvdec(keeps_frames=True)) as clip:
        result = corrected(frame := next(clip.frames()))
        stream().wait()
        start_up = time.perf_counter() - began
    if not is_cuda(result) or not nvidia.works():
        raise SystemExit("The frames do not stay on the GPU: NVDEC cannot decode this clip, or the kernel failed")
    ours, theirs = (from_frame(to_planar(each)).planes for each in (result, corrected(clip.first)))
    codes = max(np.abs(a.samples.astype(int) - b.samples).max() for a, b in zip(ours, theirs, strict=True))

    def hundred() -> None:
        for _ in range(100):
            corrected(frame)
        stream().wait()

    return {"first frame, s": start_up, "codes from the CPU": str(codes), "warp, ms": milliseconds(hundred, 5) / 100}


def side_by_side(path: Path, decoders: int, kind: str) -> Row:
    spans = keyframe_ranges(path, at_least=decoders)
    with POOLS[kind](decoders) as pool:
        alone, ours = (frames_a_second(pool, work, spans) for work in (decode, decode_and_correct))
    return {"decoders": f"{decoders} in {kind}", "decoded, fps": alone, "corrected, fps": ours, "share": ours / alone}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, nargs="?")
    parser.add_argument("--frames", type=int, default=7680, help="of the clip that is made")
    parser.add_argument("--decoders", type=int, nargs="+", default=[1, 4, 8, 16])
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=list(POOLS))
    options = parser.parse_args()
    try:
        began, card = time.perf_counter(), gpu()
    except CudaError as error:
        raise SystemExit(f"There is no NVIDIA GPU: {error}") from None
    start_up = {"starting the card, s": time.perf_counter() - began}
    with tempfile.TemporaryDirectory() as folder:
        clip = options.clip or write_hevc(Path(folder, "clip.mp4"), UHD, options.frames)
        show(card.name, [start_up | one_frame(clip)])
        rows = [side_by_side(clip, decoders, kind) for kind in options.pools for decoders in options.decoders]
        show("Decoded, and decoded and corrected", rows)


if __name__ == "__main__":
    main()
