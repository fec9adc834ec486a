"""Per-pixel maps: an ST-map for Resolve, Fusion and Nuke, and a pair for FFmpeg's `remap`."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby, repeat
from pathlib import Path
from typing import TypeVar

import av
import cv2
import numpy as np
import OpenEXR

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.atomic import atomic_path
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.export.warps import Warps
from streamcorrect.jobs.outputs import check_outputs
from streamcorrect.media.decode.opening import file_url
from streamcorrect.threads import cores, parallel_map
from streamcorrect.warp.remap import spread

Made = TypeVar("Made")

_OUTSIDE = 65535
_MOST_THREADS = 4  # each holds several whole frames of floats


def write_st_maps(warps: Warps, path: Path, overwrite: bool) -> list[Path]:
    """Write one EXR, or a sequence from NAME.000001.exr if the warp moves. R = x/W and G = 1 - y/H, where x and y are
    measured from the picture's corner."""
    count = len(warps.stored)
    paths = [path] if count == 1 else [path.with_suffix(f".{index + 1:06}.exr") for index in range(count)]
    check_outputs([], paths, overwrite)
    if count > 1 and (stale := path.with_suffix(f".{count + 1:06}.exr")).exists():
        raise MediaError(f"{stale} is part of a longer sequence; remove that, or choose another name")
    # 24 bits hold a position to 0.02 px of a 1080p frame, in a fourteenth of the file size.
    compression = OpenEXR.ZIP_COMPRESSION if count == 1 else OpenEXR.PXR24_COMPRESSION
    with ExitStack() as stack:  # an unfinished sequence would look like a whole one, so all appear at the end
        files = stack.enter_context(_for_each_frame(warps, lambda mesh: _st_map(mesh, warps, compression)))
        for name, content in zip(paths, files, strict=True):
            stack.enter_context(atomic_path(name, overwrite)).write_bytes(content)
    return paths


def _st_map(mesh: Mesh, warps: Warps, compression: object) -> bytes:
    x, y = np.moveaxis((mesh + 0.5) / warps.source, -1, 0)
    red, green = _dense(x, warps.size), _dense(1 - y, warps.size)
    header = {"compression": compression, "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {"R": red, "G": green, "B": np.zeros_like(red)}).write(file := io.BytesIO())
    return file.getvalue()


def check_st_map_name(path: Path) -> None:
    if path.suffix.lower() != ".exr":
        raise SettingsError(f"{path}: an ST-map's name must end in .exr")


def write_remap(warps: Warps, stem: Path, overwrite: bool) -> list[Path]:
    """Write NAME_x and NAME_y as PGM pictures or, if the warp moves, as lossless videos with the source's
    timestamps."""
    moves = len(warps.stored) > 1
    paths = [stem.with_name(f"{stem.name}_{axis}.{'nut' if moves else 'pgm'}") for axis in "xy"]
    check_outputs([], paths, overwrite)
    with ExitStack() as stack:
        partials = [stack.enter_context(atomic_path(path, overwrite)) for path in paths]
        pairs = stack.enter_context(_for_each_frame(warps, lambda mesh: _whole_pixels(mesh, warps)))
        if not moves:
            for partial, plane in zip(partials, next(pairs), strict=True):
                partial.write_bytes(cv2.imencode(".pgm", plane)[1].tobytes())
            return paths
        videos = [stack.enter_context(av.open(file_url(partial), "w", format="nut")) for partial in partials]
        streams = [video.add_stream("ffv1", pix_fmt="gray16le", time_base=warps.time_base) for video in videos]
        for stream in streams:
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.width, stream.codec_context.height = warps.size
        for time, pair in zip(warps.times, pairs, strict=True):
            for video, plane in zip(videos, pair, strict=True):
                frame = av.VideoFrame.from_ndarray(plane, "gray16le")
                frame.pts, frame.time_base = time, warps.time_base
                video.mux(video.streams.video[0].encode(frame))
        for video in videos:
            video.mux(video.streams.video[0].encode())
    return paths


@contextmanager
def _for_each_frame(warps: Warps, make: Callable[[Mesh], Made]) -> Iterator[Iterator[Made]]:
    """Yield what `make` gives for each frame's mesh. Consecutive frames often have the same mesh, and share one
    result."""

    def for_run(run: tuple[Mesh, int]) -> Iterator[Made]:
        return repeat(make(run[0]), run[1])

    runs = ((next(alike), 1 + sum(1 for _ in alike)) for _, alike in groupby(warps, np.ndarray.tobytes))
    threads = min(cores(), _MOST_THREADS)
    with parallel_map(for_run, runs, threads, threads, "maps") as results:
        yield chain.from_iterable(results)


def _dense(values: Array, size: Size) -> Array:
    rows, cols = values.shape
    return spread(values, np.linspace(0, cols - 1, size[0]), np.linspace(0, rows - 1, size[1]))


def _whole_pixels(mesh: Mesh, warps: Warps) -> list[Array]:
    (x, y), (width, height) = (_dense(mesh[..., axis], warps.size) for axis in range(2)), warps.source
    inside = (x > -1) & (x < width) & (y > -1) & (y < height)
    nearest = (x.round().clip(0, width - 1), y.round().clip(0, height - 1))
    return [np.where(inside, plane, _OUTSIDE).astype(np.uint16) for plane in nearest]
