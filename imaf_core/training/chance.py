"""Random numbers, fields and subsets for augmentation, drawn on the batch's device without waiting for it."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional


def uniform(like: Tensor, low: float, high: float, bands: int = 1) -> Tensor:
    """A number for each patch of `like`, or for each of `bands` bands of it."""
    return torch.empty(len(like), bands, 1, 1, device=like.device).uniform_(low, high)


def either_way(like: Tensor, limit: float, bands: int = 1) -> Tensor:
    return uniform(like, -limit, limit, bands)


def log_uniform(like: Tensor, low: float, high: float) -> Tensor:
    return uniform(like, math.log(low), math.log(high)).exp()


def coin(like: Tensor, chance: float) -> Tensor:
    return (uniform(like, 0, 1) < chance).float()


def some(like: Tensor, share: float) -> Tensor:
    """The indices of about that share of the patches."""
    count = int(len(like) * share + torch.rand(()).item())
    return torch.rand(len(like), device=like.device).argsort()[:count]


def field(like: Tensor, cells: int, bands: int = 1) -> Tensor:
    """Smooth noise of about unit deviation, with `cells` bumps across a patch."""
    coarse = torch.randn(len(like), bands, cells, cells, device=like.device)
    return 1.4 * functional.interpolate(coarse, like.shape[2:], mode="bilinear")


def axes(like: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's coordinates along and across `angle`, from a random point of its patch."""
    size = like.shape[-1]
    ramp = torch.arange(size, device=like.device)
    x, y = ramp - uniform(like, 0, size), ramp[:, None] - uniform(like, 0, size)
    return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()


def half_plane(like: Tensor) -> Tensor:
    """One side of a random line, which half the time follows the rows or the columns."""
    quarter_turns = uniform(like, 0, 4)
    angle = torch.lerp(quarter_turns, quarter_turns.floor(), coin(like, 0.5)) * math.pi / 2
    return (axes(like, angle)[0] > 0).float()


def displace(images: Tensor, pixels: Tensor) -> Tensor:
    """Each patch moved by its own `(N, 2, 1, 1)` offset."""
    size = images.shape[-1]
    ramp = (2 * torch.arange(size, device=images.device) + 1) / size - 1
    grid = torch.stack(torch.meshgrid(ramp, ramp, indexing="xy")) + 2 * pixels / size
    return functional.grid_sample(
        images, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False
    )
