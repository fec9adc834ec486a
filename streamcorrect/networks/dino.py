"""DINOv2 as a frozen stem, with its weights quantised to integers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.layers import ImagenetColours
from streamcorrect.networks.shape import PATCH, PeopleShape

FEATURE_LIMIT = 8  # standard deviations; a few channels reach far beyond, and would drown the rest
FEATURE_STEP = FEATURE_LIMIT / 127  # training stores each feature in a byte
# Without VNNI, x86 adds pairs of products in 16 bits. Weights of eight bits would overflow that, so they have seven.
_LARGEST_WEIGHT = 63
PLACES = 24  # a side of the stored position embedding
_HEAD_CHANNELS = 64
_NORM_EPSILON = 1e-6


class _IntegerMatMul(torch.autograd.Function):
    """A matrix product. It is exported as ONNX Runtime's integer one, which is twice as fast as floating point."""

    @staticmethod
    def forward(context: Any, tokens: Tensor, weight: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        return tokens @ (weight * scale) + bias

    @staticmethod
    def symbolic(graph: Any, tokens: Any, weight: Any, scale: Any, bias: Any) -> Any:
        no_zero_point = graph.op("prim::Constant").setType(torch._C.OptionalType.ofTensor())
        product = graph.op("com.microsoft::DynamicQuantizeMatMul", tokens, weight, scale, no_zero_point, bias)
        return product.setType(tokens.type().with_sizes([None] * 3))


class QuantisedLinear(nn.Module):
    weight: Tensor  # (inputs, outputs) of int8
    scale: Tensor
    bias: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(inputs, outputs, dtype=torch.int8))
        self.register_buffer("scale", torch.ones(outputs))
        self.register_buffer("bias", torch.zeros(outputs))

    def quantise(self, linear: nn.Linear, gain: Tensor | float = 1) -> None:
        """Take the weights of `linear`, with each of its outputs multiplied by `gain`."""
        weight = linear.weight.T * gain
        self.scale = weight.abs().amax(dim=0).clamp(min=1e-12) / _LARGEST_WEIGHT
        self.weight = (weight / self.scale).round().to(torch.int8).contiguous()
        self.bias = linear.bias * gain

    def forward(self, tokens: Tensor) -> Tensor:
        return _IntegerMatMul.apply(tokens, self.weight, self.scale, self.bias)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // _HEAD_CHANNELS
        self.to_qkv = nn.Sequential(nn.LayerNorm(width, _NORM_EPSILON), QuantisedLinear(width, 3 * width))
        self.from_attention = QuantisedLinear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width, _NORM_EPSILON),
            QuantisedLinear(width, 4 * width),
            nn.GELU(),
            QuantisedLinear(4 * width, width),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.from_attention(_Attention.apply(self.to_qkv(tokens), self.heads))
        return tokens + self.mlp(tokens)


class _Attention(torch.autograd.Function):
    """Exported as ONNX Runtime's fused operator, which its optimiser does not find by itself."""

    @staticmethod
    def forward(context: Any, qkv: Tensor, heads: int) -> Tensor:
        q, k, v = qkv.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)  # (b, heads, tokens, channels)
        return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, qkv: Any, heads: int) -> Any:
        q, k, v = graph.op("Split", qkv, axis_i=2, num_outputs_i=3, outputs=3)
        attended = graph.op("com.microsoft::MultiHeadAttention", q, k, v, num_heads_i=heads)
        return attended.setType(qkv.type().with_sizes([None] * 3))


class DinoStem(nn.Module):
    """It is built blank. Its weights come from a student's file, or for training from the published model."""

    def __init__(self, shape: PeopleShape) -> None:
        super().__init__()
        channels = shape.stem_channels
        self.read_after, self.width = shape.layers, channels * len(shape.layers)
        self.colours = ImagenetColours()
        self.patches = nn.Conv2d(3, channels, PATCH, stride=PATCH)
        self.summary = nn.Parameter(torch.zeros(1, 1, channels))
        self.place_weight = nn.Parameter(torch.zeros(1, channels, PLACES, PLACES))
        self.layers = nn.ModuleList(_Layer(channels) for _ in range(max(shape.layers)))
        self.requires_grad_(False)

    def forward(self, picture: Tensor) -> Tensor:
        """Standardised features (b, rows, cols, width) of RGB (b, height, width, 3), 0..255."""
        patches = self.patches(self.colours(picture))
        batch, _, rows, cols = patches.shape
        patches = patches + _resizing(rows, patches) @ self.place_weight @ _resizing(cols, patches).T
        tokens = torch.cat([self.summary.expand(batch, -1, -1), patches.flatten(2).transpose(1, 2)], dim=1)
        features = []
        for depth, layer in enumerate(self.layers, 1):
            tokens = layer(tokens)
            if depth in self.read_after:
                features.append(functional.layer_norm(tokens[:, 1:], (self.patches.out_channels,)))
        return torch.cat(features, dim=2).clamp(-FEATURE_LIMIT, FEATURE_LIMIT).reshape(batch, rows, cols, self.width)


def _resizing(count: int, like: Tensor) -> Tensor:
    """The matrix (count, places) of a bicubic resize. ONNX Runtime's own took a fifth of the network's time."""
    identity = torch.eye(PLACES, dtype=like.dtype, device=like.device)
    return functional.interpolate(identity[None, None], (count, PLACES), mode="bicubic")[0, 0]
