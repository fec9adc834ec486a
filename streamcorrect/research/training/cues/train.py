"""The heads' training run, and the calibration of their confidence on held-out frames."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.errors import MediaError
from streamcorrect.networks.cue_net import Calibration, CueLogits, CueNet
from streamcorrect.networks.dino import FEATURE_STEP
from streamcorrect.research.training.cues.banks import Banks, build_banks
from streamcorrect.research.training.loop import claim, optimise
from streamcorrect.research.training.pictures import load_pictures
from streamcorrect.research.training.recipe import CuesRecipe
from streamcorrect.research.training.shards import Columns, draw_rows

Frames = dict[str, Tensor]  # one value for each frame, by name

_PHOTO_FOV_SPREAD = 0.35  # of the logarithm, among photos whose lens is unknown
_LEAST_ERROR = 0.004  # radians; panoramas are no more level than this
_LABEL_SMOOTHING = 0.004


def train_cues(folder: Path, run: Path, recipe: CuesRecipe, device: torch.device) -> CueNet:
    """Trained on the pictures under `folder`, and on graphics that are drawn here."""
    claim(run, recipe, folder)
    banks, held_out = _banks(folder, run, recipe)
    torch.manual_seed(recipe.seed)
    network = CueNet(recipe.network).to(device)

    def losses(step: int) -> dict[str, Tensor]:
        torch.manual_seed(step)  # for dropout, so that a resumed run repeats an unbroken one
        random = np.random.default_rng([recipe.seed, step])
        counts = {kind: max(1, round(share * recipe.pairs_per_step)) for kind, share in recipe.shares}
        frames = _judged(network, [draw_rows(banks[kind], count, random) for kind, count in counts.items()], device)
        return {name: frames[f"{name}_loss"].mean() for name, _ in recipe.loss}

    optimise(network, recipe, run, losses, lambda average: _scores(_judged(average, _shards(held_out), device)))
    with torch.no_grad():
        frames = _judged(network.to(device), _shards(held_out), device)
    _calibrate(network.cpu(), {name: values.cpu() for name, values in frames.items()})
    with torch.no_grad():
        scores = _scores(_judged(network, _shards(held_out), torch.device("cpu")))
    (run / "calibrated.json").write_text(json.dumps(scores, indent=1))
    return network


def _banks(folder: Path, run: Path, recipe: CuesRecipe) -> tuple[Banks, Banks]:
    training, held_out = load_pictures(folder, run / "labels", recipe.held_out_share)
    if not training.panoramas:
        raise MediaError(f"{folder} needs panoramas, from which down and the field of view are learnt")
    held_out.panoramas = held_out.panoramas or training.panoramas
    return (
        build_banks(training, recipe.pairs, run / "pairs", recipe),
        build_banks(held_out, recipe.held_out_pairs, run / "held-out", recipe),
    )


def _shards(banks: Banks) -> list[Columns]:
    return [shard for shards in banks.values() for shard in shards]


def _judged(network: nn.Module, batches: list[Columns], device: torch.device) -> Frames:
    """Each frame's losses, and what its scores and the calibration are made from."""
    judged = []
    for batch in batches:
        truth = {name: torch.from_numpy(column).to(device) for name, column in batch.items()}
        found = network(truth["features"].float().mul_(FEATURE_STEP))
        judged.append(_down(found, truth) | _fov(found, truth) | _kinds(found, truth))
    return {name: torch.cat([frames[name] for frames in judged]) for name in judged[0]}


def _down(found: CueLogits, truth: Frames) -> Frames:
    """The loss is |error|·c − log c, whose best confidence c is one over the error to expect."""
    is_seen, is_calibrated = truth["down"].any(dim=-1), truth["calibrated"]
    roll_only = functional.pad(functional.normalize(found.down[..., :2], dim=-1, eps=0.05), (0, 1))
    misses = torch.where(is_calibrated[:, None, None, None], found.down, roll_only) - truth["down"]
    errors = (misses.square().sum(dim=-1) + _LEAST_ERROR**2).sqrt()
    log_confidence = found.down_log_confidence
    loss = ((errors * log_confidence.exp() - log_confidence) * is_seen).mean(dim=(1, 2))
    # A frame's answer is the mean of its patches', weighted by c². Its error is about the same mean of theirs.
    weights = (2 * log_confidence.detach()).exp() * is_seen
    frame_miss = (weights[..., None] * misses.detach()).sum(dim=(1, 2)) / weights.sum(dim=(1, 2))[:, None]
    return {
        "down_loss": loss,
        "down_error": torch.where(is_calibrated, frame_miss.norm(dim=-1), torch.nan),
        "down_log_confidence": (weights.sum(dim=(1, 2)) / is_seen.sum(dim=(1, 2))).log() / 2,
    }


