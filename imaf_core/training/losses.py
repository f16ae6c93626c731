"""Losses by name. Each takes logits, targets from 0 to 1, and a weight for each pixel."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from .recipes import Recipe


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor, recipe: Recipe) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum") / (
        weight.sum() + 1
    )


def focal_tversky(logits: Tensor, target: Tensor, weight: Tensor, recipe: Recipe) -> Tensor:
    shortfall = 1 - _tversky_index(logits, target, weight, recipe.tversky_alpha)
    return shortfall.clamp(min=1e-6) ** recipe.tversky_gamma


def cross_entropy_and_dice(logits: Tensor, target: Tensor, weight: Tensor, recipe: Recipe) -> Tensor:
    return cross_entropy(logits, target, weight, recipe) + 1 - _tversky_index(logits, target, weight, 0.5)


def _tversky_index(logits: Tensor, target: Tensor, weight: Tensor, alpha: float) -> Tensor:
    found = logits.sigmoid() * weight
    hits = (found * target).sum()
    false_alarms, misses = found.sum() - hits, (target * weight).sum() - hits
    return (hits + 1) / (hits + alpha * false_alarms + (1 - alpha) * misses + 1)


LOSSES: dict[str, Callable[[Tensor, Tensor, Tensor, Recipe], Tensor]] = {
    "cross-entropy": cross_entropy,
    "cross-entropy+dice": cross_entropy_and_dice,
    "focal-tversky": focal_tversky,
}
