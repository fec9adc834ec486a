"""Pictures to a device and back. On CUDA they go through pinned memory, on streams beside the one that computes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from streamcorrect.arrays import Array
from streamcorrect.media.picture import Picture


@dataclass(frozen=True, kw_only=True)
class Resident(Picture):
    """A picture whose planes are also on a device, or on their way there."""

    tensors: tuple[Tensor, ...]
    arrived: torch.cuda.Event | None


def resident(picture: Picture, device: torch.device) -> Resident:
    """It returns as soon as the copy has begun. Keep the result until the device has finished reading it."""
    if isinstance(picture, Resident):
        return picture
    stream = _stream(device, "up")
    with torch.cuda.stream(stream):
        tensors = tuple(uploaded(_signed(plane.samples), device) for plane in picture.planes)
    return Resident(**vars(picture), tensors=tensors, arrived=stream.record_event() if stream else None)


def planes_of(picture: Resident) -> tuple[Tensor, ...]:
    """For use on the current stream. Read their values with `code_values`."""
    if picture.arrived:
        picture.arrived.wait()
    return picture.tensors


def code_values(plane: Tensor) -> Tensor:
    return (plane if plane.dtype == torch.uint8 else plane.int() & 0xFFFF).float()


def uploaded(array: Array, device: torch.device) -> Tensor:
    """Floats become single precision, which every device has."""
    kind = torch.float32 if array.dtype.kind == "f" else getattr(torch, array.dtype.name)
    staged = torch.empty(array.shape, dtype=kind, pin_memory=device.type == "cuda")
    staged.numpy()[...] = array
    return staged.to(device, non_blocking=device.type == "cuda")


@contextmanager
def filling(target: Picture, device: torch.device) -> Iterator[list[Tensor]]:
    """The planes that the block adds to the list are in `target` when it ends. Its work follows what the current
    stream holds so far, and then runs beside whatever another thread adds."""
    stream, planes = _stream(device, "down"), list[Tensor]()
    if stream:
        stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        yield planes
        _store(planes, target, stream)


def _store(planes: Sequence[Tensor], target: Picture, stream: torch.cuda.Stream | None) -> None:
    # A copy that does not block lands in pinned memory. One plane is stored while the next is on its way.
    copies = [(plane.to("cpu", non_blocking=bool(stream)), stream and stream.record_event()) for plane in planes]
    for plane, (copy, arrived) in zip(target.planes, copies, strict=True):
        if arrived:
            arrived.synchronize()
        _signed(plane.samples)[...] = copy.numpy()


@cache
def _stream(device: torch.device, purpose: str) -> torch.cuda.Stream | None:
    return torch.cuda.Stream(device) if device.type == "cuda" else None


def _signed(samples: Array) -> Array:
    """PyTorch has little arithmetic on uint16."""
    return samples.view(np.int16) if samples.dtype == np.uint16 else samples
