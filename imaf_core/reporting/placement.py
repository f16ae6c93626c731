"""Zones in any CRS, put on a raster's grid and measured on the ground. Each keeps its place in the list."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio import warp
from rasterio.crs import CRS

from ..rasters.grid import Grid, transform_points

_NOTHING = shapely.Polygon()


@dataclass(frozen=True)
class PlacedZones:
    shapes: np.ndarray  # in pixels, cut to the raster
    areas: np.ndarray  # square metres, or pixels where the raster has no CRS
    inside: np.ndarray  # the part of that which lies on the raster


def place(zones: np.ndarray, crs: CRS | None, grid: Grid) -> PlacedZones:
    zones, frame = _valid(zones), shapely.box(0, 0, grid.width, grid.height)
    if not grid.has_ground_units:
        pixels = _moved(zones, ~grid.transform)
        shapes = _cut(pixels, frame)
        return PlacedZones(shapes, shapely.area(pixels), shapely.area(shapes))

    crs = crs if crs and (crs.is_geographic or crs.is_projected) else grid.crs
    near = zones if crs == grid.crs else _reprojected(_cut(zones, _surroundings(grid, crs)), crs, grid.crs)
    pixels = _valid(_moved(near, ~grid.transform))
    shapes = _cut(pixels, frame)
    areas = _ground_areas(zones, crs, grid)
    beyond = ~shapely.contains_properly(frame, pixels)
    inside = areas.copy()
    inside[beyond] = _ground_areas(_moved(shapes[beyond], grid.transform), grid.crs, grid)
    return PlacedZones(shapes, areas, inside)


def _surroundings(grid: Grid, crs: CRS) -> shapely.Geometry:
    """A country's far side has no place in a local CRS, so zones are cut down in their own CRS first."""
    left, bottom, right, top = warp.transform_bounds(grid.crs, crs, *grid.bounds)
    spans = [(left, right)] if left <= right else [(left, 180), (-180, right)]
    boxes = shapely.multipolygons([shapely.box(west, bottom, east, top) for west, east in spans])
    return shapely.buffer(boxes, (top - bottom) / 10, join_style="mitre")


def _ground_areas(shapes: np.ndarray, crs: CRS, grid: Grid) -> np.ndarray:
    centre = np.array(grid.transform * (grid.width / 2, grid.height / 2))
    longitude, latitude = transform_points(grid.crs, CRS.from_epsg(4326), *centre[:, None])[:, 0].tolist()
    equal_area = CRS.from_dict(proj="laea", lon_0=longitude, lat_0=latitude, datum="WGS84")
    areas: np.ndarray = shapely.area(_reprojected(shapes, crs, equal_area))
    return areas


def _reprojected(shapes: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    # A long straight edge is a curve in another CRS.
    shapes = shapely.segmentize(shapes, 0.005 if source.is_geographic else 500)
    points = transform_points(source, target, *shapely.get_coordinates(shapes).T).T
    owners = np.repeat(np.arange(len(shapes)), shapely.get_num_coordinates(shapes))
    moved: np.ndarray = shapely.set_coordinates(shapes, np.nan_to_num(points))
    moved[owners[np.isnan(points).any(axis=1)]] = _NOTHING
    return moved


def _moved(shapes: np.ndarray, transform: Affine) -> np.ndarray:
    moved: np.ndarray = shapely.transform(shapes, lambda points: np.column_stack(transform * tuple(points.T)))
    return moved


def _valid(shapes: np.ndarray) -> np.ndarray:
    shapes = np.where(shapely.get_dimensions(shapes) == 2, shapes, _NOTHING)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    collections = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[collections] = shapely.buffer(shapes[collections], 0)  # its polygons, as one
    return shapes


def _cut(shapes: np.ndarray, frame: shapely.Geometry) -> np.ndarray:
    shapely.prepare(frame)
    shapes, beyond = shapes.copy(), ~shapely.covers(frame, shapes)
    shapes[beyond] = _valid(shapely.intersection(shapes[beyond], frame))
    return shapes
