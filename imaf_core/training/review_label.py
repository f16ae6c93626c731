"""A review's decisions as a label: accepted and drawn are change, false alarms none, the rest unknown."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from rasterio import features
from rasterio.windows import Window

from .. import review_format
from ..rasters.files import parse_crs
from ..rasters.grid import Grid, blocks, overlap
from ..rasters.vectors import polygons_in, read_layer
from .label_values import CHANGED, UNCHANGED, UNKNOWN

_VALUES = {**dict.fromkeys(review_format.CHANGES, CHANGED), review_format.FALSE_ALARM: UNCHANGED}
_BLOCK = 512


class ReviewLabel:
    def __init__(self, review: Path, grid: Grid) -> None:
        meta, shapes, fields = read_layer(f"{review}|layername={review_format.LAYER}", attributes=True)
        crs = parse_crs(meta["crs"]) if meta["crs"] else None
        parts = [polygons_in(np.array([shape]), crs, grid.crs) for shape in shapes]
        values = [
            _VALUES.get(decision, UNKNOWN) for decision in fields[list(meta["fields"]).index("decision")]
        ]
        self._grid, self._tree = grid, shapely.STRtree(np.concatenate(parts))
        self._values = np.repeat(values, [len(own) for own in parts])

    def windows(self) -> Iterator[Window]:
        """The blocks of the grid that decisions touch. A large scene's others are never read."""
        corners = set()
        for bounds in shapely.bounds(self._tree.geometries[self._values != UNKNOWN]):
            if box := self._grid.window_of(tuple(bounds)):
                left, top = box.col_off % _BLOCK, box.row_off % _BLOCK
                snapped = Window(box.col_off - left, box.row_off - top, box.width + left, box.height + top)
                corners |= {(block.col_off, block.row_off) for block in blocks(snapped, _BLOCK)}
        return filter(
            None, (overlap(Window(*corner, _BLOCK, _BLOCK), self._grid.window) for corner in sorted(corners))
        )

    def read(self, window: Window) -> np.ndarray:
        part = self._grid.cut(window)
        label = np.full((window.height, window.width), UNKNOWN, np.uint8)
        # In the file's order, so that a later decision covers an earlier one.
        near = np.sort(self._tree.query(shapely.box(*part.bounds)))
        if len(near):
            shapes = zip(self._tree.geometries[near], self._values[near].tolist(), strict=True)
            features.rasterize(shapes, out=label, transform=part.transform)
        return label
