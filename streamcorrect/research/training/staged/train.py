"""The two-stage student's training run. The stages share nothing but their pictures."""

from pathlib import Path

import torch

from streamcorrect.networks.flow_net import FlowNet
from streamcorrect.networks.people_net import PeopleNet
from streamcorrect.research.training.loop import claim
from streamcorrect.research.training.pictures import load_pictures
from streamcorrect.research.training.recipe import StagedRecipe
from streamcorrect.research.training.staged.flow import train_flow
from streamcorrect.research.training.staged.people import train_people


def train_staged(folder: Path, run: Path, recipe: StagedRecipe, device: torch.device) -> tuple[PeopleNet, FlowNet]:
    """Trained on the pictures under `folder`. Each stage keeps its pairs, checkpoint and scores in `run`."""
    claim(run, recipe, folder)
    pictures = load_pictures(folder, run / "labels", recipe.held_out_share)
    people = train_people(*pictures, run / "people", recipe.people, device)
    return people, train_flow(*pictures, run / "flow", recipe.flow, device)
