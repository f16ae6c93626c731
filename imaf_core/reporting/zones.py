"""`imaf zones`: the changed area, share, count and unobserved area of each zone, strip by strip."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.windows import Window

from ..detection.changes import run_areas
from ..detection.outlines import outline
from ..detection.regions import RegionFinder, joined, runs_in
from ..detection.writers import TILE
from ..errors import InputError
from ..events import Feedback
from ..jobs.detection import CHANGE
from ..jobs.results import ZONE_FIELDS, ZonesJob
from ..messages import Message
from ..rasters.files import open_raster, parse_crs
from ..rasters.grid import Grid, blocks
from ..whole_files import replacing
from .coverage import Outlines
from .placement import PlacedZones, place
from .zone_files import Columns, read_zones, refuse_output, write_zones

_BLOCK_WIDTH = 2048
_SLIVER = 0.01  # pixels: a change that only touches a zone's edge is not in it


def run(job: ZonesJob, feedback: Feedback) -> dict[str, Any]:
    out = Path(job.out).absolute()
    refuse_output(out)
    change = str(Path(job.change, CHANGE)) if Path(job.change).is_dir() else job.change
    feedback.stage(Message("Reading the zones"), 0, 0.2)
    shapes, columns, crs = read_zones(job.zones)
    with open_raster(change) as dataset:
        grid = Grid.of(dataset)
        zones = place(shapes, parse_crs(crs) if crs else None, grid)
        if shapely.is_empty(zones.shapes).all():
            raise InputError("No zone lies on {raster}. Check the zones and their CRS.", raster=change)
        feedback.stage(Message("Summing up the zones"), 0.2, 0.9)
        figures = _figures(zones, grid.has_ground_units, *_measure(dataset, grid, zones.shapes, feedback))

    with replacing(out, [change, job.zones.partition("|")[0]]) as file:
        write_zones(file, {**columns, **figures}, shapes, crs)
    return {"path": str(out), "zones": len(shapes), "changed_zones": int((figures["change_count"] > 0).sum())}


def describe(result: dict[str, Any]) -> str:
    return "{changed_zones:,} of {zones:,} zones have changes. See {path}".format(**result)


def _measure(dataset: Any, grid: Grid, zones: np.ndarray, feedback: Feedback) -> tuple[np.ndarray, ...]:
    """Each zone's changed area, area without data, and number of changes."""
    outlines, finder = Outlines(zones), RegionFinder()
    cores = shapely.STRtree(shapely.buffer(zones, -_SLIVER, join_style="mitre"))
    shapely.prepare(cores.geometries)
    changed, missing, count = np.zeros((3, len(zones)))
    _, top, _, bottom = shapely.total_bounds(zones)
    for strip in blocks(grid.window, grid.width, TILE):
        # Every strip is read, since two arms of a change may join outside the zones.
        changes, gaps = zip(
            *(_runs(dataset, part) for part in blocks(strip, _BLOCK_WIDTH, TILE)), strict=True
        )
        runs, nodata = joined(list(changes)), np.sort(np.concatenate(gaps), order=["row", "start"])
        end = strip.row_off + strip.height
        if strip.row_off < bottom and end > top:
            for totals, these in ((changed, runs), (missing, nodata)):
                these["area"] = run_areas(these, grid, strip)
                totals += outlines.covered(strip, these)
        if len(complete := finder.add(runs, strip.row_off, end - 1 if end < grid.height else None)):
            count += _count(outline(complete, Affine.identity()), cores)
        feedback.advance(end / grid.height)
    return changed, missing, count


def _runs(dataset: Any, window: Window) -> tuple[np.ndarray, np.ndarray]:
    values = dataset.read(1, window=window)
    changed, missing = values == 1, dataset.read_masks(1, window=window) == 0
    if dataset.count > 1 or not (changed | missing | (values == 0)).all():
        raise InputError(
            "{path} is not a change raster of 0 and 1. Give a result's change.tif.", path=dataset.name
        )
    return runs_in(changed.view(np.uint8), 1, window), runs_in(missing.view(np.uint8), 1, window)


def _count(changes: np.ndarray, zones: shapely.STRtree) -> np.ndarray:
    near_changes, near_zones = zones.query(changes)
    first, second = zones.geometries[near_zones], changes[near_changes]
    # The test is quick only with the more intricate shape first, and prepared.
    swap = shapely.get_num_coordinates(second) > np.maximum(shapely.get_num_coordinates(first), 100)
    first[swap], second[swap] = second[swap], first[swap]
    shapely.prepare(first[swap])
    return np.bincount(near_zones[shapely.intersects(first, second)], minlength=len(zones.geometries))


def _figures(
    zones: PlacedZones, in_metres: bool, changed: np.ndarray, missing: np.ndarray, count: np.ndarray
) -> Columns:
    observed = zones.inside - missing
    unobserved = (zones.areas - observed).clip(0, zones.areas)
    observed = np.ma.masked_where(observed <= 1e-4 * zones.inside, observed)  # nothing but rounding
    area, changed_area, unobserved_area = (
        np.ma.array(np.abs(values).round(2), mask=not in_metres)
        for values in (zones.areas, changed, unobserved)
    )
    share = (np.abs(changed) / observed).clip(0, 1).round(6)
    values = (area, changed_area, share, np.ma.array(count, np.int64), unobserved_area)
    return dict(zip(ZONE_FIELDS, values, strict=True))
