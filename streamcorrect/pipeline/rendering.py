"""Resamples a frame through its mesh into an output frame, on whichever device holds the frame."""

from collections.abc import Callable
from dataclasses import dataclass

from streamcorrect.arrays import Mesh
from streamcorrect.media.cuda_picture import CudaPicture
from streamcorrect.media.frames import Frame, SourceFrame
from streamcorrect.media.picture import Picture
from streamcorrect.pipeline.devices import Device
from streamcorrect.plan.layout import Layout
from streamcorrect.warp import nvidia

Resample = Callable[[Picture, Picture, Mesh, int | None], None]  # source, target, mesh, threads


@dataclass(frozen=True, kw_only=True)
class PlacedPicture(Picture):
    """A picture that must stay on its device, such as a caller's tensor. It carries the resampler that works there."""

    resample: Resample


def render(
    frame: SourceFrame[Frame],
    mesh: Mesh,
    layout: Layout,
    device: Device,
    threads: int | None = None,
    pixel_format: str | None = None,
) -> Frame:
    """Return the corrected frame, in the form that it came in. A video frame is written in an encoder's `pixel_format`
    instead, if that only packs its samples in another way."""
    resample = _resampler(frame.picture, device)

    def draw(target: Picture) -> None:
        for corner, panel in layout.panels(mesh):
            resample(frame.picture, target.part(*corner, layout.size), panel, threads)

    if pixel_format and frame.repacked:
        return frame.repacked(pixel_format, layout.canvas, draw)
    return frame.redrawn(layout.canvas, draw)


def _resampler(picture: Picture, device: Device) -> Resample:
    if isinstance(picture, PlacedPicture):
        return picture.resample
    return nvidia.resample if isinstance(picture, CudaPicture) else device.resample
