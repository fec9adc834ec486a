"""The student's first stage: DINOv2 says what is a person, Mamba blocks weigh the context, and fine edges say where."""

from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.dino import DinoStem
from streamcorrect.networks.layers import ImagenetColours, doubled
from streamcorrect.networks.mamba import mamba_blocks, scanned
from streamcorrect.networks.shape import PeopleShape

_AT_2, _AT_4, _AT_8 = 16, 24, 48  # channels at each stride
_DROPOUT = 0.15  # of the stem's channels; a thousand photos are soon learnt by heart


class PeopleHead(nn.Module):
    def __init__(self, shape: PeopleShape, stem_width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout2d(_DROPOUT)
        self.from_stem = nn.Sequential(nn.Conv2d(stem_width, 2 * shape.width, 1), nn.GELU())
        self.to_tokens = nn.Conv2d(2 * shape.width, shape.width, 1)
        self.blocks = mamba_blocks(shape.width, shape.blocks)
        self.to_coarse_mask = nn.Conv2d(shape.width, 1, 1)

        self.colours = ImagenetColours()
        self.edges_4 = nn.Sequential(_convolution(3, _AT_2, stride=2), _convolution(_AT_2, _AT_4, stride=2))
        self.edges_8 = _convolution(_AT_4, _AT_8, stride=2)
        self.from_tokens = nn.Conv2d(shape.width, _AT_8, 1)
        self.within_tokens = nn.Sequential(nn.Conv2d(shape.width, 4 * _AT_8, 1), nn.PixelShuffle(2))
        self.decode_8 = nn.Sequential(_convolution(_AT_8, _AT_8), _convolution(_AT_8, _AT_8))
        self.from_8 = nn.Conv2d(_AT_8, _AT_4, 1)
        self.decode_4 = nn.Sequential(_convolution(_AT_4, _AT_4), _convolution(_AT_4, _AT_4))
        self.to_mask = nn.Sequential(nn.Conv2d(_AT_4, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, picture: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (b, 1, ·, ·) of a person: at half the picture's size, and for each patch."""
        tokens = self.to_tokens(self.from_stem(self.dropout(features.permute(0, 3, 1, 2))))
        tokens = scanned(self.blocks, tokens)
        coarse = self.to_coarse_mask(tokens)
        edges = self.edges_4(self.colours(picture))
        at_8 = self.decode_8(doubled(self.from_tokens(tokens)) + self.within_tokens(tokens) + self.edges_8(edges))
        at_4 = self.decode_4(doubled(self.from_8(at_8)) + edges)
        return self.to_mask(at_4) + functional.interpolate(coarse, scale_factor=8.0, mode="bilinear"), coarse


class PeopleNet(nn.Module):
    def __init__(self, shape: PeopleShape) -> None:
        super().__init__()
        self.shape = shape
        self.stem = DinoStem(shape)
        self.head = PeopleHead(shape, self.stem.width)

    def forward(self, picture: Tensor) -> Tensor:
        """The probability (b, height / 2, width / 2) of a person in upright RGB (b, height, width, 3), 0..255."""
        return self.with_features(picture)[0]

    def with_features(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """The same, and the stem's features, which other heads read."""
        features = self.stem(picture)
        return self.head(picture, features)[0][:, 0].sigmoid(), features


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    kernel = 2 + stride  # an even one when halving, which keeps the cells centred
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())
