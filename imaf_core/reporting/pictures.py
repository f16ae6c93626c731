"""A result's two dates and its changes as small pictures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from rasterio.windows import Window

from ..events import Feedback
from ..jobs.detection import NODATA
from ..messages import Message
from ..parallel import threaded_map
from ..rasters.date import Date
from ..rasters.grid import Grid, blocks, slices

OVERVIEW_SIDE = 1200
CLOSE_UP_SIDE = 200
_CHANGED, _OUTLINE, _BLANK = (240, 40, 30), (255, 230, 0), 225


def overview_grid(grid: Grid) -> Grid:
    return grid.coarsened(math.ceil(max(grid.width, grid.height) / OVERVIEW_SIDE))


@dataclass(frozen=True)
class Photo:
    """One date, with one stretch for the whole scene, so that close-ups look like the overview."""

    date: Date
    bands: Sequence[str]
    limits: tuple[float, float]
    overview: np.ndarray

    @classmethod
    def of(cls, date: Date, bands: Sequence[str], grid: Grid, feedback: Feedback, start: float) -> Photo:
        feedback.stage(Message("Drawing {date}", date=date.name), start, start + 0.4)
        values = np.zeros((len(bands), grid.height, grid.width), np.float32)
        valid = np.zeros(values.shape[1:], bool)
        windows = blocks(grid.window, 256)
        parts = threaded_map(lambda window: date.read(grid, window, bands), windows)
        for number, (window, part) in enumerate(zip(windows, parts, strict=True), 1):
            place = slices(window, grid.window)
            values[(..., *place)], valid[place] = part
            feedback.advance(number / len(windows))
        low, high = np.percentile(values[:, valid], (1, 99)) if valid.any() else (0, 1)
        return cls(date, bands, (low, high), _colours(values, valid, (low, high)))

    def close_up(self, grid: Grid, polygon: shapely.Polygon) -> np.ndarray:
        left, top, right, bottom = grid.pixel_bounds(polygon.bounds)
        side = max(48, math.ceil(1.6 * max(right - left, bottom - top)))
        view = grid.cut(
            Window(round((left + right - side) / 2), round((top + bottom - side) / 2), side, side)
        )
        view = view.coarsened(side / CLOSE_UP_SIDE)
        picture = _colours(*self.date.read(view, view.window, self.bands), self.limits)
        rings = (~view.transform * tuple(shapely.get_coordinates(r).T) for r in shapely.get_rings(polygon))
        return cv2.polylines(
            picture, [np.column_stack(r).round().astype(np.int32) for r in rings], True, _OUTLINE, 2
        )


def _colours(values: np.ndarray, valid: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    stretched = ((values - limits[0]) / max(limits[1] - limits[0], 1e-9)).clip(0, 1) ** 0.8
    picture = np.ascontiguousarray(np.moveaxis(255 * stretched, 0, -1), np.uint8)
    picture[~valid] = _BLANK
    return picture if len(values) == 3 else picture[..., :1].repeat(3, axis=2)


def change_map(change: Any, view: Grid, background: np.ndarray | None, feedback: Feedback) -> np.ndarray:
    """Changes in red over a pale picture, hatched where unobserved. One changed pixel is enough to show."""
    shape = (view.height, view.width)
    picture = np.full((*shape, 3), 250, np.uint8)
    if background is not None:
        picture[:] = (90 + 0.6 * cv2.cvtColor(background, cv2.COLOR_RGB2GRAY))[..., None]
    unobserved = change.read(1, out_shape=shape) == NODATA
    picture[unobserved] = np.where(np.indices(shape).sum(axis=0)[unobserved, None] % 10 < 2, 130, _BLANK)
    windows = blocks(Window(0, 0, change.width, change.height), 2048)
    for number, window in enumerate(windows, 1):
        rows, columns = np.nonzero(change.read(1, window=window) == 1)
        rows = (rows + window.row_off) * view.height // change.height
        picture[rows, (columns + window.col_off) * view.width // change.width] = _CHANGED
        feedback.advance(number / len(windows))
    return picture
