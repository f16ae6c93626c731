"""TorchGeo's FC-Siam-diff (ResNet-18, from ImageNet weights), fitted to our trainer."""

from __future__ import annotations

from collections.abc import Sequence

import timm
import torch
from torch import Tensor
from torchgeo.models import FCSiamDiff

from imaf_core.cards import Tiling
from imaf_core.networks.base import RGB, ChangeNetwork


class Peer(ChangeNetwork):
    name = "peer"
    tiling = Tiling(step=64, margin=32)
    size_multiple = 32

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__()
        self.model = FCSiamDiff("resnet18", encoder_weights=None, in_channels=3, classes=1)
        self.encoder = self.model.encoder
        self.encoder.load_state_dict(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict())
        self.change_bands(RGB, bands)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return self.model(torch.stack([before, after], 1)).squeeze(1)
