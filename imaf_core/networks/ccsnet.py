"""CCSNet (Liu and Xue, 2023): a Siamese ResNet-34 under a cascade of cross-scale attention decoders."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ..cards import Tiling
from .base import ChangeNetwork, convolution, enlarge


class ChannelAttention(nn.Module):
    """Squeeze and excitation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.excite = nn.Sequential(
            nn.Conv2d(channels, channels // 16, 1), nn.ReLU(), nn.Conv2d(channels // 16, channels, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return features * self.excite(features.mean((2, 3), keepdim=True)).sigmoid()


class SpatialAttention(nn.Module):
    """As in CBAM."""

    def __init__(self) -> None:
        super().__init__()
        self.weigh = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        summary = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * self.weigh(summary).sigmoid()


class PositionAttention(nn.Module):
    """Self-attention whose keys and values are pooled `pool` times, to be affordable on large maps."""

    def __init__(self, channels: int, pool: int) -> None:
        super().__init__()
        self.pool = nn.AvgPool2d(pool)
        self.query, self.key = (nn.Conv2d(channels, channels // 8, 1) for _ in range(2))
        self.value = nn.Conv2d(channels, channels, 1)
        self.scale = (channels // 8) ** -0.5
        self.strength = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        pooled = self.pool(features)
        affinity = (self.key(pooled) * self.scale).flatten(2).transpose(1, 2) @ self.query(features).flatten(
            2
        )
        attended = self.value(pooled).flatten(2) @ affinity.softmax(1)
        return features + self.strength * attended.reshape(features.shape)


class Decoder(nn.Module):
    """A cross-scale attention module over a deeper result and a shallower difference, then two 1×1 layers."""

    def __init__(
        self, inputs: int, outputs: int, pool: int, channel: bool, spatial: bool, position: bool
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList([ChannelAttention(inputs)] * channel + [SpatialAttention()] * spatial)
        self.fuse = PositionAttention(inputs, pool) if position else nn.Identity()
        self.mix = nn.Sequential(convolution(inputs, outputs, 1), convolution(outputs, outputs, 1))

    def forward(self, deeper: Tensor, difference: Tensor) -> Tensor:
        features = torch.cat([deeper, difference], 1)
        if self.branches:
            features = torch.stack([branch(features) for branch in self.branches]).sum(0)
        return self.mix(self.fuse(features))


class CcsNet(ChangeNetwork):
    """`channel`, `spatial` and `position` switch the three attentions, for the paper's ablation."""

    name = "ccsnet"
    tiling = Tiling(step=128, margin=128, tile=256)
    size_multiple = 32
    imagenet_weights = "resnet34.tv_in1k"

    def __init__(self, bands: int, channel: bool = True, spatial: bool = True, position: bool = True) -> None:
        from torchvision.models import resnet34  # a second to import, which only this network needs

        super().__init__(channel=channel, spatial=spatial, position=position)
        resnet = resnet34()
        stem = nn.Sequential(convolution(bands, 64, 7, stride=2), resnet.maxpool)
        self.encoder = nn.ModuleList([stem, resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4])
        shapes = ((512 + 256, 256, 1), (256 + 128, 128, 2), (128 + 64, 64, 4), (64 + 64, 64, 4))
        self.decoders = nn.ModuleList(Decoder(*shape, channel, spatial, position) for shape in shapes)
        self.final = convolution(64, 32)
        self.head = nn.Conv2d(32, 1, 3, padding=1)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        *differences, features = [(a - b).abs() for a, b in self.encode(before, after)]
        for decoder, difference in zip(self.decoders, reversed(differences), strict=True):
            # The last two stages are of one size.
            deeper = features if decoder is self.decoders[-1] else enlarge(features)
            features = self.stage(decoder, deeper, difference)
        return self.head(self.stage(self.final, enlarge(features, 4)))[:, 0]
