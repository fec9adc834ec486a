"""The student's token blocks: Mamba, or the CNN and Transformer that the paper compares it with, at about its size.

Each maps (b, rows, cols, width) to the same.
"""

from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.mamba import mamba_blocks
from streamcorrect.networks.shape import StudentShape


class ConvBlock(nn.Module):
    """ResNet's bottleneck."""

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        inner = round(width * (expansion / 3) ** 0.5 * 0.875)
        self.layers = nn.Sequential(
            nn.Conv2d(width, inner, 1, bias=False),
            nn.BatchNorm2d(inner),
            nn.ReLU(),
            nn.Conv2d(inner, inner, 3, padding=1, bias=False),
            nn.BatchNorm2d(inner),
            nn.ReLU(),
            nn.Conv2d(inner, width, 1),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.layers(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class AttentionBlock(nn.Module):
    """Global self-attention and an MLP. A depthwise convolution gives the tokens their places."""

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.heads = max(1, width // 48)
        self.places = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.to_qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        inner = width * expansion // 2
        self.mlp = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.SiLU(), nn.Linear(inner, width))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.places(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        batch, rows, cols, width = tokens.shape
        q, k, v = self.to_qkv(tokens).reshape(batch, rows * cols, 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind(0)
        attended = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(batch, rows, cols, width)
        tokens = tokens + self.out(attended)
        return tokens + self.mlp(tokens)


def token_blocks(shape: StudentShape, count: int) -> nn.Sequential:
    if shape.backbone == "mamba":
        return mamba_blocks(shape.width, count, shape.state, shape.expansion)
    kind = ConvBlock if shape.backbone == "cnn" else AttentionBlock
    return nn.Sequential(*(kind(shape.width, shape.expansion) for _ in range(count)))
