"""`streamcorrect train`."""

import argparse
import logging
from pathlib import Path

from streamcorrect.errors import MediaError, needs_extra
from streamcorrect.research.training.recipe import (
    ConboRecipe,
    CuesRecipe,
    StagedRecipe,
    StudentRecipe,
    read_recipe,
    recipe_of_run,
)

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", type=Path, help="a folder of photos and panoramas")
    parser.add_argument("-o", "--output", type=Path, default=Path("run"), help="the run's folder; one in it is resumed")
    parser.add_argument(
        "--recipe", type=Path, metavar="FILE.toml", help="see configs/ (default: the run's, or the shipped student's)"
    )
    parser.add_argument("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto")


def run(options: argparse.Namespace) -> None:
    recipe = read_recipe(options.recipe) if options.recipe else recipe_of_run(options.output)
    if not options.pictures.is_dir():
        raise MediaError(f"{options.pictures} is not a folder")
    with needs_extra("train", "Training"):
        from streamcorrect.networks.devices import torch_device
        from streamcorrect.research.training.conbo.train import train_conbo
        from streamcorrect.research.training.cues.train import train_cues
        from streamcorrect.research.training.export import export_conbo, export_cues, export_staged, export_student
        from streamcorrect.research.training.staged.train import train_staged
        from streamcorrect.research.training.student.train import train_student

    pictures, folder, device = options.pictures, options.output, torch_device(options.device)
    weights = folder / ("conbo.onnx" if isinstance(recipe, ConboRecipe) else "student.onnx")
    match recipe:
        case StagedRecipe():
            export_staged(*train_staged(pictures, folder, recipe, device), weights)
        case StudentRecipe():
            export_student(train_student(pictures, folder, recipe, device), weights)
        case CuesRecipe():
            export_cues(train_cues(pictures, folder, recipe, device), folder / "cues.onnx", weights)
        case ConboRecipe():
            export_conbo(train_conbo(pictures, folder, recipe, device), weights)
    log.info("Wrote %s", weights)
