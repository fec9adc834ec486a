"""Resamples on an NVIDIA GPU. A picture that is there already stays there, and any other is copied there and back."""

from typing import Any, cast

import numpy as np

from streamcorrect.arrays import Mesh
from streamcorrect.cuda.array import DeviceArray
from streamcorrect.cuda.stream import Rows, stream
from streamcorrect.cuda.trust import Trust
from streamcorrect.media.cuda_frames import blaming_the_decoder
from streamcorrect.media.cuda_picture import CudaPicture, device_picture
from streamcorrect.media.picture import Picture, to_array
from streamcorrect.warp import resample as cpu
from streamcorrect.warp.groups import Group, groups
from streamcorrect.warp.trial import warp_trial


def resample(source: Picture, target: Picture, mesh: Mesh, threads: int | None = None) -> None:
    """As the CPU's `resample`, which takes over if the GPU fails."""
    if _trust.did(lambda: _resample(source, target, mesh), 0, source.planes[0].dtype):
        return
    in_memory = target.blank_in_memory() if isinstance(target, CudaPicture) else target
    cpu.resample(source.downloaded(), in_memory, mesh, threads)
    if isinstance(target, CudaPicture):
        with blaming_the_decoder():
            target.copy_from(in_memory)


def resampled_arrays(source: list[DeviceArray], target: list[DeviceArray], peak: int, mesh: Mesh) -> bool:
    """Resample channels on their own card and stream, or return False if the caller must."""
    pictures, card = (device_picture(source, peak), device_picture(target, peak)), source[0].stream.gpu
    return _trust.did(lambda: _start(*pictures, mesh), card.ordinal, source[0].dtype)


def works() -> bool:
    """Whether the kernels for 8-bit and for deeper video match the CPU's."""
    return all(_trust.holds(0, np.dtype(kind)) for kind in (np.uint8, np.uint16))


def _resample(source: Picture, target: Picture, mesh: Mesh) -> None:
    if not isinstance(read := source, CudaPicture):
        (read := CudaPicture.blank_like(source)).copy_from(source)
    written = target if isinstance(target, CudaPicture) else CudaPicture.blank_like(target)
    _start(read.on_gpu, written.on_gpu, mesh)
    if written is not target:
        written.copy_to(target)


def _start(source: Picture, target: Picture, mesh: Mesh) -> None:
    for group in groups(source, target, mesh):
        _start_group(group)


def _start_group(group: Group) -> None:
    from streamcorrect.cuda.grid import fill
    from streamcorrect.warp.kernel.pixel import warped_sample

    planes = cast(list[tuple[DeviceArray, DeviceArray, int]], group.planes)
    on = planes[0][1].stream
    tables = np.concatenate([group.mesh.ravel(), group.node_x, group.node_y, group.steps])  # so that one copy will do
    block, size = on.allocate(tables.nbytes), tables.nbytes
    on.upload(Rows(tables.ctypes.data, size), Rows(block.address, size), size, 1)
    node_x = block.address + group.mesh.nbytes
    node_y = node_x + group.node_x.nbytes
    mesh = (block.address, *group.mesh.shape[:2], node_x, node_y, node_y + group.node_y.nbytes)
    for source, target, black in planes:
        fill(warped_sample, source, target, (black, group.peak, group.source.spare, group.target.spare, *mesh))


def _matches_the_cpu(ordinal: int, dtype: np.dtype[Any]) -> bool:
    trial, peak = warp_trial(), 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)
    read = DeviceArray.of(stream(ordinal), (to_array(trial.source) * (peak / 255)).astype(dtype))
    written = DeviceArray.empty(read.stream, trial.size[::-1], dtype)
    _start(device_picture([read], peak), device_picture([written], peak), trial.mesh)
    return trial.is_matched_by(written.downloaded() * (255 / peak))


_trust = Trust("resampling", _matches_the_cpu)
