"""The block function: a window of the result in, its probabilities out. Threads and clusters run it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from ..cards import IRMAD, ModelCard
from ..jobs.detection import NODATA
from ..models.engine import Block, Engine
from ..rasters.grid import slices
from ..rasters.masks import near_cloud
from ..rasters.pair import Pair
from ..rasters.resample import extend_into_gaps
from .area import Area
from .tiling import context_window

CPU_BLOCK, GPU_BLOCK = 512, 1024
_FLIPS = ((), (-1,), (-2,), (-2, -1))


@dataclass(frozen=True)
class Predictor:
    pair: Pair
    area: Area
    card: ModelCard
    engine: Engine
    thorough: bool

    def __call__(self, window: Window) -> np.ndarray:
        """Percentages, and `NODATA`, for a window of the pair's grid."""
        percent = np.full((window.height, window.width), NODATA, np.uint8)
        wanted = self.area.polygons.covers(self.pair.grid, window) if self.area.polygons else None
        if wanted is not None and not wanted.any():
            return percent
        context = context_window(window, self.card.tiling, self.pair.layout.anchor)
        block = self.pair.read(context)
        core = slices(window, context)
        valid = block.valid[core] if wanted is None else block.valid[core] & wanted
        if valid.any():
            probability = (
                self._predict_enlarged(block) if enlarges(self.card, self.pair) else self._predict(block)
            )
            np.copyto(percent, cv2.convertScaleAbs(probability[core], alpha=100), where=valid)
            if self.card is IRMAD and (masks := self.pair.before.masks + self.pair.after.masks):
                # A method that flags any difference cannot tell change from a cloud's rim.
                percent[(percent >= 50) & near_cloud(masks, self.pair.grid, window)] = NODATA
        return percent

    def _predict(self, block: Block) -> np.ndarray:
        if not self.thorough:
            return self.engine.predict(block, self.pair.statistics)
        total = np.zeros(block.valid.shape, np.float32)
        for axes in _FLIPS:
            flipped = Block(
                *(np.flip(array, axes).copy() for array in (block.before, block.after, block.valid))
            )
            total += np.flip(self.engine.predict(flipped, self.pair.statistics), axes)
        return total / len(_FLIPS)

    def _predict_enlarged(self, block: Block) -> np.ndarray:
        return cv2.resize(
            self._predict(enlarged(block)), block.valid.shape[::-1], interpolation=cv2.INTER_AREA
        )


def enlarged(block: Block) -> Block:
    """The block at twice its size."""
    before, after = (
        np.stack(
            [
                cv2.resize(plane, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
                for plane in extend_into_gaps(date, block.valid)
            ]
        )
        for date in (block.before, block.after)
    )
    return Block(before, after, block.valid.repeat(2, 0).repeat(2, 1))


def enlarges(card: ModelCard, pair: Pair) -> bool:
    return (pair.layout.pixel_size or 0) > (card.enlarge_above or math.inf)


def block_side(card: ModelCard, pair: Pair, engine: Engine | None) -> int:
    side = CPU_BLOCK if engine is None or engine.description.startswith("CPU") else GPU_BLOCK
    return max(side // 2 if enlarges(card, pair) else side, 8 * card.tiling.margin)
