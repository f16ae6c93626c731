"""Black or white borders that a file does not declare as nodata."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from .grid import blocks, grown, overlap, slices

_FILL_VALUES = (0, 255, 65535, -9999, -32768, 32767)
_LOSSY_TOLERANCE = 12
_LOSSY_FRINGE = 3
_SHORTEST_AT_CORNER = 16

Reader = Callable[[Window], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Collar:
    """How far blank pixels reach in from each edge, unbroken, for every row and column.

    So a black shadow inside the scene is never part of it, and it is the same whichever window is read.
    """

    left: np.ndarray
    right: np.ndarray
    top: np.ndarray
    bottom: np.ndarray
    fringe: int

    def covers(self, window: Window) -> np.ndarray:
        width, height = len(self.top), len(self.left)
        wide = overlap(grown(window, self.fringe), Window(0, 0, width, height)) or window
        row_range, column_range = wide.toslices()
        rows, columns = np.ogrid[row_range, column_range]
        covered = (
            (columns < self.left[row_range, None])
            | (columns >= width - self.right[row_range, None])
            | (rows < self.top[column_range])
            | (rows >= height - self.bottom[column_range])
        )
        if self.fringe:
            covered = cv2.dilate(covered.view(np.uint8), np.ones((2 * self.fringe + 1,) * 2, np.uint8)).view(
                bool
            )
        return covered[slices(window, wide)]


def may_be_blank(band: np.ndarray) -> bool:
    """A quick test that spares most 16-bit files the search for a collar."""
    return bool(band.min() <= 0 or band.max() in (*_FILL_VALUES, 1))


def find_collar(read: Reader, width: int, height: int, lossy: bool) -> Collar | None:
    """Looks along the edges, and reads the whole raster only if they are blank for a long stretch."""
    rows = np.unique(np.linspace(0, height - 1, 10).astype(int))
    probes = [Window(0, row, width, 1) for row in (0, height - 1)]
    ends = [Window(column, int(row), 1, 1) for row in rows[1:-1] for column in (0, width - 1)]
    lines = [read(window) for window in (probes[0], *ends, probes[1])]
    dtype = lines[0][0].dtype
    tolerance = _LOSSY_TOLERANCE if lossy and dtype == np.uint8 else 0
    fills = [
        fill
        for fill in (*_FILL_VALUES, *([1] if dtype.kind == "f" else []))
        if any(_long_stretches((_blank(v, [fill], tolerance) & ok)[0], 1).any() for v, ok in lines)
    ]
    if not fills:
        return None

    # Each starts at "blank all the way across", and shrinks to the first pixel of the picture.
    left, right = np.full((2, height), width)
    top, bottom = np.full((2, width), height)
    for window in blocks(Window(0, 0, width, height), 4096, 512):
        values, valid = read(window)
        picture = valid & ~_blank(values, fills, tolerance)
        row_range, column_range = window.toslices()
        for near, far, along, start, side in (
            (left[row_range], right[row_range], picture, window.col_off, width),
            (
                top[column_range],
                bottom[column_range],
                cv2.transpose(picture.view(np.uint8)),
                window.row_off,
                height,
            ),
        ):
            seen = along.any(axis=1)
            np.minimum(near, start + along.argmax(axis=1), out=near, where=seen)
            np.minimum(
                far, side - start - along.shape[1] + along[:, ::-1].argmax(axis=1), out=far, where=seen
            )
    left, right, top, bottom = (depth * _long_stretches(depth > 0, 4) for depth in (left, right, top, bottom))
    return Collar(left, right, top, bottom, _LOSSY_FRINGE if tolerance else 0)


def _blank(values: np.ndarray, fills: list[int], tolerance: int) -> np.ndarray:
    lowest, highest = values.min(axis=0), values.max(axis=0)
    return np.logical_or.reduce(
        [(lowest >= fill - tolerance) & (highest <= fill + tolerance) for fill in fills]
    )


def _long_stretches(blank: np.ndarray, shortest: int) -> np.ndarray:
    """The stretches of an edge that are too long to be a shadow or a white roof which the edge cuts."""
    edges = np.flatnonzero(np.diff(blank, prepend=False, append=False))
    kept = np.zeros(len(blank), bool)
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        at_corner = start == 0 or end == len(blank)
        long_enough = max(len(blank) / 8, shortest)
        kept[start:end] = end - start >= (min(long_enough, _SHORTEST_AT_CORNER) if at_corner else long_enough)
    return kept
