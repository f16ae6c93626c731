"""How much of a raster's area each of many polygons covers, exactly, however they overlap.

By Green's theorem that is the integral, round a polygon's outline, of the area that lies to the left in each
row. So the cost goes with the outlines' length, and a pixel that an outline cuts is shared out by area.
"""

from __future__ import annotations

import numpy as np
import shapely
from rasterio.windows import Window

_X, _Y = 0, 1


class Outlines:
    """The edges of polygons that are given in pixels, and that lie within the raster."""

    def __init__(self, shapes: np.ndarray) -> None:
        self._count = len(shapes)
        parts, owners = shapely.get_parts(shapes, return_index=True)
        rings, ring_parts = shapely.get_rings(shapely.orient_polygons(parts), return_index=True)
        points, point_rings = shapely.get_coordinates(rings, return_index=True)
        counts = (point_rings[1:] == point_rings[:-1]) & (points[1:, _Y] != points[:-1, _Y])
        self._starts, self._ends = points[:-1][counts], points[1:][counts]
        self._owners = owners[ring_parts[point_rings[1:][counts]]]
        self._tops = np.minimum(self._starts[:, _Y], self._ends[:, _Y])
        self._bottoms = np.maximum(self._starts[:, _Y], self._ends[:, _Y])

    def covered(self, strip: Window, runs: np.ndarray) -> np.ndarray:
        """For each polygon, the area of the strip's runs that it holds. Runs are in reading order."""
        top, bottom = strip.row_off, strip.row_off + strip.height
        if not len(runs):
            return np.zeros(self._count)
        near = (self._tops < bottom) & (self._bottoms > top)
        starts, ends, owners = self._starts[near], self._ends[near], self._owners[near]
        starts, ends = (_where(starts, ends, _Y, point[:, _Y].clip(top, bottom)) for point in (starts, ends))
        for axis in (_Y, _X):
            starts, ends, edges = _cut_at_pixels(starts, ends, axis)
            owners = owners[edges]

        # The rows laid end to end. What earlier rows add cancels out: an outline leaves each row it enters.
        stride = strip.width + 1
        places = (runs["row"].astype(np.int64) - top)[:, None] * stride + np.c_[runs["start"], runs["end"]]
        totals = np.cumsum(runs["area"])
        x, y = ((starts + ends) / 2).T
        to_the_left = np.interp(
            (np.floor(y) - top) * stride + x, places.ravel(), np.c_[totals - runs["area"], totals].ravel()
        )
        return np.bincount(owners, to_the_left * (ends - starts)[:, _Y], self._count)


def _where(starts: np.ndarray, ends: np.ndarray, axis: int, values: np.ndarray) -> np.ndarray:
    """The point of each line that has this coordinate."""
    steps = ends - starts
    points: np.ndarray = starts + steps * ((values - starts[:, axis]) / steps[:, axis])[:, None]
    points[:, axis] = values
    return points


def _cut_at_pixels(
    starts: np.ndarray, ends: np.ndarray, axis: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines cut wherever this coordinate is whole, and the line that each piece is from."""
    low, high = np.minimum(starts[:, axis], ends[:, axis]), np.maximum(starts[:, axis], ends[:, axis])
    pieces = np.maximum(np.ceil(high) - np.floor(low), 1).astype(int)
    lines = np.repeat(np.arange(len(pieces)), pieces)
    cells = np.floor(low)[lines] + np.arange(len(lines)) - (np.cumsum(pieces) - pieces)[lines]
    starts, ends = starts[lines], ends[lines]
    cut = pieces[lines] > 1
    whole = starts[cut], ends[cut]
    for points, point in zip((starts, ends), whole, strict=True):
        points[cut] = _where(*whole, axis, point[:, axis].clip(cells[cut], cells[cut] + 1))
    return starts, ends, lines
