"""Training the stage that finds people. Its stem is frozen, so each frame's features are computed once."""

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks import runtime
from streamcorrect.networks.dino import FEATURE_STEP
from streamcorrect.networks.people_net import PeopleNet
from streamcorrect.research.training.export import traced
from streamcorrect.research.training.loop import optimise
from streamcorrect.research.training.pictures import Pictures
from streamcorrect.research.training.recipe import PeopleSchedule
from streamcorrect.research.training.shards import Columns, build_shards, draw_rows
from streamcorrect.research.training.staged.footage import filmed
from streamcorrect.research.training.staged.published_stem import fill_stem

_SMALL_PERSON = 0.005  # of the frame; keeps an empty frame's overlap defined
_ALARM = 0.008  # of the frame


def train_people(
    training: Pictures, held_out: Pictures, run: Path, schedule: PeopleSchedule, device: torch.device
) -> PeopleNet:
    torch.manual_seed(schedule.seed)
    network = PeopleNet(schedule.network)
    fill_stem(network.stem, schedule.network.stem, schedule.pretrained)
    # The head learns from the integer arithmetic that users run.
    graph = traced(network, lambda picture: [network.stem(picture)], {"picture": (32, 32, 3)}, ["features"])
    stem = runtime.Graph(graph.SerializeToString())

    def frames(pictures: Pictures, count: int, folder: Path) -> list[Columns]:
        def frame(aspect: float, random: Generator) -> Columns:
            photo = filmed(pictures, schedule.network.input_size(aspect), random)
            features = stem(picture=photo.rgb)["features"]
            mask = cv2.resize(photo.mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            return {"rgb": photo.rgb, "features": (features / FEATURE_STEP).round().astype(np.int8), "mask": mask}

        return build_shards(folder, count, schedule, frame)

    bank = frames(training, schedule.pairs, run / "pairs")
    held_out_bank = frames(held_out, schedule.held_out_pairs, run / "held-out")
    head = network.head.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def losses(step: int) -> dict[str, Tensor]:
        torch.manual_seed(step)  # for dropout, so that a resumed run repeats an unbroken one
        rows = draw_rows(bank, schedule.pairs_per_step, np.random.default_rng([schedule.seed, step]))
        logits, coarse, masks = _predicted(head, rows, device)
        return {
            "pixels": functional.binary_cross_entropy_with_logits(logits, masks),
            "overlap": 1 - _overlap(logits.sigmoid(), masks, _SMALL_PERSON).mean(),
            "patches": functional.binary_cross_entropy_with_logits(coarse, functional.avg_pool2d(masks, 8)),
        }

    optimise(head, schedule, run, losses, lambda average: _scores(average, held_out_bank, device))
    return network.eval()


def _predicted(head: nn.Module, rows: Columns, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The fine and the coarse logits, and the true masks."""
    rgb, features, masks = (torch.from_numpy(rows[name]).to(device).float() for name in ("rgb", "features", "mask"))
    logits, coarse = head(rgb, features.mul_(FEATURE_STEP))
    return logits, coarse, masks[:, None] / 255


def _overlap(found: Tensor, masks: Tensor, slack: float) -> Tensor:
    """Each frame's own IoU, so that small people count as much as large ones."""
    both, either = ((x.mean(dim=(1, 2, 3))) for x in (found * masks, found + masks - found * masks))
    return (both + slack) / (either + slack)


def _scores(head: nn.Module, bank: list[Columns], device: torch.device) -> dict[str, float]:
    """Mean IoU over frames with people, and the share of the others in which someone is found."""
    overlaps, alarms = [], []
    for shard in bank:
        logits, _, masks = _predicted(head, shard, device)
        found, people = (logits > 0).float(), (masks > 0.5).float()
        occupied = people.flatten(1).any(dim=1)
        overlaps += _overlap(found, people, 1e-9)[occupied].tolist()
        alarms += (found.mean(dim=(1, 2, 3)) > _ALARM)[~occupied].tolist()
    figures = {"mask_iou": overlaps, "false_alarms": alarms}
    return {name: round(float(np.mean(values)), 4) for name, values in figures.items() if values}
