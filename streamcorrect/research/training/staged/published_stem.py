"""Fills the student's stem from timm's DINOv2. Only training does, since timm takes seconds to import."""

from typing import Any

import timm
import torch

from streamcorrect.networks.dino import PLACES, DinoStem
from streamcorrect.networks.shape import PATCH


@torch.no_grad()
def fill_stem(stem: DinoStem, name: str, pretrained: bool) -> None:
    vit: Any = timm.create_model(name, pretrained=pretrained, patch_size=PATCH, img_size=PATCH * PLACES)
    stem.patches.load_state_dict(vit.patch_embed.proj.state_dict())
    stem.summary.copy_(vit.cls_token + vit.pos_embed[:, :1])
    stem.place_weight.copy_(vit.pos_embed[:, 1:].unflatten(1, (PLACES, PLACES)).permute(0, 3, 1, 2))
    for depth, layer in enumerate(stem.layers):
        _fill_layer(layer, vit.blocks[depth])


def _fill_layer(layer: Any, block: Any) -> None:
    attention_norm, to_qkv = layer.to_qkv
    attention_norm.load_state_dict(block.norm1.state_dict())
    to_qkv.quantise(block.attn.qkv)
    layer.from_attention.quantise(block.attn.proj, block.ls1.gamma)
    mlp_norm, widening, _, narrowing = layer.mlp
    mlp_norm.load_state_dict(block.norm2.state_dict())
    widening.quantise(block.mlp.fc1)
    narrowing.quantise(block.mlp.fc2, block.ls2.gamma)
