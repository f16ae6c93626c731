"""Polygons along the pixel edges of whole regions, traced for all of them at once."""

from __future__ import annotations

import numpy as np
import shapely
from affine import Affine

from ..rasters.grid import apply


def outline(runs: np.ndarray, transform: Affine) -> np.ndarray:
    """One valid polygon for each region, in the order of their numbers. The runs are in reading order."""
    runs = runs[np.argsort(runs["region"], kind="stable")]
    region = np.unique(runs["region"], return_inverse=True)[1]
    # Each run has two vertical edges: its left one leads down, its right one up.
    x = np.column_stack([runs["start"], runs["end"]]).ravel()
    leads_up = np.tile([0, 1], len(runs))
    new_row = (np.diff(runs["row"], prepend=-1) != 0).astype(np.int64) + 2 * np.diff(region, prepend=0)
    line = np.repeat(np.cumsum(new_row), 2)  # a number for each grid line of each region
    # Along a grid line, the n-th edge that arrives continues in the n-th that leaves. Where a region touches
    # itself at a corner, taking left edges first makes that a hole touching its shell, which is valid.
    along = 2 * x.astype(np.int64) + leads_up
    arrivals, departures = (
        np.argsort((line + end << 32) + along, kind="stable") for end in (1 - leads_up, leads_up)
    )
    following = np.empty(len(x), np.int64)
    following[arrivals] = departures

    ring, distance = _cycles(following)
    turns = np.flatnonzero(x[following] != x)
    turns = turns[np.argsort((ring[turns] << 32) - distance[turns])]
    columns = np.column_stack([x[turns], x[following[turns]]]).ravel()
    rows = np.repeat(runs["row"][turns // 2] + 1 - leads_up[turns], 2)
    begins = np.diff(ring[turns], prepend=-1) != 0
    rings = shapely.linearrings(
        np.column_stack(apply(transform, columns, rows)), indices=np.repeat(np.cumsum(begins) - 1, 2)
    )
    # A region's first edge is on its shell, so the shell comes before its holes.
    polygons: np.ndarray = shapely.polygons(rings, indices=region[turns[begins] // 2])
    return polygons


def _cycles(following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest member of each element's cycle, and the steps to it, by looking twice as far each round."""
    lowest, distance = np.arange(len(following)), np.zeros(len(following), np.int64)
    ahead, span = following, 1
    while (better := np.flatnonzero(lowest[ahead] < lowest)).size:
        source = ahead[better]
        lowest[better], distance[better] = lowest[source], distance[source] + span
        ahead, span = ahead[ahead], 2 * span
    return lowest, distance
