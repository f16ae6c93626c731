"""Puts a file's pixels on another grid. A pixel gets the same value whichever window it is read in."""

from __future__ import annotations

import math
from collections.abc import Callable

import cv2
import numpy as np
from rasterio.windows import Window

from .grid import Grid, blocks, moved, overlap, slices

Pixels = tuple[np.ndarray, np.ndarray]  # values (bands, rows, columns) and validity (rows, columns)
Reader = Callable[[Window], Pixels]

cv2.setNumThreads(1)  # blocks already run side by side

_NODE_SPACING = 64  # pixels between exactly reprojected points
_KERNEL_REACH = 3
_PIXELS_PER_READ = 4_000_000


def read_onto(
    read: Reader, source: Grid, target: Grid, window: Window, nearest: bool = False
) -> Pixels | None:
    """The source's pixels over a window of the target grid, or None if it has none there."""
    if source.shares_crs(target):
        to_source = ~source.transform * target.transform
        a, b, column, d, e, row = to_source[:6]
        drift = max(abs(a - 1), abs(b), abs(d), abs(e - 1)) * max(target.width, target.height)
        if max(drift, abs(column - round(column)), abs(row - round(row))) < 0.01:
            own = moved(window, round(column), round(row))
            return _read_padded(read, source.window, own) if overlap(own, source.window) else None

    first_column, first_row = (
        offset // _NODE_SPACING * _NODE_SPACING for offset in (window.col_off, window.row_off)
    )
    columns, rows = np.meshgrid(
        np.arange(first_column, window.col_off + window.width + _NODE_SPACING, _NODE_SPACING) + 0.5,
        np.arange(first_row, window.row_off + window.height + _NODE_SPACING, _NODE_SPACING) + 0.5,
    )
    x, y = target.to_pixels_of(source, columns, rows)
    if np.isnan(x).any():
        return None
    across = math.hypot(x[0, 1] - x[0, 0], y[0, 1] - y[0, 0]) / _NODE_SPACING
    down = math.hypot(x[1, 0] - x[0, 0], y[1, 0] - y[0, 0]) / _NODE_SPACING
    scale = min(across, down)
    shrink = max(1, int(scale + 0.1))
    x, y = x / shrink, y / shrink

    left, top = (math.floor(axis.min()) - _KERNEL_REACH for axis in (x, y))
    right, bottom = (math.ceil(axis.max()) + _KERNEL_REACH for axis in (x, y))
    needed = overlap(
        Window(left, top, right - left, bottom - top),
        Window(0, 0, math.ceil(source.width / shrink), math.ceil(source.height / shrink)),
    )
    if needed is None:
        return None
    values, valid = read(needed) if shrink == 1 else _read_shrunk(read, source.window, needed, shrink)
    x, y = x - needed.col_off - 0.5, y - needed.row_off - 0.5
    inset = (window.col_off - first_column, window.row_off - first_row)
    warp = (_affine_warp if source.shares_crs(target) else _lattice_warp)(
        x, y, inset, (window.width, window.height)
    )

    placed = warp(valid.view(np.uint8), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT, None).view(bool)
    method = cv2.INTER_NEAREST if nearest else cv2.INTER_CUBIC if scale > 0.7 else cv2.INTER_LINEAR
    planes = values.astype(np.float32, copy=False) if nearest else extend_into_gaps(values, valid)
    result = np.empty((len(values), window.height, window.width), np.float32)
    for plane, out in zip(planes, result, strict=True):
        warp(plane, method, cv2.BORDER_REPLICATE, out)
    return result, placed


def extend_into_gaps(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Float32 values whose gaps take after their surroundings, so interpolation darkens no rim."""
    values = values.astype(np.float32)
    if valid.all():
        return values
    size = (2 * _KERNEL_REACH + 3,) * 2
    known = valid.view(np.uint8)
    rim = np.nonzero(cv2.dilate(known, np.ones(size, np.uint8)) > known)
    neighbours = cv2.boxFilter(known, cv2.CV_32F, size, normalize=False, borderType=cv2.BORDER_CONSTANT)[rim]
    for plane in values:
        plane *= valid
        plane[rim] = (
            cv2.boxFilter(plane, -1, size, normalize=False, borderType=cv2.BORDER_CONSTANT)[rim] / neighbours
        )
    return values


def interpolate(nodes: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Bilinear values over the lattice of these columns and rows, which count in nodes."""
    for axis, places in ((1, columns), (0, rows)):
        first = np.clip(np.floor(places).astype(int), 0, nodes.shape[axis] - 2)
        share = np.expand_dims(places - first, 1 - axis).astype(np.float32)
        nodes = nodes.astype(np.float32, copy=False)
        nodes = nodes.take(first, axis) + share * np.diff(nodes, axis=axis).take(first, axis)
    return nodes


Warp = Callable[[np.ndarray, int, int, "np.ndarray | None"], np.ndarray]


def _affine_warp(x: np.ndarray, y: np.ndarray, inset: tuple[int, int], size: tuple[int, int]) -> Warp:
    steps = np.array([[axis[0, 1] - axis[0, 0], axis[1, 0] - axis[0, 0]] for axis in (x, y)]) / _NODE_SPACING
    matrix = np.column_stack([steps, np.array([x[0, 0], y[0, 0]]) + steps @ inset])
    return lambda plane, method, border, out: cv2.warpAffine(
        plane, matrix, size, out, method | cv2.WARP_INVERSE_MAP, border
    )


def _lattice_warp(x: np.ndarray, y: np.ndarray, inset: tuple[int, int], size: tuple[int, int]) -> Warp:
    columns, rows = (
        (np.arange(count) + start) / _NODE_SPACING for start, count in zip(inset, size, strict=True)
    )
    map_x, map_y = interpolate(x, columns, rows), interpolate(y, columns, rows)
    return lambda plane, method, border, out: cv2.remap(plane, map_x, map_y, method, out, border)


def _read_padded(read: Reader, extent: Window, window: Window) -> Pixels:
    inside = window.intersection(extent)
    values, valid = read(inside)
    if inside == window:
        return values, valid
    padded = np.zeros((len(values), window.height, window.width), values.dtype)
    padded_valid = np.zeros(padded.shape[1:], bool)
    place = slices(inside, window)
    padded[:, *place], padded_valid[place] = values, valid
    return padded, padded_valid


def _read_shrunk(read: Reader, extent: Window, window: Window, factor: int) -> Pixels:
    """Means over squares of `factor` pixels, read a strip at a time. The window counts in those squares."""
    strips, mostly_valid = [], []
    for strip in blocks(window, window.width, max(1, _PIXELS_PER_READ // (window.width * factor**2))):
        values, valid = _read_padded(read, extent, Window(*(side * factor for side in strip.flatten())))
        size = (strip.width, strip.height)
        share = cv2.resize(valid.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        sums = [
            cv2.resize(np.multiply(v, valid, dtype=np.float32), size, interpolation=cv2.INTER_AREA)
            for v in values
        ]
        strips.append(np.stack(sums) / np.maximum(share, 1e-6))
        # A square that the file's edge cuts is judged by its part inside.
        rows, columns = (
            np.clip(side / factor - np.arange(*span), 0, 1)
            for side, span in zip((extent.height, extent.width), strip.toranges(), strict=True)
        )
        mostly_valid.append(share >= 0.499 * np.outer(rows, columns))
    return np.concatenate(strips, axis=1), np.concatenate(mostly_valid)
