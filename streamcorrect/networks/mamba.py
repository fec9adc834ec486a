"""A Mamba-2 block that scans a picture's tokens both ways.

b batch, l tokens, h heads, p channels a head, n state size. One scan is the selective recurrence

    state[t] = exp(Δ[t]·A)·state[t-1] + Δ[t]·x[t]·B[t]ᵀ,    y[t] = state[t]·C[t]

computed in its matrix form, which trains faster on a CPU and exports to ONNX. Departures from Mamba-2, both because
a picture has no arrow of time: the local convolution is 3×3 rather than causal, and there are two scans, which share
x, B and C and have a Δ and an A each.
"""

import logging
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor, nn
from torch.nn import functional

log = logging.getLogger(__name__)

_HEAD_CHANNELS = 48
_CHUNK = 64
_MOST_ERROR = 0.02  # as a share; on a GPU products keep only ten bits


def two_way_scan(x: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """The forward scan plus the backward one. x (b, h, l, p); delta (b, 2, h, l); a (2, h); b and c (b, l, n)."""
    log_decay = delta * a[..., None]
    through = log_decay.cumsum(-1)
    forward, backward = through[:, 0], log_decay[:, 1] - through[:, 1]  # (b, h, l)
    log_delta = (delta + 1e-12).log()
    order = torch.arange(x.shape[2], device=x.device)
    # What token j adds to token i: the forward scan carries it if j <= i, and the backward scan if j > i.
    carried = torch.where(
        order[:, None] >= order,
        forward[..., None] + (log_delta[:, 0] - forward)[..., None, :],
        backward[..., None] + (log_delta[:, 1] - backward)[..., None, :],
    ).exp()  # (b, h, l, l)
    own_backward = delta[:, 1] * (b * c).sum(-1)[:, None]  # (b, h, l)
    return (carried * (c @ b.transpose(1, 2))[:, None]) @ x + own_backward[..., None] * x


def chunked_two_way_scan(
    scan: Callable[..., Tensor], x: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor
) -> Tensor:
    """`two_way_scan` through a one-way scan with the signature of mamba-ssm's, whose cost is linear in the tokens."""
    x, delta, b, c = x.transpose(1, 2), delta.transpose(2, 3), b[:, :, None], c[:, :, None]
    forward = scan(x, delta[:, 0], a[0].float(), b, c, _CHUNK)
    backward = scan(x.flip(1), delta[:, 1].flip(1), a[1].float(), b.flip(1), c.flip(1), _CHUNK)
    return (forward + backward.flip(1)).transpose(1, 2)


@cache
def library_scan(device: torch.device) -> Callable[..., Tensor] | None:
    """mamba-ssm's scan, if it is installed and agrees with ours on this device."""
    if not find_spec("mamba_ssm"):
        return None
    try:
        from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

        if (error := _scan_error(mamba_chunk_scan_combined, device)) <= _MOST_ERROR:
            return mamba_chunk_scan_combined
        fault = f"it is off by {error:.0%}"
    except Exception as failure:  # most often it was built for another PyTorch
        fault = " ".join(str(failure).split())
    log.warning("mamba-ssm is not used: %s", fault)
    return None


def _scan_error(scan: Callable[..., Tensor], device: torch.device) -> float:
    heads, tokens, state = 2, _CHUNK + 9, 16
    shapes = (1, heads, tokens, _HEAD_CHANNELS), (1, 2, heads, tokens), (2, heads), *[(1, tokens, state)] * 2
    random = torch.Generator().manual_seed(0)  # its own, so that training is repeatable
    x, delta, a, b, c = (torch.rand(shape, generator=random).to(device) for shape in shapes)
    inputs = x - 0.5, delta / 4, -a, b, c
    with torch.autocast(device.type, enabled=False):
        ours = two_way_scan(*inputs)
        return float((chunked_two_way_scan(scan, *inputs) - ours).norm() / ours.norm())


class MambaBlock(nn.Module):
    """A residual block on (b, rows, cols, width) tokens, scanned row by row or column by column."""

    def __init__(self, width: int, state: int, expansion: int, by_columns: bool) -> None:
        super().__init__()
        inner = width * expansion
        self.heads, self.by_columns = max(1, inner // _HEAD_CHANNELS), by_columns
        self.parts = (inner, state, state)
        mixed = sum(self.parts)
        self.norm = nn.LayerNorm(width)
        self.to_gate = nn.Linear(width, inner, bias=False)
        self.to_mixed = nn.Linear(width, mixed, bias=False)
        self.to_delta = nn.Linear(width, 2 * self.heads)
        self.local = nn.Conv2d(mixed, mixed, 3, padding=1, groups=mixed)
        self.log_a = nn.Parameter(torch.zeros(2, self.heads))
        self.skip = nn.Parameter(torch.ones(self.heads, 1, 1))
        self.out_norm = nn.LayerNorm(inner)
        self.out = nn.Linear(inner, width, bias=False)
        with torch.no_grad():
            # Heads start with memories from a few tokens to the whole picture.
            self.to_delta.bias.copy_(torch.logspace(-2, -0.5, self.heads).repeat(2).expm1().log())
            self.out.weight.mul_(0.3)

    def forward(self, tokens: Tensor) -> Tensor:
        grid = self.norm(tokens.transpose(1, 2) if self.by_columns else tokens)
        batch, rows, cols, _ = grid.shape
        mixed = functional.silu(self.local(self.to_mixed(grid).permute(0, 3, 1, 2)))
        x, b, c = mixed.permute(0, 2, 3, 1).flatten(1, 2).split(self.parts, dim=-1)
        x = x.reshape(batch, rows * cols, self.heads, -1).transpose(1, 2)  # (b, h, l, p)
        delta = functional.softplus(self.to_delta(grid)).reshape(batch, -1, 2, self.heads).permute(0, 2, 3, 1)
        kernel, inputs = x.is_cuda and library_scan(x.device), (x, delta.float(), -self.log_a.exp(), b, c)
        y = (chunked_two_way_scan(kernel, *inputs) if kernel else two_way_scan(*inputs)) + self.skip * x
        y = y.transpose(1, 2).reshape(batch, rows, cols, -1)
        update: Tensor = self.out(self.out_norm(y * functional.silu(self.to_gate(grid))))
        return tokens + (update.transpose(1, 2) if self.by_columns else update)


def mamba_blocks(width: int, count: int, state: int = 16, expansion: int = 2) -> nn.Sequential:
    """Blocks that alternate between scanning by rows and by columns."""
    return nn.Sequential(*(MambaBlock(width, state, expansion, index % 2 == 1) for index in range(count)))


def scanned(blocks: nn.Module, features: Tensor) -> Tensor:
    """Features (b, channels, rows, cols) through blocks that take their channels last."""
    tokens: Tensor = blocks(features.permute(0, 2, 3, 1))
    return tokens.permute(0, 3, 1, 2)
