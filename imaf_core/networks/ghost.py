"""The Ghost block: half of its channels come from a cheap depthwise convolution of the other half."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from .base import convolution


class Ghost(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.primary = convolution(inputs, half)
        self.cheap = convolution(half, half, groups=half)

    def forward(self, features: Tensor) -> Tensor:
        primary = self.primary(features)
        return torch.cat([primary, self.cheap(primary)], 1)
