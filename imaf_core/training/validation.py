"""Scoring a network on held-out scenes while it trains, and choosing its threshold on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..metrics import Confusion
from ..models.normalisation import SCENE
from ..networks import ChangeNetwork
from .losses import LOSSES
from .recipes import DEFAULT, Recipe
from .scenes import UNKNOWN, Batch, Scene

_LEVELS = 100  # of probability, as detection stores it
_THRESHOLDS = np.arange(5, 96)
_MOST_PIXELS = {"cpu": 1_000_000, "cuda": 30_000_000, "mps": 4_000_000}


@dataclass(frozen=True)
class Score:
    threshold: float
    confusion: Confusion  # at that threshold
    loss: float

    @property
    def f1(self) -> float:
        return self.confusion.f1 or 0.0


class Validation:
    """Scores on the same windows each time: all that hold labels, or an even sample of `pixels` of them."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        network: ChangeNetwork,
        recipe: Recipe = DEFAULT,
        *,
        normalisation: str = SCENE,
        device: str = "cpu",
        pixels: float | None = None,
    ) -> None:
        self.recipe, self.normalisation, self.device = recipe, normalisation, device
        tiling = network.tiling
        self.size = tiling.tile or (448 if device == "cuda" else 256)
        self.margin = 0 if tiling.tile else tiling.margin
        # cuDNN plans each new shape slowly, so a GPU gets whole windows alone.
        self.multiple = self.size if tiling.tile or device == "cuda" else network.size_multiple
        windows = []
        for scene in scenes:
            for row in range(0, scene.label.shape[0], self.size):
                for column in range(0, scene.label.shape[1], self.size):
                    label = scene.label[row : row + self.size, column : column + self.size]
                    if (label != UNKNOWN).any():
                        windows.append((np.count_nonzero(label == 1), scene, row, column))
        # Ranked by change, so that the sample has its share of it, and always the window with the most.
        windows.sort(key=lambda window: -window[0])
        count = min(len(windows), np.ceil((pixels or _MOST_PIXELS[device]) / self.size**2))
        self.windows = [windows[int(i * len(windows) / count)][1:] for i in range(int(count))]

    def score(
        self, network: ChangeNetwork, threshold: float | None = None, check: Callable[[], None] = lambda: None
    ) -> Score:
        """At `threshold`, or else at the one with the best F1. `check` is called between windows."""
        counts, loss = self.count(network, check)
        return Score(*choose_threshold(counts, threshold), loss)

    def count(
        self, network: ChangeNetwork, check: Callable[[], None] = lambda: None
    ) -> tuple[np.ndarray, float]:
        """How many unchanged and how many changed pixels have each level of probability, and the loss."""
        network.eval()
        counts = torch.zeros(3 * _LEVELS, dtype=torch.int64)
        losses, held = [], []
        for number, (scene, row, column) in enumerate(self.windows, 1):
            check()
            logits, changed, known = self._predict(network, scene, row, column)
            levels = (logits.sigmoid().nan_to_num() * _LEVELS).long().clamp(max=_LEVELS - 1)
            counts += torch.bincount(
                levels + _LEVELS * (known + known * changed).long(), minlength=len(counts)
            ).cpu()
            held.append((logits, changed, known))
            # The overlap losses need about a batch of pixels, lest a window without change dominate.
            if len(held) == 32 or number == len(self.windows):
                joined = [torch.cat(parts) for parts in zip(*held, strict=True)]
                losses += [
                    LOSSES[self.recipe.loss](joined[0], joined[1], joined[2], self.recipe).item()
                ] * len(held)
                held.clear()
        return counts.numpy().reshape(3, _LEVELS)[1:], float(np.mean(losses or [0.0]))

    def _predict(self, network: ChangeNetwork, scene: Scene, row: int, column: int) -> list[torch.Tensor]:
        height, width = (
            min(self.size, -(-(size - start) // self.multiple) * self.multiple)
            for size, start in zip(scene.label.shape, (row, column), strict=True)
        )
        margin = self.margin
        planes = scene.window(row - margin, column - margin, height + 2 * margin, width + 2 * margin)
        batch = Batch.from_planes(planes[None].to(self.device), self.normalisation)
        with torch.no_grad(), autocast(self.device, self.recipe):
            logits = network(batch.before, batch.after)
        maps = (logits[0].float(), batch.changed[0, 0], batch.known[0, 0] * batch.valid[0, 0])
        return [plane[margin : margin + height, margin : margin + width].flatten() for plane in maps]


def autocast(device: str, recipe: Recipe) -> torch.autocast:
    """Mixed precision where the hardware has it: bfloat16, or float16 on older GPUs."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = torch.bfloat16 if native else torch.float16
        return torch.autocast("cuda", dtype, recipe.mixed_precision)
    native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, recipe.mixed_precision and native)


def choose_threshold(counts: np.ndarray, threshold: float | None = None) -> tuple[float, Confusion]:
    """The threshold with the best F1, unless one is given, and what it gives. Takes `Validation.count`'s."""
    unchanged, changed = counts

    def confusion(level: int) -> Confusion:
        parts = (changed[level:], unchanged[level:], changed[:level], unchanged[:level])
        return Confusion(*(int(part.sum()) for part in parts))

    if threshold is None:
        scores = np.array([confusion(int(level)).f1 or 0.0 for level in _THRESHOLDS])
        # The top of the curve is flat and noisy, so take the point on it that is nearest to 0.5.
        good = _THRESHOLDS[scores >= scores.max() - 0.001]
        threshold = float(good[np.abs(good - _LEVELS / 2).argmin()] / _LEVELS)
    return threshold, confusion(round(threshold * _LEVELS))
