"""Resamples a frame through its mesh into an output frame, on whichever device holds the frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from streamcorrect.arrays import Mesh
from streamcorrect.media.frames import Frame, SourceFrame
from streamcorrect.media.picture import Picture
from streamcorrect.pipeline.devices import Device
from streamcorrect.plan.layout import Layout

Resample = Callable[[Picture, Picture, Mesh, int | None], None]  # source, target, mesh, threads


@dataclass(frozen=True, kw_only=True)
class PlacedPicture(Picture):
    """A picture that must stay on its device, such as a caller's tensor. It carries the resampler that works there."""

    resample: Resample


def uploaded(frame: SourceFrame[Frame], device: Device) -> SourceFrame[Frame]:
    is_placed = isinstance(frame.picture, PlacedPicture)
    return frame if is_placed else replace(frame, picture=device.upload(frame.picture))


def render(frame: SourceFrame[Frame], mesh: Mesh, layout: Layout, device: Device, threads: int | None = None) -> Frame:
    resample = frame.picture.resample if isinstance(frame.picture, PlacedPicture) else device.resample

    def draw(target: Picture) -> None:
        for corner, panel in layout.panels(mesh):
            resample(frame.picture, target.part(*corner, layout.size), panel, threads)

    return frame.redrawn(layout.canvas, draw)
