"""Distil the teacher into the student, with checkpoints that a later run resumes from."""

import json
import logging
import math
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import trange

from streamcorrect.arrays import Size
from streamcorrect.atomic import atomic_path
from streamcorrect.errors import SettingsError
from streamcorrect.learning import batches
from streamcorrect.learning.losses import losses
from streamcorrect.learning.pairs import Pair, build_pairs
from streamcorrect.learning.pictures import load_pictures
from streamcorrect.learning.recipe import RECIPE_VERSION, Recipe
from streamcorrect.networks.devices import torch_device
from streamcorrect.networks.qdwc import QdwcNet

log = logging.getLogger(__name__)

CHECKPOINT_VERSION = 1


def train(folder: Path, run: Path, recipe: Recipe, device_name: str = "auto") -> QdwcNet:
    """The student trained on the pictures under `folder`. Pairs, checkpoints and scores are kept in `run`."""
    _claim(run, recipe, folder)
    device = torch_device(device_name)
    training, held_out = load_pictures(folder, run / "labels", recipe.data.held_out_share)
    bank = build_pairs(training, recipe.data.pairs, recipe, run / "pairs")
    held_out_bank = build_pairs(held_out, recipe.data.held_out_pairs, recipe, run / "held-out")

    torch.manual_seed(recipe.seed)
    network = QdwcNet(recipe.network, recipe.pretrained).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # The largest maps cost most of a backward pass, and edges and colours need no retraining.
    frozen = nn.ModuleList([network.to_4] if recipe.pretrained else []).requires_grad_(False).eval()
    optimiser = _optimiser(network, recipe)
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    decay = 1 - 1 / max(1, recipe.steps / 25)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True).eval()
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "optimiser": optimiser,
    }
    checkpoint, done = run / "checkpoint.pt", 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        done = state["step"]
        log.info("Resuming from step %d", done)

    network.train()
    frozen.eval()
    for step in trange(done + 1, recipe.steps + 1, initial=done, total=recipe.steps, desc="training", disable=None):
        progress = (step - 1) / recipe.steps
        for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak * min(1, step / (0.02 * recipe.steps)) * (1 + math.cos(math.pi * progress)) / 2
        batch = batches.draw(step, training, bank, recipe, device)
        terms = losses(network(batch.pictures, batch.reach), batch, recipe.network.largest_flow)
        optimiser.zero_grad()
        torch.autograd.backward(sum(getattr(recipe.loss, name) * term for name, term in terms.items()))
        nn.utils.clip_grad_norm_(network.parameters(), 50)
        optimiser.step()
        average.update_parameters(network)
        if step % recipe.checkpoint_every == 0 or step == recipe.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            with atomic_path(checkpoint) as partial, partial.open("wb") as file:
                torch.save(state | {"step": step, "version": CHECKPOINT_VERSION}, file)
            scores = json.dumps({"step": step} | _scores(average, held_out_bank, device))
            log.info("Held out: %s", scores)
            with (run / "scores.jsonl").open("a") as lines:
                print(scores, file=lines)
    network.load_state_dict(average.module.state_dict())
    trained: QdwcNet = network.cpu().eval()
    return trained


def _claim(run: Path, recipe: Recipe, folder: Path) -> None:
    """Record what this run is, or check that it is the run being resumed."""
    record = run / "run.json"
    wanted = {"version": RECIPE_VERSION, "pictures": folder.resolve().name, "recipe": recipe.model_dump(mode="json")}
    if not record.exists():
        run.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(wanted, indent=1))
    elif json.loads(record.read_text()) != wanted:
        raise SettingsError(f"{run} holds a run with another recipe or other pictures; choose another folder")


def _optimiser(network: QdwcNet, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = recipe.stem_learning_rate if name.startswith("to_") else recipe.learning_rate
            decay = recipe.weight_decay if name.endswith("weight") and parameter.ndim > 1 else 0
            groups.setdefault((rate, decay), []).append(parameter)
    settings = [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
    return torch.optim.AdamW(settings, fused=True)


@torch.no_grad()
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
