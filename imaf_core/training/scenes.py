"""A labelled pair as the trainer sees it, and the reading of any window of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..models.normalisation import SCENE, prepare_tile

UNKNOWN = 255


@dataclass(frozen=True, eq=False)
class Scene:
    """Any of the arrays may be a memory map: only windows of them are ever copied.

    The dates are standardised `(bands, rows, columns)` floats, with 0 in every band of both where there is no
    data. The label is uint8: 0, 1, or `UNKNOWN`, which takes no part in a loss or a score.
    """

    before: np.ndarray
    after: np.ndarray
    label: np.ndarray
    name: str = ""

    def planes(self, rows: slice, columns: slice) -> Tensor:
        """The bands of both dates, then the masks changed, known and valid, as one float32 stack."""
        dates = np.concatenate([self.before[:, rows, columns], self.after[:, rows, columns]])
        label, images = self.label[rows, columns], torch.from_numpy(dates).float()
        masks = torch.from_numpy(np.stack([label == 1, label != UNKNOWN, (images.numpy() != 0).any(0)]))
        return torch.cat([images, masks])

    def window(self, row: int, column: int, height: int, width: int) -> Tensor:
        """`planes` for a window that overlaps the scene, with nodata past its edge."""
        top, left = max(row, 0), max(column, 0)
        planes = self.planes(slice(top, row + height), slice(left, column + width))
        above, aside = top - row, left - column
        below, beyond = height - above - planes.shape[1], width - aside - planes.shape[2]
        return torch.nn.functional.pad(planes, (aside, beyond, above, below))


@dataclass
class Batch:
    """`(N, bands, H, W)` dates and `(N, 1, H, W)` masks from 0 to 1."""

    before: Tensor
    after: Tensor
    changed: Tensor
    known: Tensor
    valid: Tensor

    @classmethod
    def from_planes(cls, planes: Tensor, normalisation: str = SCENE) -> Batch:
        """Splits stacks of `Scene.planes`, and prepares each tile as detection does."""
        bands = (planes.shape[1] - 3) // 2
        *dates, changed, known, valid = planes.split([bands, bands, 1, 1, 1], 1)
        if normalisation != SCENE:
            tiles = [
                np.stack([prepare_tile(tile, normalisation) for tile in date.cpu().numpy()]) for date in dates
            ]
            dates = [torch.from_numpy(date).to(planes.device) for date in tiles]
        return cls(dates[0], dates[1], changed, known, valid)
