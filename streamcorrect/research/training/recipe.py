"""Everything that decides a training run."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from streamcorrect.networks.shape import ConboShape, CueShape, FlowShape, PeopleShape, StudentShape
from streamcorrect.validation import read_toml, validated

RECIPE_VERSION = 1


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Recipe(_Section):
    held_out_share: float = Field(0.06, ge=0, lt=1)


class Schedule(_Section):
    """How one network is trained."""

    seed: NonNegativeInt = 0
    steps: PositiveInt = 3500
    pairs: PositiveInt = 5000  # views that a solver answers, once
    pairs_per_step: PositiveInt = 5
    held_out_pairs: PositiveInt = 400
    aspects: tuple[PositiveFloat, ...] = (16 / 9, 4 / 3, 16 / 9, 9 / 16, 16 / 9, 3 / 4, 16 / 9, 8 / 7)
    learning_rate: PositiveFloat = 2e-3
    stem_learning_rate: PositiveFloat = 4e-4
    weight_decay: NonNegativeFloat = 0.05
    pretrained: bool = True
    checkpoint_every: PositiveInt = 250


class StudentLosses(_Section):
    """The first five weights are the paper's."""

    flow_sobel: NonNegativeFloat = 0.3
    flow_l2: NonNegativeFloat = 0.45
    image_sobel: NonNegativeFloat = 0.6
    image_l2: NonNegativeFloat = 4.0
    ssim: NonNegativeFloat = 0.3
    bins: NonNegativeFloat = 0.2
    mask: NonNegativeFloat = 20.0


class StudentRecipe(Recipe, Schedule):
    """The paper's student: one network, trained end to end."""

    model: Literal["student"] = "student"
    views_per_step: NonNegativeInt = 7  # rendered afresh; they teach the mask only
    empty_share: float = Field(0.15, ge=0, lt=1)
    teacher_rounds: PositiveInt = 3
    network: StudentShape = StudentShape()
    loss: StudentLosses = StudentLosses()


class ConboLosses(_Section):
    appearance: NonNegativeFloat = 10.0
    perceptual: NonNegativeFloat = 0.5
    ordinal: NonNegativeFloat = 10.0
    smoothness: NonNegativeFloat = 3.0
    mesh: NonNegativeFloat = 1.0
    rectification: NonNegativeFloat = 0.3
    # The rectangling solver's own energy.
    lines: NonNegativeFloat = 0.0
    shape: NonNegativeFloat = 0.0
    bending: NonNegativeFloat = 0.0


class ConboRecipe(Recipe, Schedule):
    model: Literal["conbo"] = "conbo"
    steps: PositiveInt = 1000
    pairs: PositiveInt = 1200
    pairs_per_step: PositiveInt = 12
    held_out_pairs: PositiveInt = 100
    network: ConboShape = ConboShape()
    loss: ConboLosses = ConboLosses()


class PeopleLosses(_Section):
    pixels: NonNegativeFloat = 2.0
    overlap: NonNegativeFloat = 1.0
    patches: NonNegativeFloat = 0.5


class PeopleSchedule(Schedule):
    steps: PositiveInt = 5000
    pairs: PositiveInt = 12000
    pairs_per_step: PositiveInt = 12
    held_out_pairs: PositiveInt = 600
    aspects: tuple[PositiveFloat, ...] = (16 / 9, 4 / 3, 16 / 9, 3 / 4, 3 / 2, 4 / 3, 16 / 9, 9 / 16)
    checkpoint_every: PositiveInt = 500
    network: PeopleShape = PeopleShape()
    loss: PeopleLosses = PeopleLosses()


class FlowLosses(_Section):
    """The first four are the teacher's energy; the others follow its answer."""

    bodies: NonNegativeFloat = 13.0
    lines: NonNegativeFloat = 0.02
    spread: NonNegativeFloat = 0.3
    bending: NonNegativeFloat = 0.1
    flow: NonNegativeFloat = 100.0
    bins: NonNegativeFloat = 0.02


class FlowSchedule(Schedule):
    steps: PositiveInt = 4000
    pairs: PositiveInt = 5000
    pairs_per_step: PositiveInt = 12
    checkpoint_every: PositiveInt = 500
    network: FlowShape = FlowShape()
    loss: FlowLosses = FlowLosses()


class StagedRecipe(Recipe):
    """The shipped student: one network finds people, and another reads the flow off people and lines."""

    model: Literal["staged-student"] = "staged-student"
    people: PeopleSchedule = PeopleSchedule()
    flow: FlowSchedule = FlowSchedule()


class CueLosses(_Section):
    down: NonNegativeFloat = 1.0
    fov: NonNegativeFloat = 0.3
    photo_fov: NonNegativeFloat = 0.1  # pulls photos, whose lens is unknown, towards a typical one
    graphics: NonNegativeFloat = 1.0
    fisheye: NonNegativeFloat = 2.0


class CueShares(_Section):
    """The share of the frames that each kind makes up."""

    panoramas: PositiveFloat = 0.38
    photos: PositiveFloat = 0.25
    circles: PositiveFloat = 0.13
    graphics: PositiveFloat = 0.16
    lookalikes: PositiveFloat = 0.08


class CuesRecipe(Recipe, Schedule):
    """The heads on the shipped student's stem."""

    model: Literal["cues"] = "cues"
    held_out_share: float = Field(0.14, ge=0, lt=1)
    steps: PositiveInt = 4000
    pairs: PositiveInt = 15000
    pairs_per_step: PositiveInt = 24
    held_out_pairs: PositiveInt = 1800
    aspects: tuple[PositiveFloat, ...] = (16 / 9, 4 / 3, 16 / 9, 9 / 16, 16 / 9, 1, 16 / 9, 3 / 4, 3 / 2)
    checkpoint_every: PositiveInt = 500
    shares: CueShares = CueShares()
    network: CueShape = CueShape()
    loss: CueLosses = CueLosses()


def read_recipe(path: Path) -> Recipe:
    return _recipe(read_toml(path, RECIPE_VERSION))


def recipe_of_run(run: Path) -> Recipe:
    """The recipe that the run began with. A new run gets the shipped student's."""
    record = run / "run.json"
    return _recipe(json.loads(record.read_text())["recipe"]) if record.exists() else StagedRecipe()


def _recipe(table: dict[str, Any]) -> Recipe:
    kinds: dict[str, type[Recipe]] = {"staged-student": StagedRecipe, "conbo": ConboRecipe, "cues": CuesRecipe}
    return validated(kinds.get(str(table.get("model")), StudentRecipe), table)
