"""What every way of running a model has in common. Works on plain arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..cards import Tiling
from .normalisation import Statistics


@dataclass(frozen=True)
class Block:
    """Both dates over one window, as `(bands, rows, columns)` in the files' own units.

    Values are finite, and mean nothing where `valid` is false.
    """

    before: np.ndarray
    after: np.ndarray
    valid: np.ndarray


class Engine(Protocol):
    @property
    def description(self) -> str:
        """Starts with the kind of device, as in "CPU (OpenVINO, bf16)"."""
        ...

    def predict(self, block: Block, statistics: tuple[Statistics, Statistics]) -> np.ndarray:
        """The float32 probability of change over the whole block, margin included.

        Several threads call this at once, which is how reading, transfers and inference overlap.
        """
        ...


def blend_weights(tile: int) -> np.ndarray:
    """A raised cosine: a tile counts most at its centre, and next to nothing at its edge."""
    ramp = np.sin(np.pi * (np.arange(tile) + 0.5) / tile) ** 2
    return np.outer(ramp, ramp).astype(np.float32)


def blend_tiles(
    network: Callable[[list[Any], list[Any]], Any],
    before: Any,
    after: Any,
    tiling: Tiling,
    batch: int,
    to_device: Callable[[np.ndarray], Any] = np.asarray,
) -> Any:
    """Runs a network on a block's overlapping tiles, and blends them. Serves numpy arrays and tensors alike.

    `network` takes a list of standardised tiles for each date, and returns a probability map for each tile.
    """
    rows, columns = before.shape[-2:]
    places = [
        (..., slice(row, row + tiling.tile), slice(column, column + tiling.tile))
        for row in range(0, rows - tiling.tile + 1, tiling.step)
        for column in range(0, columns - tiling.tile + 1, tiling.step)
    ]
    weights = to_device(blend_weights(tiling.tile))
    total, total_weight = to_device(np.zeros((2, rows, columns), np.float32))
    for start in range(0, len(places), batch):
        group = places[start : start + batch]
        for place, tile in zip(
            group, network([before[p] for p in group], [after[p] for p in group]), strict=True
        ):
            total[place] += tile * weights
            total_weight[place] += weights
    return total / total_weight
