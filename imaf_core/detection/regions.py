"""Connected regions of changed pixels, found strip by strip as horizontal runs.

Only the regions that reach the current strip are held, so memory does not grow with the scene.
"""

from __future__ import annotations

import cv2
import numpy as np
from rasterio.windows import Window

RUN = np.dtype(
    [
        ("row", np.int32),
        ("start", np.int32),
        ("end", np.int32),  # one past the last column
        ("region", np.int32),
        ("percent", np.float64),  # summed over the run
        ("area", np.float64),
    ]
)


def changed_pixels(percent: np.ndarray, lowest: int) -> np.ndarray:
    """1 where the percentage is `lowest` or more, and 0 elsewhere, nodata included."""
    changed: np.ndarray = ((percent >= lowest) & (percent <= 100)).view(np.uint8)
    return changed


def runs_in(percent: np.ndarray, lowest: int, window: Window) -> np.ndarray:
    changed = cv2.copyMakeBorder(changed_pixels(percent, lowest), 0, 0, 1, 1, cv2.BORDER_CONSTANT).view(bool)
    flat = changed.ravel()
    edges = np.flatnonzero(flat[1:] != flat[:-1])
    rows, starts = np.divmod(edges[::2], changed.shape[1])
    lengths = edges[1::2] - edges[::2]
    runs = np.zeros(len(rows), RUN)
    runs["row"], runs["start"] = rows + window.row_off, starts + window.col_off
    runs["end"] = runs["start"] + lengths
    runs["percent"] = np.add.reduceat(percent[changed[:, 1:-1]], np.cumsum(lengths) - lengths, dtype=np.int64)
    return runs


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """The runs of blocks that lie side by side, in reading order, and whole across the blocks' edges."""
    if len(parts) == 1:
        return parts[0]
    runs = np.concatenate(parts)
    runs = runs[np.argsort(runs["row"], kind="stable")]
    begins = np.ones(len(runs), bool)
    begins[1:] = (runs["row"][1:] != runs["row"][:-1]) | (runs["start"][1:] != runs["end"][:-1])
    whole: np.ndarray = runs[begins]
    whole["end"] = runs["end"][np.roll(begins, -1)]
    whole["percent"] = np.add.reduceat(runs["percent"], np.flatnonzero(begins))
    return whole


def pixels_of(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of all the runs' pixels."""
    owners, columns = _expanded(runs["start"], runs["end"])
    return runs["row"][owners], columns


class RegionFinder:
    """Takes strips from top to bottom. Pixels belong together if they share a side."""

    def __init__(self) -> None:
        self.open = np.zeros(0, RUN)  # the runs of regions that may go on in the next strip

    def add(self, runs: np.ndarray, first_row: int, last_row: int | None) -> np.ndarray:
        """The runs of the regions that are now complete. `last_row` is None for the final strip."""
        known = int(self.open["region"].max(initial=-1)) + 1
        runs["region"] = known + np.arange(len(runs))
        upper, lower = _touching(np.concatenate([self.open[self.open["row"] == first_row - 1], runs]))
        roots = _roots(known + len(runs), upper, lower)
        runs = np.concatenate([self.open, runs])
        runs["region"] = roots[runs["region"]]
        goes_on = np.zeros(len(roots), bool)
        goes_on[runs["region"][runs["row"] == last_row]] = True
        is_open = goes_on[runs["region"]]
        self.open = _renumbered(runs[is_open])
        return _renumbered(runs[~is_open])


def region_totals(runs: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(runs["region"], values)


def _renumbered(runs: np.ndarray) -> np.ndarray:
    runs["region"] = (np.cumsum(np.bincount(runs["region"]) > 0) - 1)[runs["region"]]
    return runs


def _touching(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regions of each two runs that touch from one row to the next. The runs are in reading order."""
    stride = 2**31
    starts, ends = (runs["row"].astype(np.int64) * stride + runs[side] for side in ("start", "end"))
    lower, upper = _expanded(
        np.searchsorted(ends, starts - stride, "right"), np.searchsorted(starts, ends - stride)
    )
    return runs["region"][upper], runs["region"][lower]


def _expanded(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number of the ranges, each with the index of its range."""
    lengths = ends - starts
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]


def _roots(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each node of a graph, the lowest node that it is connected to."""
    roots = np.arange(count, dtype=np.int32)
    while len(first):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
        first, second = roots[first], roots[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return roots