def _fov(found: CueLogits, truth: Frames) -> Frames:
    """The negative log-likelihood of a normal distribution in the logarithm."""
    is_known, is_calibrated = truth["fov"].isfinite(), truth["calibrated"]
    error = found.log_fov - truth["fov"].nan_to_num(1).log()
    squared = error.square() + ~is_calibrated * _PHOTO_FOV_SPREAD**2
    loss = (squared / 2 * (-2 * found.fov_log_spread).exp() + found.fov_log_spread) * is_known
    return {
        "fov_loss": loss * is_calibrated,
        "photo_fov_loss": loss * ~is_calibrated,
        "fov_error": torch.where(is_known & is_calibrated, error.abs(), torch.nan),
        "fov_log_spread": found.fov_log_spread,
    }


def _kinds(found: CueLogits, truth: Frames) -> Frames:
    frames: Frames = {}
    for name, logits in (("graphics", found.graphics), ("fisheye", found.fisheye)):
        loss = _cross_entropy(logits, truth[name].nan_to_num()) * truth[name].isfinite()
        frames |= {f"{name}_loss": loss, f"{name}_logit": logits, name: truth[name]}
    return frames


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    smoothed = labels.clamp(_LABEL_SMOOTHING, 1 - _LABEL_SMOOTHING)
    return functional.binary_cross_entropy_with_logits(logits, smoothed, reduction="none")


def _calibrate(network: CueNet, frames: Frames) -> None:
    """After it, the probabilities are as often right as they say, and 68% of errors lie within their spread."""

    def fit(calibration: Calibration, name: str, truth: str, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        is_known = frames[truth].isfinite()
        if is_known.any():
            _fit(calibration, lambda: loss(calibration(frames[name][is_known]), frames[truth][is_known]).mean())

    fit(network.down_calibration, "down_log_confidence", "down_error", lambda log, error: _covering(-log, error))
    fit(network.fov_calibration, "fov_log_spread", "fov_error", _covering)
    fit(network.graphics_calibration, "graphics_logit", "graphics", _cross_entropy)
    fit(network.fisheye_calibration, "fisheye_logit", "fisheye", _cross_entropy)


def _covering(log_spreads: Tensor, errors: Tensor) -> Tensor:
    """The pinball loss, which is least where 68% of the errors are below their spreads."""
    excess = errors.clamp(min=1e-4).log() - log_spreads
    return torch.maximum(0.68 * excess, -0.32 * excess)


def _fit(calibration: Calibration, loss: Callable[[], Tensor]) -> None:
    optimiser = torch.optim.Adam(calibration.requires_grad_().parameters(), 0.01)
    for _ in range(400):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    calibration.requires_grad_(False)


def _scores(frames: Frames) -> dict[str, float]:
    down, fov = frames["down_error"], frames["fov_error"]
    figures = {
        "down_median_degrees": down.nanmedian().rad2deg(),
        "down_within_spread": (down < (-frames["down_log_confidence"]).exp()).sum() / down.isfinite().sum(),
        "fov_median_share": fov.nanmedian(),
        "fov_within_spread": (fov < frames["fov_log_spread"].exp()).sum() / fov.isfinite().sum(),
    }
    for name in ("graphics", "fisheye"):
        is_found = (frames[f"{name}_logit"] > 0).float()
        figures |= {
            f"{name}_found": is_found[frames[name] == 1].mean(),
            f"{name}_false": is_found[frames[name] == 0].mean(),
        }
    return {name: round(float(value), 4) for name, value in figures.items() if value.isfinite()}
