"""Polygons that the user gives, in a raster's CRS and on its grid."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import features
from rasterio.crs import CRS
from rasterio.windows import Window

from ..errors import InputError
from .files import is_local, parse_crs, split_layer
from .grid import Grid, transform_points
from .ogr import pyogrio


def is_vector(path: str) -> bool:
    try:
        return any(kind is not None for _, kind in pyogrio.list_layers(split_layer(path)[0]))
    except pyogrio.errors.DataSourceError:
        return False


def read_polygons(path: str, crs: CRS | None) -> np.ndarray:
    """The valid single polygons of a vector file, in `crs`. `path|layername=NAME` picks a layer."""
    meta, shapes, _ = read_layer(path)
    return polygons_in(shapes, parse_crs(meta["crs"]) if meta["crs"] else None, crs)


def read_layer(path: str, attributes: bool = False) -> tuple[dict[str, Any], np.ndarray, list[np.ndarray]]:
    """A polygon layer as stored: pyogrio's description, a shape or None for each row, and the fields."""
    file, layer = split_layer(path)
    if is_local(file) and not Path(file).exists():
        raise InputError("{path} was not found. Check the path.", path=file)
    try:
        layers = [name for name, kind in pyogrio.list_layers(file) if kind is not None]
        if not layer and len(layers) > 1:
            raise InputError(
                "{path} has several layers ({layers}). Add |layername=NAME to its path.",
                path=file,
                layers=", ".join(layers),
            )
        with warnings.catch_warnings(
            action="ignore"
        ):  # about measured and unclosed rings, which are repaired
            meta, _, wkb, fields = pyogrio.raw.read(
                file, layer=layer or layers[0], columns=None if attributes else [], force_2d=True
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, IndexError):
        raise InputError(
            "{path} could not be read as polygons. Save it as a GeoPackage.", path=path
        ) from None
    shapes = shapely.from_wkb(wkb, on_invalid="ignore")
    if (shapely.get_dimensions(shapes) >= 0).any() and not (shapely.get_dimensions(shapes) == 2).any():
        raise InputError("{path} holds points or lines. Give polygons.", path=path)
    return meta, shapes, fields


def polygons_in(shapes: np.ndarray, source: CRS | None, target: CRS | None) -> np.ndarray:
    shapes = shapes[shapely.get_dimensions(shapes) == 2]
    if source is not None and target is not None and source != target:
        # A long straight edge is a curve in another CRS.
        shapes = shapely.segmentize(shapes, np.maximum(shapely.length(shapes) / 64, 1e-9))
        shapes = shapely.transform(shapes, lambda xy: transform_points(source, target, *xy.T).T)
        shapes = shapes[np.isfinite(shapely.area(shapes))]
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.get_parts(shapes))))
    polygons: np.ndarray = parts[(shapely.get_dimensions(parts) == 2) & ~shapely.is_empty(parts)]
    return polygons


class Polygons:
    """Polygons in a grid's CRS, to burn into one window after another."""

    def __init__(self, polygons: np.ndarray) -> None:
        self._tree = shapely.STRtree(polygons)
        self.bounds = tuple(shapely.total_bounds(polygons)) if len(polygons) else None

    def covers(self, grid: Grid, window: Window) -> np.ndarray:
        part = grid.cut(window)
        near = self._tree.geometries[self._tree.query(shapely.box(*part.bounds))]
        if not len(near):
            return np.zeros((window.height, window.width), bool)
        burnt = features.rasterize(
            near, (window.height, window.width), transform=part.transform, dtype=np.uint8
        )
        covered: np.ndarray = burnt.view(bool)
        return covered
