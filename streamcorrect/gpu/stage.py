"""The people stage on a device. Of each frame, only whether anyone is in it comes back to the CPU."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor

from streamcorrect.arrays import Array, Field, on_host
from streamcorrect.framing.perspective import View
from streamcorrect.gpu.lines import Lines, LineWatch
from streamcorrect.gpu.mesh import invert, nodes_of, regrid, sample, stored_flows, unfolded, unit_grid
from streamcorrect.gpu.replay import Replayed, Step
from streamcorrect.gpu.student import DeviceStudent
from streamcorrect.gpu.thumbnail import DeviceThumbnailer
from streamcorrect.gpu.transfer import resident, uploaded
from streamcorrect.media.frames import Frame, Held
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import SHIPPED_STUDENT
from streamcorrect.people.analyser import Finding
from streamcorrect.people.stage import Look, flow_nodes
from streamcorrect.settings import MOST_LOOKS, Settings
from streamcorrect.solver.lines import NO_LINES
from streamcorrect.warp.thumbnail import Thumbnailer

_BATCH_FRAMES, _BATCH_BYTES = 32, 200 << 20


@dataclass(frozen=True)
class Tuning:
    half: bool = False
    graphs: bool = False

    def __str__(self) -> str:
        return f"{'half' if self.half else 'single'} precision{', CUDA graphs' if self.graphs else ''}"


@dataclass(frozen=True)
class _Seen:
    """A batch, halfway through the student."""

    masks: Tensor
    presence: Tensor
    flows: Tensor
    confidence: Tensor
    sureness: list[float]
    anyone: bool
    lines: list[Future[Lines] | None]


class DeviceStage:
    """As `people.stage.PeopleStage`, with flows and meshes that are tensors. By default it looks at every frame."""

    def __init__(
        self, view: View, orientation: Orientation, settings: Settings, device: torch.device, tuning: Tuning
    ) -> None:
        self.view, self._orientation, self._device = view, orientation, device
        self.interval, self._nodes = 1 / (settings.looks or MOST_LOOKS), flow_nodes(view)
        weights, sight = settings.weights or SHIPPED_STUDENT, view.sight(orientation)
        student = self._student = DeviceStudent(weights, sight, settings.refine, device, tuning.half)
        self._thumbnailer = DeviceThumbnailer(Thumbnailer(orientation.upright(view.mesh), student.size), device)
        self._see: Step = Replayed(student.see) if tuning.graphs else student.see
        self._solve: Step = Replayed(self._solved) if tuning.graphs else self._solved
        self._no_lines, self._mesh = Lines(NO_LINES, student.solver.sampled(NO_LINES)), uploaded(view.mesh, device)
        self._watch = LineWatch(student.solver.sampled)
        self._latest: tuple[_Seen, Tensor, Lines] | None = None

    def look(self, picture: Picture, time: float = 0, follows: bool = False) -> Look:
        if not follows:
            self._watch = LineWatch(self._student.solver.sampled)
        return self._finish(self._begin([(picture, time)], self._watch, hurry=True))[0]

    def looks(self, frames: Iterable[tuple[Held[Frame], bool]]) -> Iterator[list[tuple[Held[Frame], Look | None]]]:
        """Each batch is begun before the last is finished, which gives the search for its lines time."""
        watch = LineWatch(self._student.solver.sampled)

        def begun() -> Iterator[tuple[list[tuple[Held[Frame], bool]], _Seen | None]]:
            for batch in _batches(frames):
                due = [(frame.picture, frame.time) for frame, is_due in batch if is_due]
                yield batch, self._begin(due, watch) if due else None

        for (batch, seen), _ in pairwise(chain(begun(), [([], None)])):
            looks = iter(self._finish(seen) if seen else ())
            yield [(frame, next(looks) if is_due else None) for frame, is_due in batch]

    @torch.inference_mode()
    def bent(self, meshes: Sequence[Array], flows: Sequence[Field]) -> list[Field]:
        plain = torch.stack([self._mesh if mesh is self.view.mesh else uploaded(mesh, self._device) for mesh in meshes])
        moves = unfolded(regrid(torch.stack(list(flows)), nodes_of(plain)))
        bent = sample(plain, unit_grid(nodes_of(plain), self._device) + moves)
        return list(torch.where((moves != 0).flatten(1).any(dim=1)[:, None, None, None], bent, plain))

    @property
    def latest(self) -> Finding | None:
        if not self._latest:
            return None
        seen, flows, lines = self._latest
        flow, mask, confidence = (on_host(batch[-1]) for batch in (flows, seen.masks, seen.confidence))
        return Finding(flow, mask, lines.segments, confidence.mean(axis=-1), seen.sureness[-1])

    @torch.inference_mode()
    def _begin(self, frames: list[tuple[Picture, float]], watch: LineWatch, hurry: bool = False) -> _Seen:
        pictures = [resident(picture, self._device) for picture, _ in frames]
        views = self._thumbnailer(pictures)
        masks, presence, flows, confidence = self._see(views)
        present = presence.tolist()
        lines = [
            watch.at(time, views[index], masks[index], hurry) if present[index] and self._student.refines else None
            for index, (_, time) in enumerate(frames)
        ]
        sureness = [(1 + weight) / 2 if weight else 1 for weight in present]
        return _Seen(masks, presence, flows, confidence, sureness, any(present), lines)

    @torch.inference_mode()
    def _finish(self, seen: _Seen) -> list[Look]:
        lines = [search.result() if search else self._no_lines for search in seen.lines]
        if seen.anyone:
            tables = uploaded(np.stack([found.table for found in lines]), self._device)
            forward, backward = self._solve(seen.masks, seen.presence, seen.flows, tables)
        else:
            forward, backward = torch.zeros_like(seen.flows), seen.flows.new_zeros(len(lines), *self._nodes[::-1], 2)
        self._latest = seen, forward, lines[-1]
        return list(zip(backward, seen.sureness, strict=True))

    def _solved(self, *seen: Tensor) -> tuple[Tensor, ...]:
        forward = self._student.finish(*seen)
        return forward, invert(unfolded(regrid(stored_flows(forward, self._orientation), self._nodes)))


def _batches(frames: Iterable[tuple[Held[Frame], bool]]) -> Iterator[list[tuple[Held[Frame], bool]]]:
    batch = []
    for frame, is_due in frames:
        batch.append((frame, is_due))
        if len(batch) == _BATCH_FRAMES or len(batch) * frame.picture.nbytes >= _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch
