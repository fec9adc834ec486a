"""Training the flow stage, on the teacher's flows and on its energy."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from streamcorrect.analysis.lines import find_lines
from streamcorrect.arrays import Mask
from streamcorrect.networks.flow_net import Flow, FlowNet, lens_channels
from streamcorrect.networks.line_maps import line_map
from streamcorrect.plan.quasiconformal import QuasiConformal
from streamcorrect.research.training import energy
from streamcorrect.research.training.loop import optimise
from streamcorrect.research.training.pictures import Pictures
from streamcorrect.research.training.recipe import FlowSchedule
from streamcorrect.research.training.shards import Columns, build_shards, draw_rows
from streamcorrect.research.training.student.losses import bin_cross_entropy
from streamcorrect.research.training.student.synthesis import render
from streamcorrect.views.view import View

_CELL = 16  # pixels of a rendered view
_SWEPT_SHARE = 0.15  # of the views, in which people have walked sideways, as over a shot
_TEACHER_ROUNDS = 3
_FEW_PEOPLE = 0.02  # of the view; fewer than this count for less
_LONG_LINE = 0.12  # half-diagonals


class Batch(NamedTuple):
    people: Tensor  # (b, rows, cols)
    line_map: Tensor
    lines: Tensor  # (b, n, points, 2)
    reach: Tensor
    flow: Tensor  # the teacher's, (b, rows + 1, cols + 1, 2)


def train_flow(
    training: Pictures, held_out: Pictures, run: Path, schedule: FlowSchedule, device: torch.device
) -> FlowNet:
    def pairs(pictures: Pictures, count: int, folder: Path) -> list[Columns]:
        return build_shards(folder, count, schedule, lambda aspect, random: _pair(pictures, schedule, aspect, random))

    bank = pairs(training, schedule.pairs, run / "pairs")
    held_out_bank = pairs(held_out, schedule.held_out_pairs, run / "held-out")
    torch.manual_seed(schedule.seed)
    network: FlowNet = FlowNet(schedule.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def losses(step: int) -> dict[str, Tensor]:
        random = np.random.default_rng([schedule.seed, step])
        batch = _batch(draw_rows(bank, schedule.pairs_per_step, random), random.choice([-1, 1], 2), device)
        return _losses(network(batch.people, batch.line_map, batch.reach), batch, schedule.network.largest_flow)

    optimise(network, schedule, run, losses, lambda average: _scores(average, held_out_bank, device))
    return network


def _pair(pictures: Pictures, schedule: FlowSchedule, aspect: float, random: Generator) -> Columns:
    cols, rows = schedule.network.input_size(aspect)
    view = render(pictures, (_CELL * cols, _CELL * rows), random, empty_share=0)
    people: Mask = view.mask.astype(np.float32) / 255
    lines = find_lines(view.rgb, people)
    people = cv2.resize(people, (cols, rows), interpolation=cv2.INTER_AREA)
    if random.random() < _SWEPT_SHARE:
        people = cv2.dilate(people, np.ones((1, random.integers(2, 2 * cols)), np.uint8))
    flow = QuasiConformal(View(view.reach), (cols + 1, rows + 1)).solve(people, lines, _TEACHER_ROUNDS)
    return {"people": people, "lines": energy.line_table(lines), "reach": np.array(view.reach), "flow": flow}


def _batch(rows: Columns, mirror: np.ndarray, device: torch.device) -> Batch:
    """`mirror` is the sign of x and of y."""
    flipped = np.s_[:, :: mirror[1], :: mirror[0]]
    people, lines, reach = rows["people"][flipped], rows["lines"] * mirror, rows["reach"]
    maps = [line_map(table, people.shape[:0:-1], x / y) for table, (x, y) in zip(lines, reach, strict=True)]
    columns = (people, maps, lines, reach, rows["flow"][flipped] * mirror)
    return Batch(*(torch.from_numpy(np.array(column, np.float32)).to(device) for column in columns))


def _losses(predicted: Flow, batch: Batch, largest_flow: float) -> dict[str, Tensor]:
    """Each loss, under the name of its weight in `FlowLosses`."""
    flow, teachers = energy.slide_along_edges(predicted.flow), batch.flow.permute(0, 3, 1, 2)
    half = energy.half_of(batch.reach[:, 0] / batch.reach[:, 1])
    magnitude = energy.distortion(energy.jacobian(flow, half), tilt=0)
    bends, _ = _bends(flow, batch)
    return {
        "bodies": _body_distortion(flow, batch).mean(),
        "lines": (1 + bends.square()).sqrt().sum(dim=1).mean(),
        "spread": energy.roughness(magnitude[:, None], half),
        "bending": energy.bending(flow, half),
        "flow": (flow - teachers).square().mean(),
        "bins": bin_cross_entropy(predicted.bin_logits, teachers / largest_flow),
    }


def _body_distortion(flow: Tensor, batch: Batch) -> Tensor:
    """Each picture's mean |μ| on people, against how they look from straight on."""
    plane = lens_channels(batch.reach, *batch.people.shape[1:])[:, 3:5].permute(0, 2, 3, 1)
    secant = (1 + plane.square().sum(dim=-1)).sqrt()[..., None, None]
    perspective = torch.eye(2, device=flow.device) + plane[..., None] * plane[..., None, :] / (1 + secant)
    half = energy.half_of(batch.reach[:, 0] / batch.reach[:, 1])
    magnitude = energy.distortion(energy.jacobian(flow, half) @ perspective)
    return (magnitude * batch.people).mean(dim=(1, 2)) / (batch.people.mean(dim=(1, 2)) + _FEW_PEOPLE)


def _bends(flow: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Of each line, and whether it is a long one."""
    half = energy.half_of(batch.reach[:, 0] / batch.reach[:, 1])
    lengths = ((batch.lines[:, :, -1] - batch.lines[:, :, 0]) * half[:, None]).norm(dim=-1)
    return energy.line_bends(batch.lines + energy.flow_at(flow, batch.lines), half), lengths > _LONG_LINE


def _scores(network: nn.Module, bank: list[Columns], device: torch.device) -> dict[str, float]:
    """Stretch on people and the bend of long lines, beside the teacher's."""
    found: dict[str, list[float]] = {}
    for shard in bank:
        batch = _batch(shard, np.array([1, 1]), device)
        ours = energy.slide_along_edges(network(batch.people, batch.line_map, batch.reach).flow)
        for prefix, flow in (("", ours), ("teacher_", batch.flow.permute(0, 3, 1, 2))):
            bends, is_long = _bends(flow, batch)
            found.setdefault(f"{prefix}stretch", []).extend((1 + 2 * _body_distortion(flow, batch)).tolist())
            found.setdefault(f"{prefix}bend_p95", []).extend(bends[is_long].tolist() or [0])
    return {
        name: round(float(np.percentile(values, 95) if name.endswith("p95") else np.mean(values)), 4)
        for name, values in found.items()
    }
