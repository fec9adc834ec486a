"""Per-pixel maps: an ST-map for Resolve, Fusion and Nuke, and a pair for FFmpeg's `remap`."""

from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.atomic import atomic_path
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.export.warps import Warps
from streamcorrect.jobs.outputs import check_outputs
from streamcorrect.media.opening import file_url
from streamcorrect.warp.mesh import sample, unit_grid

_OUTSIDE = 65535


def write_st_maps(warps: Warps, path: Path, overwrite: bool) -> list[Path]:
    """One EXR, or NAME.000001.exr and on where the warp moves. R = x/W and G = 1 - y/H, from the picture's corner."""
    count = len(warps.stored)
    paths = [path] if count == 1 else [path.with_suffix(f".{index + 1:06}.exr") for index in range(count)]
    check_outputs([], paths, overwrite)
    if count > 1 and (stale := path.with_suffix(f".{count + 1:06}.exr")).exists():
        raise MediaError(f"{stale} is part of a longer sequence; remove that, or choose another name")
    encoder = av.VideoCodecContext.create("exr", "w")
    encoder.width, encoder.height = warps.size
    encoder.pix_fmt, encoder.time_base, encoder.options = "gbrpf32le", Fraction(1), {"compression": "zip16"}
    with ExitStack() as stack:  # an unfinished sequence would look like a whole one, so all appear at the end
        for index, (name, where) in enumerate(zip(paths, _dense(warps), strict=True)):
            x, y = np.moveaxis((where + 0.5) / warps.source, -1, 0)
            frame = av.VideoFrame.from_ndarray(np.dstack([x, 1 - y, 0 * x]).astype(np.float32), "gbrpf32le")
            frame.pts = index
            stack.enter_context(atomic_path(name, overwrite)).write_bytes(b"".join(map(bytes, encoder.encode(frame))))
    return paths


def check_st_map_name(path: Path) -> None:
    if path.suffix.lower() != ".exr":
        raise SettingsError(f"{path}: an ST-map's name must end in .exr")


def write_remap(warps: Warps, stem: Path, overwrite: bool) -> list[Path]:
    """NAME_x and NAME_y: PGM pictures, or where the warp moves, lossless videos with the source's frame times."""
    moves = len(warps.stored) > 1
    paths = [stem.with_name(f"{stem.name}_{axis}.{'nut' if moves else 'pgm'}") for axis in "xy"]
    check_outputs([], paths, overwrite)
    with ExitStack() as stack:
        partials = [stack.enter_context(atomic_path(path, overwrite)) for path in paths]
        if not moves:
            for partial, plane in zip(partials, _whole_pixels(next(_dense(warps)), warps), strict=True):
                partial.write_bytes(cv2.imencode(".pgm", plane)[1].tobytes())
            return paths
        videos = [stack.enter_context(av.open(file_url(partial), "w", format="nut")) for partial in partials]
        streams = [video.add_stream("ffv1", pix_fmt="gray16le", time_base=warps.time_base) for video in videos]
        for stream in streams:
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.width, stream.codec_context.height = warps.size
        for time, where in zip(warps.times, _dense(warps), strict=True):
            for video, plane in zip(videos, _whole_pixels(where, warps), strict=True):
                frame = av.VideoFrame.from_ndarray(plane, "gray16le")
                frame.pts, frame.time_base = time, warps.time_base
                video.mux(video.streams.video[0].encode(frame))
        for video in videos:
            video.mux(video.streams.video[0].encode())
    return paths


def _dense(warps: Warps) -> Iterator[Array]:
    pixels = unit_grid(warps.size)
    return (sample(mesh, pixels) for mesh in warps)


def _whole_pixels(where: Array, warps: Warps) -> list[Array]:
    inside = ((where > -1) & (where < warps.source)).all(axis=-1)
    nearest = where.round().clip(0, np.subtract(warps.source, 1))
    return [np.where(inside, nearest[..., axis], _OUTSIDE).astype(np.uint16) for axis in range(2)]
