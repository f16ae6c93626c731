"""IMAF-fast: IMAF's ideas with nothing at full resolution, and no dependence on how a scene is cut up."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..cards import Tiling
from .attention import CrossAttention
from .base import ChangeNetwork, Residual, convolution, enlarge

# Where the dates' shallow features are closer than this on average, the logit is capped below zero.
_SAME_DISTANCE = 0.01
_CAP_SLOPE = 1200.0


def _bottleneck(inputs: int, expansion: int, first: int, middle: int, stride: int = 1) -> nn.Module:
    """MobileNetV4's inverted bottleneck. `first` and `middle` are its depthwise kernels, or 0 for none."""
    wide = inputs * expansion
    layers = [convolution(inputs, inputs, first, groups=inputs, relu=False)] if first else []
    layers.append(convolution(inputs, wide, 1))
    if middle:
        layers.append(convolution(wide, wide, middle, stride, groups=wide))
    layers.append(convolution(wide, 96, 1, relu=False))
    return Residual(*layers) if stride == 1 else nn.Sequential(*layers)


class Join(nn.Module):
    """A decoder level. It sees the dates only as `|a - b|` and `a + b`, so their order cannot matter."""

    def __init__(self, skip: int, deeper: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.difference = convolution(skip, outputs, 1, relu=False)
        self.total = convolution(skip, outputs, 1, relu=False)
        self.deeper = convolution(deeper, outputs, 1, relu=False) if deeper else nn.Identity()
        self.refine = nn.Sequential(*(Residual(convolution(outputs, outputs)) for _ in range(depth)))

    def forward(self, difference: Tensor, total: Tensor, deeper: Tensor | None = None) -> Tensor:
        features = self.difference(difference) + self.total(total)
        if deeper is not None:
            features = features + enlarge(self.deeper(deeper))
        return self.refine(features.relu())


class ImafFast(ChangeNetwork):
    """The encoder is MobileNetV4-small down to 1/16, so that it can start from ImageNet weights.

    With `fine` its first layer has no stride, so all the rest works at twice the resolution and four times
    the cost. That suits imagery whose changes are a few pixels wide. The weights fit either way.
    """

    name = "imaf-fast"
    tiling = Tiling(step=64, margin=32)
    size_multiple = 64
    imagenet_weights = "mobilenetv4_conv_small.e2400_r224_in1k"

    def __init__(self, bands: int, fine: bool = False) -> None:
        super().__init__(fine=fine)
        if fine:
            self.tiling, self.size_multiple = Tiling(step=32, margin=16), 32
        stem = convolution(bands, 32, stride=1 if fine else 2)
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(stem, convolution(32, 32, stride=2), convolution(32, 32, 1)),
                nn.Sequential(convolution(32, 96, stride=2), convolution(96, 64, 1)),
                nn.Sequential(
                    _bottleneck(64, 3, 5, 5, stride=2),
                    *(_bottleneck(96, 2, 0, 3) for _ in range(4)),
                    _bottleneck(96, 4, 3, 0),
                ),
            ]
        )
        self.norm = nn.BatchNorm2d(96)
        self.attention = CrossAttention(96, heads=3, window=4)
        self.decoder = nn.ModuleList([Join(96, 0, 128, 3), Join(64, 128, 64, 2), Join(32, 64, 32, 2)])
        self.head = nn.Conv2d(32, 16, 1)
        nn.init.constant_(self.get_parameter("head.bias"), -2.0)  # change is rare

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        *shallow, (a, b) = self.encode(before, after)
        a, b = self.norm(torch.cat([a, b])).chunk(2) if self.training else (self.norm(a), self.norm(b))
        from_b, from_a = self.attention(a, b)
        a, b = a + from_b, b + from_a
        features = self.stage(self.decoder[0], (a - b).abs(), a + b)
        for join, (a, b) in zip(self.decoder[1:], reversed(shallow), strict=True):
            difference = (a - b).abs()
            features = self.stage(join, difference, a + b, features)
        cap = (difference.detach().mean(1, keepdim=True) - _SAME_DISTANCE) * _CAP_SLOPE
        logits = functional.pixel_shuffle(torch.minimum(self.head(features), cap), 4)
        return (functional.avg_pool2d(logits, 2) if self.settings["fine"] else logits).squeeze(1)
