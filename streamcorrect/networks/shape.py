"""The networks' dimensions, which a recipe chooses and a weights file records."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from streamcorrect.arrays import Size

_STRIDE = 32  # of the stem's deepest features
FLOW_STRIDE = 8
PATCH = 16  # pixels; DINOv2's 14 are resampled, so that halving reaches them
_STEMS = r"^mobilenetv3_[\w.]+$"  # of timm
_DINO_CHANNELS = {"small": 384, "base": 768, "large": 1024}


class StudentShape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    stem: str = Field("mobilenetv3_large_100.ra_in1k", pattern=_STEMS)
    backbone: Literal["mamba", "cnn", "transformer"] = "mamba"
    pixels: PositiveInt = 256 * 160
    width: PositiveInt = 96
    mask_blocks: PositiveInt = 2
    flow_blocks: PositiveInt = 2
    state: PositiveInt = 16
    expansion: PositiveInt = 2
    bins: PositiveInt = 50  # 1 regresses the flow directly, without soft-argmin
    largest_flow: PositiveFloat = 0.25  # in view units

    def input_size(self, aspect: float) -> Size:
        """The size at which the network sees a view of this aspect."""
        return _size_for(aspect, self.pixels, _STRIDE)


class PeopleShape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    stem: str = Field("vit_small_patch14_dinov2.lvd142m", pattern=r"^vit_(small|base|large)_patch14_dinov2\.\w+$")
    layers: tuple[PositiveInt, ...] = Field((6, 9, 12), min_length=1)  # of the stem, whose features are read
    patches: PositiveInt = 364
    width: PositiveInt = 96
    blocks: PositiveInt = 2

    @property
    def stem_channels(self) -> int:
        return _DINO_CHANNELS[self.stem.split("_")[1]]

    def input_size(self, aspect: float) -> Size:
        return _size_for(aspect, self.patches * PATCH**2, PATCH)


class FlowShape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    cells: PositiveInt = 640
    width: PositiveInt = 96
    blocks: PositiveInt = 4
    bins: int = Field(50, ge=2)
    largest_flow: PositiveFloat = 0.25  # in view units

    def input_size(self, aspect: float) -> Size:
        return _size_for(aspect, self.cells, 2)


class StagedShape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    people: PeopleShape
    flow: FlowShape

    def input_size(self, aspect: float) -> Size:
        return self.people.input_size(aspect)


class CueShape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    stem_width: PositiveInt = 1152  # three layers of the shipped stem
    width: PositiveInt = 128
    blocks: PositiveInt = 2


class ConboShape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    stem: str = Field("mobilenetv3_small_100.lamb_in1k", pattern=_STEMS)
    side: int = Field(192, ge=64, multiple_of=_STRIDE)  # of the square input
    width: PositiveInt = 48
    control: int = Field(9, ge=3)  # thin-plate-spline points a side
    lines: bool = False  # whether the rectangling branch reads lines, or pixels
    constant_alpha: float | None = Field(None, gt=0, lt=1)  # in place of the learned α(x)

    @property
    def cells(self) -> Size:
        return self.side // FLOW_STRIDE, self.side // FLOW_STRIDE

    @property
    def nodes(self) -> int:
        return self.side // FLOW_STRIDE + 1


def flow_nodes(size: Size) -> Size:
    """The nodes of the flow predicted for an input of this size: the corners of its 8-pixel cells."""
    return size[0] // FLOW_STRIDE + 1, size[1] // FLOW_STRIDE + 1


def _size_for(aspect: float, area: int, step: int) -> Size:
    aspect = min(max(aspect, 1 / 4), 4)
    width, height = (max(2, round((area * ratio) ** 0.5 / step)) * step for ratio in (aspect, 1 / aspect))
    return width, height
