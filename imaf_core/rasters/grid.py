"""Pixel grids and windows on them, as values that need no open file."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.windows import Window

# Where QGIS draws an image that has no georeferencing.
PIXEL_SPACE = Affine(1, 0, 0, 0, -1, 0)
_EQUATOR_RADIUS = 6378137.0
_ECCENTRICITY_SQUARED = 6.69437999014e-3
_METRES_PER_DEGREE = 111_320

Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class Grid:
    crs: CRS | None = dataclasses.field(hash=False)  # hashing one spells out its WKT
    transform: Affine
    width: int
    height: int
    georeferenced: bool = True

    @classmethod
    def of(cls, dataset: Any, crs: CRS | None = None) -> Grid:
        """The grid of an open raster. `crs` replaces the file's own."""
        crs = crs or dataset.crs or None
        if dataset.transform.is_identity or (crs is None and dataset.transform == PIXEL_SPACE):
            return cls(None, PIXEL_SPACE, dataset.width, dataset.height, georeferenced=False)
        return cls(crs, dataset.transform, dataset.width, dataset.height)

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    @property
    def bounds(self) -> Bounds:
        return _transformed((0, 0, self.width, self.height), self.transform)

    @property
    def has_ground_units(self) -> bool:
        return self.crs is not None and (self.crs.is_geographic or self.crs.is_projected)

    @cached_property
    def pixel_size(self) -> float | None:
        """Metres on the ground, at the centre. Without a CRS it is a guess from the size of the numbers."""
        if self.has_ground_units:
            return math.sqrt(self.pixel_areas(np.array([self.width / 2]), np.array([self.height / 2]))[0])
        if not self.georeferenced:
            return None
        size = math.sqrt(abs(self.transform.determinant))
        return size * _METRES_PER_DEGREE if size < 0.005 and self.crs is None else size

    def pixel_areas(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The square metres on the WGS 84 ellipsoid of pixels centred at these places."""
        x, y = apply(
            self.transform,
            np.concatenate([columns - 0.5, columns + 0.5, columns, columns]),
            np.concatenate([rows, rows, rows - 0.5, rows + 0.5]),
        )
        longitude, latitude = np.radians(transform_points(self.crs, CRS.from_epsg(4326), x, y))
        radius = _EQUATOR_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
        # Earth-centred coordinates have no trouble with the poles or the antimeridian.
        points = radius[:, None] * np.column_stack(
            [
                np.cos(latitude) * np.cos(longitude),
                np.cos(latitude) * np.sin(longitude),
                np.sin(latitude) * (1 - _ECCENTRICITY_SQUARED),
            ]
        )
        left, right, top, bottom = np.split(points, 4)
        return np.nan_to_num(np.linalg.norm(np.cross(right - left, bottom - top), axis=1))

    def shares_crs(self, other: Grid) -> bool:
        return self.crs is None or other.crs is None or self.crs is other.crs or self.crs == other.crs

    def to_pixels_of(
        self, other: Grid, columns: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        x, y = apply(self.transform, columns, rows)
        if not self.shares_crs(other):
            x, y = transform_points(self.crs, other.crs, x, y)
        return apply(~other.transform, x, y)

    def pixel_bounds(self, bounds: Bounds, crs: CRS | None = None) -> Bounds:
        """Map bounds as first column, first row, last column and last row, not cut to the grid."""
        if crs is not None and self.crs is not None and crs != self.crs:
            # A world map's corners have no place in a local CRS, so cut it down in its own CRS first.
            near = _intersection(bounds, _padded(_bounds_in(self.bounds, self.crs, crs)))
            if near is None:
                return (0, 0, 0, 0)
            bounds = _bounds_in(near, crs, self.crs)
        return _transformed(bounds, ~self.transform)

    def window_of(self, bounds: Bounds, crs: CRS | None = None) -> Window | None:
        """The pixels whose centres lie within map bounds."""
        inside = _intersection(self.pixel_bounds(bounds, crs), (0, 0, self.width, self.height))
        if inside is None:
            return None
        left, top, right, bottom = (math.floor(edge + 0.5) for edge in inside)
        return Window(left, top, right - left, bottom - top) if right > left and bottom > top else None

    def cut(self, window: Window) -> Grid:
        moved = self.transform * Affine.translation(window.col_off, window.row_off)
        return dataclasses.replace(self, transform=moved, width=window.width, height=window.height)

    def coarsened(self, factor: float) -> Grid:
        width, height = (max(1, round(side / factor)) for side in (self.width, self.height))
        return dataclasses.replace(
            self, transform=self.transform * Affine.scale(factor), width=width, height=height
        )

    def north_up(self) -> Grid:
        a, b, _, d, e, _ = self.transform[:6]
        if b == d == 0 and a > 0 > e:
            return self
        across, down = math.hypot(a, d), math.hypot(b, e)
        if abs(b) > abs(a):
            across, down = down, across
        left, bottom, right, top = self.bounds
        width, height = math.ceil((right - left) / across - 1e-6), math.ceil((top - bottom) / down - 1e-6)
        return dataclasses.replace(
            self, transform=Affine(across, 0, left, 0, -down, top), width=width, height=height
        )

    def covering(self, others: list[Grid]) -> Grid:
        """This grid's lattice, north-up, grown to hold the others."""
        grid = self.north_up()
        edges = np.array(
            [
                _transformed(
                    g.bounds if g.shares_crs(grid) else _bounds_in(g.bounds, g.crs, grid.crs), ~grid.transform
                )
                for g in (grid, *others)
            ]
        ).round()
        left, top = map(int, edges[:, :2].min(axis=0))
        right, bottom = map(int, edges[:, 2:].max(axis=0))
        return grid.cut(Window(left, top, right - left, bottom - top))


def apply(transform: Affine, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return transform.a * x + transform.b * y + transform.c, transform.d * x + transform.e * y + transform.f


def transform_points(source: CRS, target: CRS, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Points in another CRS, as NaN where they have no place in it."""
    try:
        moved = np.array(warp.transform(source, target, x.ravel(), y.ravel()))
    except CPLE_BaseError:
        if x.size == 1:
            return np.full((2, *x.shape), np.nan)
        halves = zip(np.array_split(x.ravel(), 2), np.array_split(y.ravel(), 2), strict=True)
        moved = np.concatenate([transform_points(source, target, *half) for half in halves], axis=1)
    return np.where(np.isfinite(moved), moved, np.nan).reshape(2, *x.shape)


def blocks(window: Window, width: int, height: int | None = None) -> list[Window]:
    """The window cut into blocks, row by row."""
    height = height or width
    right, bottom = window.col_off + window.width, window.row_off + window.height
    return [
        Window(column, row, min(width, right - column), min(height, bottom - row))
        for row in range(window.row_off, bottom, height)
        for column in range(window.col_off, right, width)
    ]


def grown(window: Window, margin: int) -> Window:
    return Window(
        window.col_off - margin,
        window.row_off - margin,
        window.width + 2 * margin,
        window.height + 2 * margin,
    )


def moved(window: Window, columns: int, rows: int) -> Window:
    return Window(window.col_off + columns, window.row_off + rows, window.width, window.height)


def overlap(first: Window, second: Window) -> Window | None:
    edges = _intersection(
        *((w.col_off, w.row_off, w.col_off + w.width, w.row_off + w.height) for w in (first, second))
    )
    return edges and Window(edges[0], edges[1], edges[2] - edges[0], edges[3] - edges[1])


def slices(inner: Window, outer: Window) -> tuple[slice, slice]:
    """Where `inner` lies in an array that holds `outer`."""
    row, column = inner.row_off - outer.row_off, inner.col_off - outer.col_off
    return slice(row, row + inner.height), slice(column, column + inner.width)


def _transformed(bounds: Bounds, transform: Affine) -> Bounds:
    x, y = zip(*(transform * (bounds[i], bounds[j]) for i in (0, 2) for j in (1, 3)), strict=True)
    return min(x), min(y), max(x), max(y)


def _bounds_in(bounds: Bounds, source: CRS, target: CRS) -> Bounds:
    left, bottom, right, top = warp.transform_bounds(source, target, *bounds)
    if left > right:  # across the antimeridian
        left, right = -180, 180
    return left, bottom, right, top


def _padded(bounds: Bounds) -> Bounds:
    pad = 0.05 * max(bounds[2] - bounds[0], bounds[3] - bounds[1])
    return bounds[0] - pad, bounds[1] - pad, bounds[2] + pad, bounds[3] + pad


def _intersection(first: Bounds, second: Bounds) -> Bounds | None:
    left, bottom = max(first[0], second[0]), max(first[1], second[1])
    right, top = min(first[2], second[2]), min(first[3], second[3])
    return (left, bottom, right, top) if left < right and bottom < top else None
