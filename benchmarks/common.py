"""What the benchmarks share."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import psutil

from streamcorrect import Lens
from streamcorrect.arrays import Array
from streamcorrect.research.evaluation.tables import Row, markdown
from streamcorrect.sample.courtyard import Courtyard

COMMAND = [sys.executable, "-m", "streamcorrect"]
HD, UHD = (1920, 1080), (3840, 2160)
FOV = 135  # of an equidistant fisheye, which FFmpeg's v360 models exactly; about a GoPro's


def show(title: str, rows: list[Row]) -> None:
    print(f"{title}\n\n{markdown(rows)}", flush=True)


def milliseconds(work: Callable[[], object], turns: int = 15) -> float:
    """The median, after one turn to warm up."""
    times = []
    for _ in range(turns + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[1:] or times)


def watched(line: list[object], read: Callable[[psutil.Process], float]) -> list[dict[int, float]]:
    """Run a command, and read each of its processes many times a second."""
    process, samples = psutil.Popen(list(map(str, line)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), []
    while process.poll() is None:
        with suppress(psutil.Error):
            samples.append({each.pid: read(each) for each in (process, *process.children(recursive=True))})
        time.sleep(0.05)
    assert process.returncode == 0
    return samples


def with_noise(picture: Array, random: np.random.Generator, level: float = 2) -> Array:
    noise = level * random.standard_normal(picture.shape[:2], np.float32)
    return (picture + (noise[..., None] if picture.ndim == 3 else noise)).clip(0, 255).astype(np.uint8)


def selfie_views(size: tuple[int, int], distinct: int = 37) -> list[Array]:
    """A pan to and fro with someone near the edge, and sensor noise. By default no two seconds of it begin alike."""
    courtyard, random = Courtyard(Lens.fisheye(size, FOV)), np.random.default_rng(0)
    views = [courtyard.with_person(courtyard.view(0.7 * i, 5), 42 - 0.3 * i)[0] for i in range(distinct)]
    return [with_noise(view, random) for view in views + views[::-1]]


def write_selfie(path: Path, size: tuple[int, int], count: int, layout: str = "yuv420p", distinct: int = 37) -> Path:
    """At 30 fps, with a keyframe each second as cameras have."""
    frames = [
        av.VideoFrame.from_ndarray(view, "rgb24").reformat(format=layout) for view in selfie_views(size, distinct)
    ]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "18", "preset": "veryfast", "g": "30"}, pix_fmt=layout)
        stream.codec_context.width, stream.codec_context.height = size
        for index in range(count):
            frame = frames[index % len(frames)]
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
