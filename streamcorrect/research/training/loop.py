"""The training loop, with checkpoints that a later run resumes from."""

import json
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from pydantic import ValidationError
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import trange

from streamcorrect.atomic import atomic_path
from streamcorrect.errors import SettingsError
from streamcorrect.networks.stem import Stemmed
from streamcorrect.research.training.recipe import (
    RECIPE_VERSION,
    ConboRecipe,
    CuesRecipe,
    FlowSchedule,
    PeopleSchedule,
    Recipe,
    Schedule,
    StudentRecipe,
)

log = logging.getLogger(__name__)

CHECKPOINT_VERSION = 1
_STEM = ("to_4.", "to_8.", "to_16.", "to_32.")


def claim(run: Path, recipe: Recipe, folder: Path) -> None:
    """Record what this run is, or check that it is the run being resumed."""
    record = run / "run.json"
    wanted = {"version": RECIPE_VERSION, "pictures": folder.resolve().name, "recipe": recipe.model_dump(mode="json")}
    if not record.exists():
        run.mkdir(parents=True, exist_ok=True)
        with atomic_path(record) as partial:
            partial.write_text(json.dumps(wanted, indent=1))
        return
    stored = json.loads(record.read_text())
    with suppress(ValidationError):  # keys that are newer than the run take their defaults
        stored["recipe"] = type(recipe).model_validate(stored["recipe"]).model_dump(mode="json")
    if stored != wanted:
        raise SettingsError(f"{run} holds a run with another recipe or other pictures; choose another folder")


def optimise(
    network: nn.Module,
    recipe: StudentRecipe | ConboRecipe | CuesRecipe | PeopleSchedule | FlowSchedule,
    run: Path,
    losses: Callable[[int], dict[str, Tensor]],
    scores: Callable[[nn.Module], dict[str, float]],
) -> None:
    """Leave `network` with the running average of its weights. `losses(step)` names each as the recipe does."""
    # The largest maps cost most of a backward pass, and edges and colours need no retraining.
    frozen = nn.ModuleList([network.to_4] if isinstance(network, Stemmed) and recipe.pretrained else [])
    frozen.requires_grad_(False)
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
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        if state["version"] != CHECKPOINT_VERSION:
            raise SettingsError(f"{checkpoint} needs a newer streamcorrect")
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
        optimiser.zero_grad()
        torch.stack([getattr(recipe.loss, name) * term for name, term in losses(step).items()]).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 50)
        optimiser.step()
        average.update_parameters(network)
        if step % recipe.checkpoint_every == 0 or step == recipe.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            with atomic_path(checkpoint) as partial, partial.open("wb") as file:
                torch.save(state | {"step": step, "version": CHECKPOINT_VERSION}, file)
            with torch.no_grad():
                line = json.dumps({"step": step} | scores(average))
            log.info("Held out: %s", line)
            with (run / "scores.jsonl").open("a") as lines:
                print(line, file=lines)
    network.load_state_dict(average.module.state_dict())
    network.cpu().eval()


def _optimiser(network: nn.Module, recipe: Schedule) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = recipe.stem_learning_rate if name.startswith(_STEM) else recipe.learning_rate
            decay = recipe.weight_decay if name.endswith("weight") and parameter.ndim > 1 else 0
            groups.setdefault((rate, decay), []).append(parameter)
    settings = [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
    return torch.optim.AdamW(settings, fused=True)
