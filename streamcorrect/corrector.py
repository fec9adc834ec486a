"""Frames in, corrected frames out. Files, live streams and the web page are all built on this."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from typing import Any

import av

from streamcorrect.arrays import Array, Field, Size, on_host
from streamcorrect.devices import Device, device_for
from streamcorrect.errors import LensError, MediaError, SettingsError
from streamcorrect.framing.layout import Layout
from streamcorrect.lens.choose import choose_lens, needs_pictures
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.media.frames import Frame, Held, hold, peek
from streamcorrect.media.picture import Picture
from streamcorrect.planner import Planner
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 2.0  # of a stream's beginning, held back to find its lens


class Corrector:
    """Corrects frames of one size: NumPy arrays (grey, RGB or RGBA; uint8 or uint16) or PyAV frames.

    `size` is their width and height. Keywords are the fields of `Settings`; `lens` may also be a `Lens`, or what
    `find_lens` returned. Pass `bgr` for OpenCV's arrays. Frames that come with no time are `1 / fps` seconds apart.
    """

    def __init__(
        self,
        size: Size | Footage,
        settings: Settings | None = None,
        /,
        *,
        lens: str | PathLike[str] | Lens | LensChoice | None = None,
        device: str | Device | None = None,
        bgr: bool = False,
        fps: float = 30,
        size_step: Size = (1, 1),
        executor: Executor | None = None,
        **changes: Any,
    ) -> None:
        if not 0 < fps < 1e6:
            raise SettingsError(f"fps must be positive, not {fps}")
        if not isinstance(size, Footage) and (len(size) != 2 or min(size) < 2):
            raise SettingsError(f"size is the frames' width and height, not {size}")
        self._described = isinstance(size, Footage)
        self._footage = size if isinstance(size, Footage) else Footage((int(size[0]), int(size[1])))
        changes |= {"lens": lens} if isinstance(lens, str | PathLike) else {}
        changes |= {"device": device.name if isinstance(device, Device) else device} if device is not None else {}
        self.settings = Settings.of(settings, **changes)
        self._bgr, self._period, self._size_step, self._executor = bgr, 1 / fps, size_step, executor
        self._device = device if isinstance(device, Device) else device_for(self.settings.device)
        self._time = -self._period
        self._settled: tuple[Layout, Planner] | None = None
        #: The lens in use. One that depends on the pictures is None until the first frame.
        self.lens: LensChoice | None = None
        self._mesh: Field = None
        if isinstance(lens, Lens | LensChoice):
            self.lens = self._fitted(lens if isinstance(lens, LensChoice) else LensChoice(lens, "given", "as given"))
        elif self._footage.sample or not needs_pictures(self.settings.lens):
            self.lens = choose_lens(self.settings.lens, self._footage, self.settings.profiles)

    def __call__(self, frame: Frame, time: float | None = None) -> Frame:
        """The corrected frame at once, from it and earlier frames. `time` is in seconds."""
        held = self.hold(frame, time)
        return self.render(held, self.settle([held])[1].now(held.picture, held.time))

    def stream(self, frames: Iterable[Frame], times: Iterable[float] | None = None) -> Iterator[Frame]:
        """Every frame corrected, in order. It reads under a second ahead, so the warp does not trail its subject."""
        for held, mesh in self.plan(frames, times):
            yield self.render(held, mesh)

    @property
    def mesh(self) -> Array | None:
        """The source x, y that the last frame returned shows at each of a grid of nodes (rows, cols, 2)."""
        return None if self._mesh is None else on_host(self._mesh)

    def reset(self) -> None:
        """Forget the people seen so far, as at a cut. The lens stays."""
        if self._settled:
            self._settled[1].reset()

    def plan(
        self, frames: Iterable[Frame], times: Iterable[float] | None = None
    ) -> Iterator[tuple[Held[Frame], Field]]:
        """The first half of `stream`, which may run on another thread than `render`."""
        clock = iter(() if times is None else times)
        head, held = peek(
            (self.hold(frame, next(clock, None)) for frame in frames), 0 if self.lens else _SURVEY_SECONDS
        )
        if head:
            planner = self.settle(head)[1]
            del head  # or its frames would be kept to the end
            yield from planner.ahead(held)

    def render(self, held: Held[Frame], mesh: Field, threads: int | None = None) -> Frame:
        layout = self.layout

        def draw(target: Picture) -> None:
            for corner, panel in layout.panels(mesh):
                self._device.resample(held.picture, target.part(*corner, layout.size), panel, threads)

        self._mesh = mesh
        return held.redrawn(layout.canvas, draw)

    def hold(self, frame: Frame, time: float | None = None) -> Held[Frame]:
        if time is None and isinstance(frame, av.VideoFrame):
            time = frame.time if frame.time_base else None
        self._time = self._time + self._period if time is None else float(time)
        if not abs(self._time) < float("inf"):
            raise SettingsError(f"a frame's time is in seconds, not {time}")
        held = hold(frame, self._time, self._bgr, self._footage.siting)
        if held.picture.size != self._footage.size:
            raise MediaError(
                "this Corrector is for {}x{} frames, not {}x{}".format(*self._footage.size, *held.picture.size)
            )
        return replace(held, picture=self._device.hold(held.picture))

    @property
    def layout(self) -> Layout:
        return self.settle([])[0]

    def settle(self, head: list[Held[Frame]]) -> tuple[Layout, Planner]:
        """Decide, once, whatever waited for the first frames."""
        if self._settled:
            return self._settled
        footage = self._footage
        if head and not self._described:
            footage = replace(footage, orientation=head[0].orientation or footage.orientation)
        if not self.lens:
            seen = replace(footage, sample=lambda: [[frame.picture for frame in head]])
            self.lens = choose_lens(self.settings.lens, seen, self.settings.profiles)
            if self.lens.source == "none" and not self._described:
                log.warning("Lens: %s", self.lens)
        settings = Settings.of(self.settings, people="off", frame="crop") if self.lens.reshaped else self.settings
        layout = Layout.of(self.lens.lens, footage, settings, self._size_step)
        self._settled = layout, Planner(layout, settings, self._device, self._executor)
        return self._settled

    def _fitted(self, choice: LensChoice) -> LensChoice:
        size = self._footage.size
        if choice.lens.size == size:
            return choice
        if not (lens := choice.lens.fitted(size, self._footage.pixel_aspect)):
            raise LensError(
                "the lens is for {}x{} frames, and would stretch {}x{} ones".format(*choice.lens.size, *size)
            )
        return replace(choice, lens=lens)
