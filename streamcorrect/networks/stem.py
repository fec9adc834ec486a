"""A pretrained MobileNetV3, cut where its scale changes."""

import timm
from torch import Tensor, nn

from streamcorrect.networks.layers import ImagenetColours


class Stemmed(nn.Module):
    """A network whose `to_4` … `to_32` bring a picture down to those strides."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        stem = timm.create_model(name, pretrained=pretrained)
        stages = list(stem.get_submodule("blocks").children())[:-1]  # the last only widens for the classifier
        ends = {info["reduction"]: info["stage"] for info in stem.feature_info}
        self.to_4 = nn.Sequential(stem.get_submodule("conv_stem"), stem.get_submodule("bn1"), *stages[: ends[4]])
        self.to_8 = nn.Sequential(*stages[ends[4] : ends[8]])
        self.to_16 = nn.Sequential(*stages[ends[8] : ends[16]])
        self.to_32 = nn.Sequential(*stages[ends[16] :])
        self.widths = [_last_width(part) for part in (self.to_8, self.to_16, self.to_32)]
        self.colours = ImagenetColours()

    def early(self, picture: Tensor) -> Tensor:
        """The stride-4 features of RGB (b, height, width, 3), 0..255."""
        return self.to_4(self.colours(picture))

    def features(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At strides 8, 16 and 32."""
        at_8 = self.to_8(self.early(picture))
        at_16 = self.to_16(at_8)
        return at_8, at_16, self.to_32(at_16)


def _last_width(part: nn.Module) -> int:
    return [module.out_channels for module in part.modules() if isinstance(module, nn.Conv2d)][-1]
