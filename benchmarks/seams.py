"""How quality changes where ranges are joined, beside how it changes at the encoder's own keyframes.

The clips must be short or small enough for `--jobs 1` to correct them in one piece.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from common import COMMAND, show

from streamcorrect.arrays import Array
from streamcorrect.media.decode.ranges import keyframe_ranges
from streamcorrect.research.evaluation.tables import Row

JOBS = 4
BESIDE = 5  # frames on each side of a seam that are compared


def corrected(clip: Path, output: Path, *flags: object) -> Path:
    line = [*COMMAND, "correct", clip, "-o", output, "--overwrite", "--lens", "fisheye:100", "--people", "off", *flags]
    subprocess.run(list(map(str, [*line, "--encoder", "software"])), capture_output=True, check=True)
    return output


def decoded(path: Path) -> Iterator[av.VideoFrame]:
    with av.open(str(path)) as container:
        yield from container.decode(video=0)


def quality(path: Path, lossless: Path) -> Array:
    """Each frame's PSNR, in luma."""
    lumas = ((frame.to_ndarray(format="gray") for frame in decoded(each)) for each in (path, lossless))
    return np.array([cv2.PSNR(*pair) for pair in zip(*lumas, strict=True)])


def largest_step(psnr: Array, frames: list[int]) -> float:
    steps = (psnr[at : at + BESIDE].mean() - psnr[at - BESIDE : at].mean() for at in frames if at >= BESIDE)
    return max(map(abs, steps), default=np.nan)


def rows_of(clip: Path, scratch: Path) -> Iterator[Row]:
    lossless = corrected(clip, scratch / "lossless.mp4", "--codec", "h264", "--crf", 0, "--jobs", 1)
    times = [frame.time for frame in decoded(lossless)]
    seams = [int(np.abs(np.subtract(times, span.start)).argmin()) for span in keyframe_ranges(clip, at_least=JOBS)[1:]]
    for codec in ("h264", "hevc", "av1"):
        whole, split = (corrected(clip, scratch / f"{n}.mp4", "--codec", codec, "--jobs", n) for n in (1, JOBS))
        own = [index for index, frame in enumerate(decoded(whole)) if frame.key_frame]
        in_one, in_ranges = quality(whole, lossless), quality(split, lossless)
        yield {
            "clip": clip.stem,
            "codec": codec,
            "step at a seam, dB": largest_step(in_ranges, seams),
            "at its own keyframes": largest_step(in_one, own),
            "worst frame, dB better": in_ranges.min() - in_one.min(),
            "median, dB better": np.median(in_ranges - in_one),
            "size, times": split.stat().st_size / whole.stat().st_size,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+")
    with tempfile.TemporaryDirectory() as folder:
        show("Seams", [row for clip in parser.parse_args().clips for row in rows_of(clip, Path(folder))])
