"""The order of blocks and the size of GDAL's cache, so that each of a file's tiles is decoded about once."""

from __future__ import annotations

from collections.abc import Sequence

from rasterio.env import set_gdal_config

from .date import Date
from .grid import Grid

PANEL = 5632  # two cover a Sentinel-2 granule, and they meet in the middle of one of its JPEG 2000 tiles
_BLOCK_ROWS = 700  # with margins
_LEAST, _MOST, _MOST_FOR_STRIPS = (megabytes * 2**20 for megabytes in (128, 420, 2000))


def plan_reading(dates: Sequence[Date], grid: Grid, bands: Sequence[str]) -> int:
    """Sizes the cache, and returns the width of the panels in which to go down the scene."""
    files = [
        (file, (grid.pixel_size or 1) / (file.grid.pixel_size or 1))
        for date in dates
        for file in dict.fromkeys(date.pieces_with(band)[0].file for band in bands)
    ]
    # A strip is decoded whole, so wide ones are best used up before moving on.
    strips = any(file.block_shape[1] > PANEL * scale for file, scale in files)
    panel = grid.width if strips else PANEL
    needed = 0.0
    for file, scale in files:
        block_rows, block_columns = file.block_shape
        rows = min(block_rows + max(block_rows, _BLOCK_ROWS * scale), file.grid.height)
        columns = block_columns if block_columns >= panel * scale else block_columns + panel * scale
        needed += rows * columns * file.bytes_per_pixel
    set_gdal_config("GDAL_CACHEMAX", int(min(max(needed, _LEAST), _MOST_FOR_STRIPS if strips else _MOST)))
    return panel
