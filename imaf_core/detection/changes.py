"""From the probability raster to the change raster and its polygons, in one pass."""

from __future__ import annotations

import math
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.windows import Window

from ..events import Feedback
from ..jobs.detection import CHANGE, NODATA, POLYGONS
from ..rasters.files import RasterFile
from ..rasters.grid import Grid, blocks
from ..rasters.resample import interpolate
from .outlines import outline
from .regions import RUN, RegionFinder, changed_pixels, joined, pixels_of, region_totals, runs_in
from .writers import TILE, PolygonWriter, byte_raster

_WIDEST_READ = 16384
_AREA_NODES = 33


def write_changes(
    probability: RasterFile, grid: Grid, folder: Path, threshold: float, min_area: float, feedback: Feedback
) -> dict[str, Any]:
    """Writes both into `folder`, and returns their totals."""
    lowest = math.ceil(round(100 * threshold, 6))
    finder, polygons = RegionFinder(), PolygonWriter(folder / POLYGONS, grid)
    totals = {"changed_pixels": 0, "observed_pixels": 0}
    changed_area = 0.0
    waiting: deque[Window] = deque()  # strips with regions that may yet prove too small
    dropped = np.zeros(0, RUN)
    with byte_raster(folder / CHANGE, grid, "change") as raster:
        for strip in blocks(grid.window, grid.width, TILE):
            bottom = strip.row_off + strip.height
            parts = blocks(strip, _WIDEST_READ, TILE)
            runs = joined([runs_in(probability.read_codes(1, part), lowest, part) for part in parts])
            runs["area"] = run_areas(runs, grid, strip)
            complete = finder.add(runs, strip.row_off, bottom - 1 if bottom < grid.height else None)

            small = _too_small(complete, min_area)
            dropped = np.concatenate([dropped, complete[small]])
            if len(kept := complete[~small]):
                changed_area += kept["area"].sum()
                _add_polygons(kept, grid, polygons)

            waiting.append(strip)
            undecided = finder.open["row"][_too_small(finder.open, min_area)].min(initial=bottom)
            while waiting and waiting[0].row_off + waiting[0].height <= undecided:
                settled = waiting.popleft()
                here = dropped["row"] < settled.row_off + settled.height
                _write_strip(probability, raster, settled, lowest, dropped[here], totals)
                dropped = dropped[~here]
            feedback.advance(0.95 * bottom / grid.height)
        polygons.flush()
    area = round(float(changed_area), 2) if grid.has_ground_units else None
    return {**totals, "changed_area_m2": area, "polygons": polygons.count}


def run_areas(runs: np.ndarray, grid: Grid, strip: Window) -> np.ndarray:
    """Square metres on the ground, or pixels where there is no CRS."""
    lengths: np.ndarray = runs["end"] - runs["start"]
    if not grid.has_ground_units or not len(runs):
        return lengths
    rows = np.linspace(strip.row_off, strip.row_off + strip.height, 9)
    nodes = grid.pixel_areas(*map(np.ravel, np.meshgrid(np.linspace(0, grid.width, _AREA_NODES), rows)))
    by_row = interpolate(
        nodes.reshape(len(rows), _AREA_NODES),
        np.arange(_AREA_NODES),
        (np.arange(strip.height) + 0.5) / strip.height * 8,
    )
    place = (runs["start"] + lengths / 2) / grid.width * (_AREA_NODES - 1)
    row, left = runs["row"] - strip.row_off, place.astype(int)
    areas: np.ndarray = lengths * (
        by_row[row, left] + (place - left) * (by_row[row, left + 1] - by_row[row, left])
    )
    return areas


def _too_small(runs: np.ndarray, min_area: float) -> np.ndarray:
    return (region_totals(runs, runs["area"]) < min_area)[runs["region"]]


def _add_polygons(runs: np.ndarray, grid: Grid, writer: PolygonWriter) -> None:
    pixels = region_totals(runs, runs["end"] - runs["start"])
    areas, percent = (region_totals(runs, runs[field])[pixels > 0] for field in ("area", "percent"))
    writer.add(
        shapely.to_wkb(outline(runs, grid.transform)), areas, (percent / pixels[pixels > 0] / 100).round(4)
    )


def _write_strip(
    probability: RasterFile,
    raster: Any,
    strip: Window,
    lowest: int,
    dropped: np.ndarray,
    totals: dict[str, int],
) -> None:
    rows, columns = pixels_of(dropped)
    for part in blocks(strip, _WIDEST_READ, TILE):
        percent = probability.read_codes(1, part)
        change = changed_pixels(percent, lowest)
        here = (columns >= part.col_off) & (columns < part.col_off + part.width)
        change[rows[here] - part.row_off, columns[here] - part.col_off] = 0
        unobserved = percent == NODATA
        totals["changed_pixels"] += int(np.count_nonzero(change))
        totals["observed_pixels"] += unobserved.size - int(np.count_nonzero(unobserved))
        change[unobserved] = NODATA
        raster.write(change[None], window=part)
