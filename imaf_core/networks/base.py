"""What every network offers, and the pieces that several are made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ..cards import Tiling

RGB = ("red", "green", "blue")
_LARGEST_INPUT = 10.0  # in deviations: a glint or a dead pixel must not flood its neighbours, or overflow


class ChangeNetwork(nn.Module):
    """`network(before, after)` takes two standardised `(N, C, H, W)` batches and gives `(N, H, W)` logits.

    H and W are multiples of `size_multiple`.
    """

    name: ClassVar[str]
    tiling: Tiling
    size_multiple: int
    imagenet_weights: ClassVar[str] = ""  # the timm model that the encoder can start from
    encoder: nn.ModuleList

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = settings  # with the number of bands, all that is needed to build it again
        self.checkpointing = False  # recompute each stage in the backward pass, to save memory

    def stage(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        if self.checkpointing and torch.is_grad_enabled():
            return checkpoint(function, *inputs, use_reentrant=False)
        return function(*inputs)

    def encode(self, before: Tensor, after: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Both dates' features after each encoder stage, shallowest first."""
        # Training joins the dates, so that batch norm treats them alike; inference is spared the copies.
        batches = [torch.cat([before, after])] if self.training else [before, after]
        batches = [batch.clamp(-_LARGEST_INPUT, _LARGEST_INPUT) for batch in batches]
        levels = []
        for stage in self.encoder:
            batches = [self.stage(stage, batch) for batch in batches]
            first, second = batches[0].chunk(2) if self.training else batches
            levels.append((first, second))
        return levels

    def shift_logits(self, amount: float) -> None:
        """Adds `amount` to every logit, which is how a calibrated threshold is moved to 0.5."""
        with torch.no_grad():
            self.get_parameter("head.bias").add_(amount)

    def change_bands(self, old: Sequence[str], new: Sequence[str]) -> None:
        """Refits the first layer from the bands `old` to the bands `new`.

        A band that both have keeps its filters. The filters of bands that are gone are shared among the
        bands that arrive, so an image whose bands all look alike gives the features that it gave before.
        """
        layer = next(module for module in self.encoder.modules() if isinstance(module, nn.Conv2d))
        filters = dict(zip(old, layer.weight.detach().unbind(1), strict=True))
        lost = sum((filters[name] for name in old if name not in new), torch.zeros_like(filters[old[0]]))
        heirs = [name for name in new if name not in old] or list(new)
        columns = [filters.get(name, 0) + lost * (name in heirs) / len(heirs) for name in new]
        layer.weight = nn.Parameter(torch.stack(columns, 1))
        layer.in_channels = len(new)

    def load_imagenet(self, bands: Sequence[str]) -> None:
        """Starts the encoder from ImageNet weights, which timm downloads on first use."""
        import timm

        source = timm.create_model(self.imagenet_weights, pretrained=True).state_dict()
        self.change_bands(bands, RGB)
        # The encoder has the first layers of timm's model in the same order, under other names.
        self.encoder.load_state_dict(dict(zip(self.encoder.state_dict(), source.values(), strict=False)))
        self.change_bands(RGB, bands)


class _WideDepthwise(nn.Conv2d):
    """Stays in float32 on a CPU, where its bfloat16 gradient is ten times slower: a third of a whole step."""

    def forward(self, features: Tensor) -> Tensor:
        if features.device.type != "cpu" or not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    layer = _WideDepthwise if groups > 1 and kernel > 3 else nn.Conv2d
    return nn.Sequential(
        layer(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True) if relu else nn.Identity(),
    )


def enlarge(features: Tensor, factor: int = 2) -> Tensor:
    # Autocast would do this in float32, at twice the memory.
    with torch.autocast(features.device.type, enabled=False):
        return functional.interpolate(features, scale_factor=factor, mode="bilinear")


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)
