"""The area of interest: a window of the common grid, and polygons within it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rasterio.windows import Window

from ..errors import InputError
from ..jobs.detection import PairSettings
from ..rasters.files import parse_crs
from ..rasters.grid import Grid, overlap

if TYPE_CHECKING:
    from ..rasters.vectors import Polygons


@dataclass(frozen=True)
class Area:
    window: Window
    polygons: Polygons | None = None


def area_of_interest(settings: PairSettings, grid: Grid) -> Area:
    window: Window | None = _extent_window(settings.extent, grid) if settings.extent else grid.window
    polygons = None
    if settings.aoi:
        from ..rasters.vectors import Polygons, read_polygons

        polygons = Polygons(read_polygons(settings.aoi, grid.crs))
        within = polygons.bounds and grid.window_of(polygons.bounds)
        window = window and within and overlap(window, within)
    if not window:
        raise InputError(
            "The area of interest lies outside the overlap of the two dates. Check it and its CRS."
        )
    return Area(window, polygons)


def _extent_window(extent: str, grid: Grid) -> Window | None:
    parts = extent.split(",", 4)
    try:
        left, bottom, right, top = map(float, parts[:4])
        if not (-math.inf < left < right < math.inf and -math.inf < bottom < top < math.inf):
            raise ValueError
    except ValueError:
        raise InputError("The extent {extent} must be XMIN,YMIN,XMAX,YMAX.", extent=extent) from None
    crs = parse_crs(parts[4].strip()) if parts[4:] and parts[4].strip() else None
    return grid.window_of((left, bottom, right, top), crs)
