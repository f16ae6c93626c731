"""IMAF as its paper lists it: Ghost blocks, and attention between the dates over the whole tile."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..cards import Tiling
from .attention import CrossAttention
from .base import ChangeNetwork, convolution, enlarge
from .ghost import Ghost

_CHANNELS_AT_SCALE = {1: 64, 2: 64, 4: 128}


class Fusion(nn.Module):
    """Attends in both directions, and joins the results in a way that ignores their order."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = CrossAttention(channels, heads=8)
        self.projection = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        a, b = self.attention(first, second)
        return self.projection(torch.cat([(a - b).abs(), a + b], 1))


class Imaf(ChangeNetwork):
    """`scales` are the attended ones, of 1, 2 and 4 (a quarter of full size).

    Without `ghost` the blocks are plain convolutions, to measure what Ghost blocks save.
    """

    name = "imaf"
    tiling = Tiling(step=64, margin=64, tile=128)
    size_multiple = 4

    def __init__(self, bands: int, scales: Sequence[int] = (4,), ghost: bool = True) -> None:
        super().__init__(scales=list(scales), ghost=ghost)
        block = Ghost if ghost else convolution
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(block(bands, 32), block(32, 64)),
                nn.Sequential(nn.MaxPool2d(2), block(64, 96), block(96, 128)),
                nn.Sequential(nn.MaxPool2d(2), block(128, 128)),
            ]
        )
        self.fusions = nn.ModuleDict({str(scale): Fusion(_CHANNELS_AT_SCALE[scale]) for scale in scales})
        self.decoder = nn.ModuleList([block(256, 96), block(160, 64), block(128, 32)])
        self.head = nn.Conv2d(32, 2, 1)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        full, _, (a, b) = self.encode(before, after)
        half = tuple(functional.max_pool2d(features, 2) for features in full)
        fused = self.stage(self.fusions["4"], a, b) if "4" in self.fusions else a + b
        features = self.stage(self.decoder[0], torch.cat([fused, (a - b).abs()], 1))
        for block, scale, (a, b) in zip(self.decoder[1:], ("2", "1"), (half, full), strict=True):
            skip = (a - b).abs()
            if scale in self.fusions:
                skip = skip + self.stage(self.fusions[scale], a, b)
            features = self.stage(block, torch.cat([enlarge(features), skip], 1))
        classes = self.head(features)
        return classes[:, 1] - classes[:, 0]

    def shift_logits(self, amount: float) -> None:
        with torch.no_grad():
            self.get_parameter("head.bias")[1] += amount
