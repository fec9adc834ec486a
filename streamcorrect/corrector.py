"""Frames in, corrected frames out."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from math import isfinite
from os import PathLike
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import ArrayLike

from streamcorrect.arrays import Mask, Mesh, Size
from streamcorrect.devices import Device, device_for
from streamcorrect.driver import Driver, fitted_lens
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.follower import STREAM_HORIZON, Follower
from streamcorrect.lens.choose import choose_lens, needs_pictures
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.opencv import lens_from_opencv
from streamcorrect.media.frames import Frame, SourceFrame, peek, source_frame
from streamcorrect.media.orientation import Orientation
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)


class Corrector:
    """Corrects frames of one size: NumPy arrays (grey, RGB or RGBA; uint8 or uint16) or PyAV frames.

    `size` is their width and height. Keywords are the fields of `Settings`; `lens` may also be a `Lens`, what
    `find_lens` returned, or OpenCV's camera matrix and coefficients. Pass `bgr` for OpenCV's arrays. Frames that come
    with no time are `1 / fps` seconds apart.
    """

    def __init__(
        self,
        size: Size,
        settings: Settings | None = None,
        /,
        *,
        lens: str | PathLike[str] | Lens | LensChoice | tuple[ArrayLike, ArrayLike] | None = None,
        device: str | Device | None = None,
        bgr: bool = False,
        fps: float = 30,
        **changes: Any,
    ) -> None:
        if not 0 < fps < 1e6:
            raise SettingsError(f"fps must be positive, not {fps}")
        if len(size) != 2 or min(size) < 2:
            raise SettingsError(f"size is the frames' width and height, not {size}")
        if isinstance(lens, tuple) and len(lens) == 2:
            lens = lens_from_opencv(*lens, (int(size[0]), int(size[1])))
        changes |= {} if lens is None or isinstance(lens, Lens | LensChoice) else {"lens": lens}
        changes |= {"device": device.name if isinstance(device, Device) else device} if device is not None else {}
        self.settings = Settings.of(settings, **changes)
        self._footage, self._bgr, self._period = Footage((int(size[0]), int(size[1]))), bgr, 1 / fps
        self._device = device if isinstance(device, Device) else device_for(self.settings.device)
        self._time = -self._period
        self._driver: Driver | None = None
        self._follower: Follower | None = None
        self._mesh: Mesh | None = None
        self._people: Mask | None = None
        #: The lens in use. One that depends on the pictures is None until the first frame.
        self.lens: LensChoice | None = None
        if isinstance(lens, Lens | LensChoice):
            given = lens if isinstance(lens, LensChoice) else LensChoice(lens, "given", "as given")
            self.lens = fitted_lens(given, self._footage)
        elif not needs_pictures(self.settings.lens):
            self.lens = choose_lens(self.settings.lens, self._footage, self.settings.profiles)

    def __call__(self, frame: Frame, time: float | None = None) -> Frame:
        """The corrected frame at once, from it and earlier frames. `time` is in seconds."""
        source = self._source(frame, time)
        follower = self._follower = self._follower or Follower(self._driver_for([source]))
        source = follower.driver.uploaded(source)
        self._mesh = follower.now(source.picture, source.time)
        self._people = follower.people
        return follower.driver.render(source, self._mesh)

    def stream(self, frames: Iterable[Frame], times: Iterable[float] | None = None) -> Iterator[Frame]:
        """Every frame corrected, in order. It reads under a second ahead, and so is ready for people as they come."""
        clock = iter(() if times is None else times)
        sources = (self._source(frame, next(clock, None)) for frame in frames)
        head, rest = peek(sources, 0 if self.lens else STREAM_HORIZON)
        if not head:
            return
        driver = self._driver_for(head)
        del head  # or its frames would be kept to the end
        self.reset()
        with closing(Follower(driver, STREAM_HORIZON)) as follower:
            for source, mesh in follower.ahead(map(driver.uploaded, rest)):
                self._mesh, self._people = mesh, follower.people
                yield driver.render(source, mesh)

    def still(self, picture: Frame) -> Frame:
        """A photo, with a warp that fits it alone. It neither uses nor changes what a stream has shown."""
        source = self._source(picture, self._time)
        driver = self._driver_for([source])
        plan = driver.still(source.picture)
        for note in driver.notes:
            log.warning("%s", note)
        self._mesh, self._people = plan.mesh, plan.observation.people
        return driver.render(source, plan.mesh)

    @property
    def mesh(self) -> Mesh | None:
        """The source x, y that the last frame returned shows at each of a grid of nodes (rows, cols, 2)."""
        return None if self._mesh is None else self._mesh.copy()

    @property
    def people(self) -> Mask:
        """The people last seen, from 0 to 1, as float32 (height, width) in the source frame."""
        if self._people is None or not self._driver:
            return np.zeros(self._footage.size[::-1], np.float32)
        stored = self._driver.footage.orientation.stored(self._people)
        return cv2.resize(np.ascontiguousarray(stored), self._footage.size).clip(0, 1)

    def reset(self) -> None:
        """Forget the people and the motion seen so far, as at a cut. The lens stays."""
        if self._follower:
            self._follower.close()
        self._follower = self._people = None

    def _source(self, frame: Frame, time: float | None) -> SourceFrame[Frame]:
        if time is None and isinstance(frame, av.VideoFrame):
            time = frame.time if frame.time_base else None
        if time is not None and not isfinite(time := float(time)):
            raise SettingsError(f"a frame's time is in seconds, not {time}")
        self._time = self._time + self._period if time is None else time
        source: SourceFrame[Frame] = source_frame(frame, self._time, self._bgr)
        if source.picture.size != self._footage.size:
            sizes = (*self._footage.size, *source.picture.size)
            raise MediaError("this Corrector is for {}x{} frames, not {}x{}".format(*sizes))
        return source

    def _driver_for(self, head: list[SourceFrame[Frame]]) -> Driver:
        """The first frames say which way is up, and perhaps what the lens is."""
        if not self._driver:
            footage = replace(self._footage, orientation=head[0].orientation or Orientation())
            if not self.lens:
                self.lens = lens_from_frames(footage, head, self.settings)
                if self.lens.source == "none":
                    log.warning("Lens: %s", self.lens)
            self._driver = Driver(footage, self.lens, self.settings, device=self._device)
        return self._driver


def lens_from_frames(footage: Footage, head: list[SourceFrame[Frame]], settings: Settings) -> LensChoice:
    seen = replace(footage, sample=lambda: [[frame.picture for frame in head]])
    return choose_lens(settings.lens, seen, settings.profiles)
