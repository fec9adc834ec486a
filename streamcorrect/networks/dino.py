"""DINOv2 as a frozen stem, with its weights quantised to integers."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.networks.shape import PATCH, PeopleShape
from streamcorrect.networks.stem import ImagenetColours

FEATURE_LIMIT = 8  # standard deviations; a few channels reach far beyond, and would drown the rest
FEATURE_STEP = FEATURE_LIMIT / 127  # training stores each feature in a byte
# Without VNNI, x86 adds pairs of products in 16 bits. Weights of eight bits would overflow that, so they have seven.
_LARGEST_WEIGHT = 63
_PLACES = 24  # a side of the stored position embedding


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

    def __init__(self, linear: nn.Linear, gain: Tensor | float = 1) -> None:
        """Quantise `linear`, with each of its outputs multiplied by `gain`."""
        super().__init__()
        weight = linear.weight.detach().T * gain
        scale = weight.abs().amax(dim=0).clamp(min=1e-12) / _LARGEST_WEIGHT
        self.register_buffer("weight", (weight / scale).round().to(torch.int8).contiguous())
        self.register_buffer("scale", scale)
        self.register_buffer("bias", linear.bias.detach() * gain)

    def forward(self, tokens: Tensor) -> Tensor:
        return _IntegerMatMul.apply(tokens, self.weight, self.scale, self.bias)


class _Layer(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.heads = block.attn.num_heads
        self.to_qkv = nn.Sequential(block.norm1, QuantisedLinear(block.attn.qkv))
        self.from_attention = QuantisedLinear(block.attn.proj, block.ls1.gamma.detach())
        narrowing = QuantisedLinear(block.mlp.fc2, block.ls2.gamma.detach())
        self.mlp = nn.Sequential(block.norm2, QuantisedLinear(block.mlp.fc1), nn.GELU(), narrowing)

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
    def __init__(self, shape: PeopleShape, pretrained: bool) -> None:
        super().__init__()
        vit: Any = timm.create_model(shape.stem, pretrained=pretrained, patch_size=PATCH, img_size=PATCH * _PLACES)
        self.read_after, self.width = shape.layers, vit.embed_dim * len(shape.layers)
        self.colours = ImagenetColours()
        self.patches = vit.patch_embed.proj
        self.summary = nn.Parameter(vit.cls_token + vit.pos_embed[:, :1])
        self.place_weight = nn.Parameter(vit.pos_embed[:, 1:].unflatten(1, (_PLACES, _PLACES)).permute(0, 3, 1, 2))
        self.layers = nn.ModuleList(_Layer(block) for block in vit.blocks[: max(shape.layers)])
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
    identity = torch.eye(_PLACES, dtype=like.dtype, device=like.device)
    return functional.interpolate(identity[None, None], (count, _PLACES), mode="bicubic")[0, 0]
