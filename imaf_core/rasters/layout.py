"""The common grid of two dates: date 2's, north-up, cut to the overlap, and no finer than is useful."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ..cards import ModelCard
from ..errors import InputError
from ..events import Feedback
from .date import Date
from .grid import Grid

LARGEST_SIDE = 4_000_000
MOST_PIXELS = 2 * 10**12
_SAME_SIZE = 1.25  # pixel sizes nearer than this come from reprojection, not from the sensor


@dataclass(frozen=True)
class Layout:
    grid: Grid
    anchor: tuple[int, int]  # the grid's first column and row in date 2, to which tiles are anchored
    pixel_size: float | None
    overlap: float  # the share of date 2


def lay_out(
    before: Date,
    after: Date,
    bands: tuple[str, ...],
    feedback: Feedback,
    card: ModelCard | None = None,
    pixel_size: float | None = None,
) -> Layout:
    earlier, later = before.grid(bands), after.grid(bands)
    _check_comparable(before, after, earlier, later, feedback)
    later = dataclasses.replace(later, crs=later.crs or earlier.crs)
    window = _overlap(before, after, earlier, later)

    own_size = later.cut(window).pixel_size or pixel_size
    factor = 1.0
    if later.georeferenced and own_size:
        ratio = _size_ratio(earlier, later, window)
        if ratio > _SAME_SIZE:
            factor = ratio
            feedback.note(
                "The earlier date is coarser, so results have {size:.3g} m pixels.", size=own_size * factor
            )
        if pixel_size and pixel_size > 1.01 * own_size * factor:
            factor = pixel_size / own_size
    if own_size and card and card.pixel_size and own_size * factor < (card.finest_pixel_size or 0):
        feedback.note(
            "The {own:.3g} m pixels are resampled to the model's {size:.3g} m.",
            own=own_size * factor,
            size=card.pixel_size,
        )
        factor = card.pixel_size / own_size
    if factor != 1:
        # Ground metres differ slightly from map metres, which should not cost a whole-number ratio.
        factor = round(factor) if abs(factor / round(factor) - 1) < 0.02 else factor
        later = later.coarsened(factor)
        window = later.window_of(earlier.bounds, earlier.crs) or later.window

    grid = later.cut(window)
    if max(grid.width, grid.height) > LARGEST_SIDE or grid.width * grid.height > MOST_PIXELS:
        raise InputError(
            "The common grid would be {width} × {height} pixels; the limit is {side} a side and "
            "{pixels:.0e} in all. "
            "Set a larger pixel size, or cut the rasters.",
            width=grid.width,
            height=grid.height,
            side=LARGEST_SIDE,
            pixels=MOST_PIXELS,
        )
    share = grid.width * grid.height / (later.width * later.height)
    return Layout(grid, (window.col_off, window.row_off), own_size and own_size * factor, share)


def _check_comparable(before: Date, after: Date, earlier: Grid, later: Grid, feedback: Feedback) -> None:
    if earlier.georeferenced != later.georeferenced:
        placed, unplaced = (before, after) if earlier.georeferenced else (after, before)
        raise InputError(
            "{placed} is georeferenced but {unplaced} is not. Georeference it, for example with QGIS's "
            "Georeferencer.",
            placed=placed.name,
            unplaced=unplaced.name,
        )
    if not later.georeferenced:
        if (earlier.width, earlier.height) != (later.width, later.height):
            raise InputError(
                "{before} ({first}) and {after} ({second}) have no georeferencing and differ in size. "
                "Georeference both, or cut them to the same pixels.",
                before=before.name,
                first=f"{earlier.width} × {earlier.height}",
                after=after.name,
                second=f"{later.width} × {later.height}",
            )
        for date in (before, after):
            date.stretch_unplaced_files(later)
    elif earlier.crs is None and later.crs is None:
        feedback.warn(
            "Neither date has a CRS, so areas are unknown and the pixel size is a guess. Set their CRS."
        )
    elif earlier.crs is None or later.crs is None:
        feedback.warn(
            "{date} has no CRS, and is taken to share the other date's.",
            date=(after if earlier.crs else before).name,
        )
    elif not (earlier.shares_crs(later) or (earlier.has_ground_units and later.has_ground_units)):
        raise InputError(
            "{date} has a local CRS that cannot be converted to the other date's. Set its CRS.",
            date=(after if earlier.has_ground_units else before).name,
        )


def _overlap(before: Date, after: Date, earlier: Grid, later: Grid) -> Window:
    window = later.window_of(earlier.bounds, earlier.crs)
    if window is None:
        raise InputError(
            "{before} and {after} do not overlap. Choose two rasters of one place, and check their CRS.",
            before=before.name,
            after=after.name,
        )
    return window


def _size_ratio(earlier: Grid, later: Grid, window: Window) -> float:
    """The side of the earlier date's pixels in the later date's, at the centre of the window."""
    column, row = window.col_off + window.width / 2, window.row_off + window.height / 2
    x, y = later.to_pixels_of(earlier, column + np.array([0, 1, 0]), row + np.array([0, 0, 1]))
    return float(abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])) ** -0.5)
