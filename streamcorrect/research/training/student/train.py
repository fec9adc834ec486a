"""A student's training run."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.arrays import Size
from streamcorrect.networks.qdwc import QdwcNet
from streamcorrect.research.training.loop import claim, optimise
from streamcorrect.research.training.pictures import load_pictures
from streamcorrect.research.training.recipe import StudentRecipe
from streamcorrect.research.training.student import batches
from streamcorrect.research.training.student.losses import losses
from streamcorrect.research.training.student.pairs import Pair, build_pairs


def train_student(folder: Path, run: Path, recipe: StudentRecipe, device: torch.device) -> QdwcNet:
    """The student trained on the pictures under `folder`. Pairs, checkpoints and scores are kept in `run`."""
    claim(run, recipe, folder)
    training, held_out = load_pictures(folder, run / "labels", recipe.held_out_share)
    bank = build_pairs(training, recipe.pairs, recipe, run / "pairs")
    held_out_bank = build_pairs(held_out, recipe.held_out_pairs, recipe, run / "held-out")
    torch.manual_seed(recipe.seed)
    network: QdwcNet = QdwcNet(recipe.network, recipe.pretrained).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def step_losses(step: int) -> dict[str, Tensor]:
        batch = batches.draw(step, training, bank, recipe, device)
        return losses(network(batch.pictures, batch.reach), batch, recipe.network.largest_flow)

    optimise(network, recipe, run, step_losses, lambda average: _scores(average, held_out_bank, device))
    return network


def _scores(network: nn.Module, bank: dict[Size, list[Pair]], device: torch.device) -> dict[str, float]:
    """Mask IoU, and the RMS flow error as a share of the teacher's RMS flow."""
    sums = torch.zeros(4, device=device)
    for pairs in bank.values():
        for start in range(0, len(pairs), 16):
            batch = batches.stack(pairs[start : start + 16], [], device)
            prediction = network(batch.pictures, batch.reach)
            found, people = prediction.mask_logits > 0, functional.avg_pool2d(batch.masks, 4) > 0.5
            terms = (found & people, found | people, (prediction.flow - batch.flows).square(), batch.flows.square())
            sums += torch.stack([term.sum() for term in terms])
    both, either, error, energy = sums.clamp(min=1e-9).tolist()
    return {"mask_iou": round(both / either, 4), "flow_error": round((error / energy) ** 0.5, 4)}
