"""ConBo-Net's training run."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from streamcorrect.learning.augment import recolour
from streamcorrect.learning.conbo.losses import Batch, losses
from streamcorrect.learning.conbo.pairs import make_pair
from streamcorrect.learning.loop import claim, optimise
from streamcorrect.learning.pictures import Pictures, load_pictures
from streamcorrect.learning.recipe import ConboRecipe
from streamcorrect.learning.shards import Columns, build_shards
from streamcorrect.media.orientation import Orientation
from streamcorrect.networks.conbo import ConboNet


def train_conbo(folder: Path, run: Path, recipe: ConboRecipe, device: torch.device) -> ConboNet:
    """ConBo-Net trained on the pictures under `folder`. Pairs, checkpoints and scores are kept in `run`."""
    claim(run, recipe, folder)
    training, held_out = load_pictures(folder, run / "labels", recipe.held_out_share)
    bank = _pairs(training, recipe.pairs, recipe, run / "pairs")
    held_out_bank = _pairs(held_out, recipe.held_out_pairs, recipe, run / "held-out")
    torch.manual_seed(recipe.seed)
    network: ConboNet = ConboNet(recipe.network, recipe.pretrained).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def step_losses(step: int) -> dict[str, Tensor]:
        random = np.random.default_rng([recipe.seed, step])
        batch = _stack(
            [_varied(bank[i], random) for i in random.integers(len(bank), size=recipe.pairs_per_step)], device
        )
        return losses(network, network(batch.rgb, batch.rectification, batch.aspect), batch)

    optimise(network, recipe, run, step_losses, lambda average: _scores(average, _stack(held_out_bank, device)))
    return network


def _pairs(pictures: Pictures, count: int, recipe: ConboRecipe, folder: Path) -> list[Columns]:
    shards = build_shards(folder, count, recipe, partial(make_pair, pictures, recipe.network))
    return [
        {name: column[row] for name, column in shard.items()} for shard in shards for row in range(len(shard["rgb"]))
    ]


def _varied(pair: Columns, random: np.random.Generator) -> Columns:
    """Lines stay lines when the picture is mirrored or laid on its side."""
    turn = Orientation(random.random() < 0.2, random.random() < 0.5, random.random() < 0.2)
    flows = {name: turn.upright_flow(pair[name]) for name in ("rectification", "rectangling")}
    rgb = recolour(np.ascontiguousarray(turn.upright(pair["rgb"])), random)
    return flows | {"rgb": rgb, "aspect": 1 / pair["aspect"] if turn.transpose else pair["aspect"]}


def _stack(pairs: list[Columns], device: torch.device) -> Batch:
    rgb, aspect, *flows = (
        torch.from_numpy(np.array([p[name] for p in pairs])).to(device).float() for name in Batch._fields
    )
    return Batch(rgb, aspect, *(flow.permute(0, 3, 1, 2) for flow in flows))


def _scores(network: nn.Module, batch: Batch) -> dict[str, float]:
    """Each mesh's RMS error, as a share of its target's RMS."""
    blend = network(batch.rgb, batch.rectification, batch.aspect)
    compared = {
        "mesh_error": (blend.flow, batch.rectangling),
        "blind_error": (blend.rectification, batch.rectification),
    }
    return {name: round(float((ours - wanted).norm() / wanted.norm()), 4) for name, (ours, wanted) in compared.items()}
