"""Everything that decides a training run."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from streamcorrect.networks.shape import StudentShape
from streamcorrect.validation import read_toml, validated

RECIPE_VERSION = 1


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class DataRecipe(_Section):
    pairs: PositiveInt = 5000  # views that the teacher solves
    held_out_pairs: PositiveInt = 400
    held_out_share: float = Field(0.06, ge=0, lt=1)
    empty_share: float = Field(0.15, ge=0, lt=1)
    teacher_rounds: PositiveInt = 3
    aspects: tuple[PositiveFloat, ...] = (16 / 9, 4 / 3, 16 / 9, 9 / 16, 16 / 9, 3 / 4, 16 / 9, 8 / 7)


class LossRecipe(_Section):
    """The first five weights are the paper's."""

    flow_sobel: NonNegativeFloat = 0.3
    flow_l2: NonNegativeFloat = 0.45
    image_sobel: NonNegativeFloat = 0.6
    image_l2: NonNegativeFloat = 4.0
    ssim: NonNegativeFloat = 0.3
    bins: NonNegativeFloat = 0.2
    mask: NonNegativeFloat = 20.0


class Recipe(_Section):
    seed: NonNegativeInt = 0
    steps: PositiveInt = 5500
    pairs_per_step: PositiveInt = 5
    views_per_step: NonNegativeInt = 7  # rendered afresh; they teach the mask only
    learning_rate: PositiveFloat = 2e-3
    stem_learning_rate: PositiveFloat = 4e-4
    weight_decay: NonNegativeFloat = 0.05
    pretrained: bool = True
    checkpoint_every: PositiveInt = 250
    network: StudentShape = StudentShape()
    data: DataRecipe = DataRecipe()
    loss: LossRecipe = LossRecipe()


def read_recipe(path: Path) -> Recipe:
    return validated(Recipe, read_toml(path, RECIPE_VERSION))
