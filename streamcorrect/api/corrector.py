"""The `Corrector`, which corrects frames that are in memory."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import isfinite
from typing import TYPE_CHECKING, Any, TypeVar

import av
import cv2
import numpy as np

from streamcorrect.api import pinhole
from streamcorrect.api.frames import TensorResampler, given_frame, is_batch, stacked
from streamcorrect.api.sampling import Interpolation
from streamcorrect.api.warp import Warp, frame_size
from streamcorrect.arrays import Array, Mask, Mesh, Size
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.heap import collect_once
from streamcorrect.lens.choose import choose_lens, is_auto, needs_pictures
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.given import AnyLens, given_lens, lens_setting
from streamcorrect.media.frames import SourceFrame, peek
from streamcorrect.media.orientation import Orientation
from streamcorrect.pipeline.analysing import lens_from_frames
from streamcorrect.pipeline.devices import Device, device_for, is_gpu_lost_to_fork
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.pictures import PicturePlanner
from streamcorrect.pipeline.rendering import render
from streamcorrect.pipeline.session import STREAM_HORIZON, Session
from streamcorrect.plan.causal import CausalViews
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.summary import Summary
from streamcorrect.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger(__name__)

AnyFrame = TypeVar("AnyFrame", Array, av.VideoFrame, "Tensor")

_inherited: list[dict[str, Any]] = []  # a forked child never frees its parent's GPU objects, since that would call CUDA


class Corrector:
    """Corrects frames of one size: NumPy arrays (grey, RGB or RGBA; uint8 or uint16), PyAV frames, or PyTorch tensors
    with their channels first.

    `size` is their width and height. Keywords are the fields of `Settings`; `lens` may also be a `Lens`, what
    `find_lens` returned, OpenCV's camera matrix and coefficients, or a dict of a calibration. Pass `bgr` for OpenCV's
    arrays. Frames that come with no time are `1 / fps` seconds apart.
    """

    def __init__(
        self,
        size: Size,
        settings: Settings | None = None,
        /,
        *,
        lens: AnyLens | None = None,
        device: str | Device | None = None,
        bgr: bool = False,
        fps: float = 30,
        **changes: Any,
    ) -> None:
        if not 0 < fps < 1e6:
            raise SettingsError(f"fps must be positive, not {fps}")
        changes |= lens_setting(lens)
        changes |= {"device": device.name if isinstance(device, Device) else device} if device is not None else {}
        self.settings = Settings.of(settings, **changes)
        if self.settings.lut:
            raise SettingsError("a lut is applied to files, by correct, and not by a Corrector")
        self._footage, self._bgr, self._period = Footage(frame_size(size)), bgr, 1 / fps
        self._choose_device(device if isinstance(device, Device) else None)
        self._time = -self._period
        self._has_begun = False
        self._planner: Planner | None = None
        self._pictures: PicturePlanner | None = None
        self._session: Session | None = None
        self._tensors = TensorResampler()
        self._process = os.getpid()  # the process that owns the session's thread and the device
        self._seen: Summary | None = None  # the current shot so far, from which a copy carries on
        self._warps: list[Warp] = []  # one for each frame that the last call returned
        self._shown_time = 0.0
        self._people: Mask | None = None
        #: The lens in use. One that depends on the pictures is None until the first frame.
        self.lens: LensChoice | None = None
        if given := given_lens(lens, lambda: self._footage.size):
            self.lens = given.fitted(self._footage)
        elif not needs_pictures(self.settings.lens):
            self.lens = choose_lens(self.settings.lens, self._footage, self.settings.profiles)
        self._guesses_lens = not self.lens and is_auto(self.settings.lens)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out threads and networks, which the copy makes again when it needs them."""
        return (
            vars(self)
            | dict.fromkeys(("_planner", "_pictures", "_session", "_device"))
            | {"_tensors": TensorResampler()}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=os.getpid())
        self._choose_device()

    def __call__(self, frame: AnyFrame, time: float | None = None) -> AnyFrame:
        """Correct a frame causally, from itself and earlier frames. `time` is in seconds.

        A batch of tensors counts as consecutive frames, and `time` is that of the first.
        """
        if is_batch(frame):
            times = iter([time])
            return self._batch(frame, lambda one: self(one, next(times, None)))
        self._recover_from_fork()
        source = self._source(frame, time)
        if not self._session:
            self._session = Session(self._planner_for([source]), screens=self._guesses_lens, seen=self._seen)
        mesh = self._session.mesh(source.picture, source.time)
        self._people, self._seen = self._session.people, self._session.seen
        corrected = self._rendered(source, mesh, source.time)
        collect_once()
        return corrected

    def stream(self, frames: Iterable[AnyFrame], times: Iterable[float] | None = None) -> Iterator[AnyFrame]:
        """Yield every frame corrected, in order. Reading under a second ahead lets the warp prepare for people before
        they appear."""
        self._recover_from_fork()
        clock = iter(() if times is None else times)
        sources = (self._source(frame, next(clock, None)) for frame in frames)
        head, rest = peek(sources, 0 if self.lens else STREAM_HORIZON)
        if not head:
            return
        planner = self._planner_for(head)
        del head  # otherwise its frames would stay in memory until the stream ends
        self.reset()
        with closing(Session(planner, horizon=STREAM_HORIZON, screens=self._guesses_lens)) as session:
            for source, mesh in session.meshes(rest):
                self._people = session.people
                yield self._rendered(source, mesh, source.time)

    def still(self, picture: AnyFrame) -> AnyFrame:
        """Correct a photo, with a warp fitted to it alone. This neither uses nor changes a stream's history."""
        if is_batch(picture):
            return self._batch(picture, self.still)
        self._recover_from_fork()
        source = self._source(picture, self._time)
        planner = self._planner_for([source])
        self._pictures = self._pictures or PicturePlanner(planner)
        plan = self._pictures.plan(observation := self._pictures.observe(source.picture))
        for note in plan.notes:
            log.warning("%s", note)
        self._people = observation.people
        return self._rendered(source, plan.mesh(0), 0)

    def to_output(self, places: Any) -> Any:
        """Map the source's points (..., 2) or boxes (..., 4) into the last frame returned. Those out of view are
        NaN."""
        return self._through_each(places, Warp.to_output)

    def to_source(self, places: Any) -> Any:
        """Map points or boxes of the last frame returned to the source. This is the inverse of `to_output`."""
        return self._through_each(places, Warp.to_source)

    def warp(self, array: Any, interpolation: Interpolation | None = None, fill: float = 0) -> Any:
        """Warp a mask, a depth map or any other array or tensor as the last frame returned was. See `Warp.warp`."""
        return self._through_each(array, lambda warp, part: warp.warp(part, interpolation, fill))

    @property
    def warps(self) -> list[Warp]:
        """The warp of each frame that the last call returned. Later calls do not change these objects."""
        return list(self._known_warps())

    @property
    def mesh(self) -> Mesh | None:
        """The source x, y that the last frame returned shows at each of a grid of nodes (rows, cols, 2)."""
        return warps[-1].mesh.copy() if (warps := self._known_warps()) else None

    @property
    def camera_matrix(self) -> Array | None:
        """OpenCV's 3x3 matrix for the last frame returned, with no distortion, or None if that frame is not a
        perspective view."""
        if not self.lens or self.lens.reshaped or self.settings.compare or not (warps := self._known_warps()):
            return None
        return pinhole.camera_matrix(warps[-1].mesh, self.lens.lens_at(self._shown_time), warps[-1].size)

    @property
    def people(self) -> Mask:
        """The mask of the people last seen, from 0 to 1, as float32 (height, width) in the source frame."""
        if self._people is None:
            return np.zeros(self._footage.size[::-1], np.float32)
        stored = self._footage.orientation.stored(self._people)
        return cv2.resize(np.ascontiguousarray(stored), self._footage.size).clip(0, 1)

    def reset(self) -> None:
        """Forget the people and the motion seen so far, as at a cut. The lens stays."""
        self._recover_from_fork()
        if self._session:
            self._session.close()
        self._session = self._people = self._seen = None

    def _choose_device(self, given: Device | None = None) -> None:
        if is_gpu_lost_to_fork():
            self._use_cpu()
        else:
            self._device = given or device_for(self.settings.device)

    def _use_cpu(self) -> None:
        """The setting changes too, since a detector chooses its device from it."""
        self.settings, self._device = Settings.of(self.settings, device="cpu"), device_for("cpu")

    def _recover_from_fork(self) -> None:
        """A forked child has neither its parent's threads nor its GPU, so it carries on as a copy would, on the CPU."""
        if self._process != os.getpid():
            _inherited.append(vars(self).copy())
            vars(self).update(self.__getstate__(), _process=os.getpid())
            self._use_cpu()

    def _source(self, frame: Any, time: float | None) -> SourceFrame[Any]:
        if time is None and isinstance(frame, av.VideoFrame):
            time = frame.time if frame.time_base else None
        if time is not None and not isfinite(time := float(time)):
            raise SettingsError(f"a frame's time is in seconds, not {time}")
        self._time = self._time + self._period if time is None else time
        source = given_frame(frame, self._time, self._bgr, self._tensors)
        if source.picture.size != self._footage.size:
            sizes = (*self._footage.size, *source.picture.size)
            raise MediaError("this Corrector is for {}x{} frames, not {}x{}".format(*sizes))
        return source

    def _planner_for(self, head: Sequence[SourceFrame[Any]]) -> Planner:
        """Return the planner. The first frames give the orientation, and the lens if it is not yet known."""
        if head and not self._has_begun:
            self._footage = replace(self._footage, orientation=head[0].orientation or Orientation())
            self._has_begun, self._planner = True, None
        if not self.lens:
            self.lens = lens_from_frames(self._footage, head, self.settings)
            if self.lens.source == "none":
                log.warning("Lens: %s", self.lens)
        self._planner = self._planner or Planner(self._footage, self.lens, self.settings)
        return self._planner

    def _observes(self) -> bool:
        """Whether the warp depends on the pictures."""
        planner = self._planner_for([])
        return bool(Needs.of(planner.settings, planner.lens)) or (self._guesses_lens and planner.lens.restores_people)

    def _rendered(self, source: SourceFrame[Any], mesh: Mesh, time: float) -> Any:
        layout = self._planner_for([source]).layout
        is_same = self._warps and np.array_equal(self._warps[-1].mesh, mesh)
        self._warps = self._warps[-1:] if is_same else [Warp(mesh, self._footage.size, layout.size)]
        self._shown_time = time
        return render(source, mesh, layout, self._device)

    def _batch(self, frames: Any, correct_one: Callable[[Any], Any]) -> Any:
        results, warps = [], []
        for frame in frames:
            results.append(correct_one(frame))
            warps += self._warps
        self._warps = warps
        return stacked(results)

    def _is_fixed(self) -> bool:
        """Whether the warp follows from the lens and the settings alone."""
        return bool(self.lens and not self.lens.changes and not self._observes())

    def _known_warps(self) -> list[Warp]:
        """Return the warps of the last frames. A fixed warp is known even before the first frame."""
        if not self._warps and self._is_fixed():
            planner = self._planner_for([])
            mesh = planner.composer.mesh(CausalViews(planner, 0).geometry(0))
            self._warps = [Warp(mesh, self._footage.size, planner.layout.size)]
        return self._warps

    def _through_each(self, values: Any, carry: Callable[[Warp, Any], Any]) -> Any:
        self._refuse_compare()
        if not (warps := self._known_warps()):
            raise SettingsError(
                "this warp depends on the pictures, so correct a frame first; or give the lens, with people='off'"
            )
        if len(warps) == 1 or self._is_fixed():
            return carry(warps[-1], values)
        if len(values) != len(warps):
            raise SettingsError(
                f"each of the batch's {len(warps)} frames has its own warp, so give one entry for each, not "
                f"{len(values)}; or use corrector.warps[index]"
            )
        return stacked([carry(warp, part) for warp, part in zip(warps, values, strict=True)])

    def _refuse_compare(self) -> None:
        if self.settings.compare:
            raise SettingsError("compare draws two pictures side by side, and cannot take points or masks")
