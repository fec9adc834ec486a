"""ConBo-Net's training run."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from streamcorrect.arrays import Array
from streamcorrect.media.orientation import Orientation
from streamcorrect.networks.conbo import ConboNet
from streamcorrect.networks.line_maps import line_map
from streamcorrect.networks.shape import ConboShape
from streamcorrect.research.training.augment import recolour
from streamcorrect.research.training.conbo.losses import Batch, line_bends, losses
from streamcorrect.research.training.conbo.pairs import make_pair
from streamcorrect.research.training.loop import claim, optimise
from streamcorrect.research.training.pictures import Pictures, load_pictures
from streamcorrect.research.training.recipe import ConboRecipe
from streamcorrect.research.training.shards import Columns, build_shards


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
        pairs = [_varied(bank[index], random) for index in random.integers(len(bank), size=recipe.pairs_per_step)]
        batch = _stack(pairs, recipe.network, device)
        return losses(network, network(batch.rgb, batch.rectification, batch.aspect, batch.line_map), batch)

    held_out_batch = _stack(held_out_bank, recipe.network, device)
    optimise(network, recipe, run, step_losses, lambda average: _scores(average, held_out_batch))
    return network


def _pairs(pictures: Pictures, count: int, recipe: ConboRecipe, folder: Path) -> list[Columns]:
    shards = build_shards(folder, count, recipe, partial(make_pair, pictures, recipe.network))
    return [
        {name: column[row] for name, column in shard.items()} for shard in shards for row in range(len(shard["rgb"]))
    ]


def _varied(pair: Columns, random: np.random.Generator) -> Columns:
    """Lines stay lines when the picture is mirrored or laid on its side."""
    orientation = Orientation(random.random() < 0.2, random.random() < 0.5, random.random() < 0.2)
    varied = {name: orientation.upright_flow(pair[name]) for name in ("rectification", "rectangling")}
    if "lines" in pair:
        varied["lines"] = orientation.upright_vectors(pair["lines"])
    rgb = recolour(np.ascontiguousarray(orientation.upright(pair["rgb"])), random)
    return varied | {"rgb": rgb, "aspect": 1 / pair["aspect"] if orientation.transpose else pair["aspect"]}


def _stack(pairs: list[Columns], shape: ConboShape, device: torch.device) -> Batch:
    def stacked(arrays: list[Array]) -> Tensor:
        return torch.from_numpy(np.array(arrays, np.float32)).to(device)

    rgb, aspect, *flows = (stacked([pair[name] for pair in pairs]) for name in Batch._fields[:4])
    batch = Batch(rgb, aspect, *(flow.permute(0, 3, 1, 2) for flow in flows))
    if not shape.lines:
        return batch
    maps = [line_map(pair["lines"], shape.cells, pair["aspect"][0]) for pair in pairs]
    return batch._replace(lines=stacked([pair["lines"] for pair in pairs]), line_map=stacked(maps))


def _scores(network: nn.Module, batch: Batch) -> dict[str, float]:
    """Each mesh's RMS error, as a share of its target's RMS; and the share of the lines' bend that is left."""
    blend = network(batch.rgb, batch.rectification, batch.aspect, batch.line_map)
    shares = {
        "mesh_error": (blend.flow - batch.rectangling).norm() / batch.rectangling.norm(),
        "blind_error": (blend.rectification - batch.rectification).norm() / batch.rectification.norm(),
    }
    if batch.lines is not None:
        after, before = (line_bends(flow, batch.lines, batch.aspect).sum() for flow in (blend.flow, 0 * blend.flow))
        shares["bend_left"] = after / before
    return {name: round(float(share), 4) for name, share in shares.items()}
