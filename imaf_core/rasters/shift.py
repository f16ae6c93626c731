"""A shift between the dates, and reading date 1 with it undone."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from .grid import grown, slices
from .resample import Pixels, Reader, extend_into_gaps, interpolate

NODES = 17
_NEGLIGIBLE = 0.1  # pixels
_TAPS = 3  # either side, of the Lanczos kernel


@dataclass(frozen=True)
class Shift:
    """How many columns and rows from its place in date 2 a thing appears in date 1."""

    field: np.ndarray  # (2, NODES, NODES), spread over the scene
    size: tuple[int, int]

    @classmethod
    def constant(cls, offset: np.ndarray, size: tuple[int, int]) -> Shift:
        return cls(np.broadcast_to(np.reshape(offset, (2, 1, 1)), (2, NODES, NODES)), size)

    @property
    def mean(self) -> np.ndarray:
        mean: np.ndarray = self.field.mean(axis=(1, 2))
        return mean

    @property
    def largest(self) -> float:
        return float(np.hypot(*self.field).max())

    @property
    def varies(self) -> bool:
        return bool(np.ptp(self.field, axis=(1, 2)).any())

    @property
    def matters(self) -> bool:
        return self.largest >= _NEGLIGIBLE

    def read(self, read: Reader, window: Window, reach: int) -> Pixels:
        """The window with the shift undone. Data counts as present up to `reach` pixels past its end."""
        margin = math.ceil(self.largest) + _TAPS
        wide = grown(window, margin)
        values, valid = read(wide)
        values = extend_into_gaps(values, valid)
        present = cv2.dilate(valid.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
        move = self._move_by_field if self.varies else self._move_evenly
        values, present = move(values, present, window, margin)
        # A gap stays nodata where its file has it too.
        return values, present.view(bool) & valid[slices(window, wide)]

    def _move_evenly(self, values: np.ndarray, present: np.ndarray, window: Window, margin: int) -> Pixels:
        whole = np.round(self.mean).astype(int)
        column, row = margin + whole
        place = np.s_[row : row + window.height, column : column + window.width]
        distances = [np.arange(-_TAPS, _TAPS + 1) - part for part in self.mean - whole]
        kernels = [np.sinc(d) * np.sinc(d / _TAPS) * (np.abs(d) < _TAPS) for d in distances]
        across, down = (kernel / kernel.sum() for kernel in kernels)
        return np.stack([cv2.sepFilter2D(plane, -1, across, down)[place] for plane in values]), present[place]

    def _move_by_field(self, values: np.ndarray, present: np.ndarray, window: Window, margin: int) -> Pixels:
        columns, rows = np.arange(window.width, dtype=np.float32), np.arange(window.height, dtype=np.float32)
        nodes = [
            np.clip((places + start) / side, 0, 1) * (NODES - 1)
            for places, start, side in zip(
                (columns, rows), (window.col_off, window.row_off), self.size, strict=True
            )
        ]
        x = interpolate(self.field[0], *nodes) + columns + margin
        y = interpolate(self.field[1], *nodes) + rows[:, None] + margin
        moved = np.stack([cv2.remap(plane, x, y, cv2.INTER_CUBIC) for plane in values])
        return moved, cv2.remap(present, x, y, cv2.INTER_NEAREST)
