"""Known changes, from rasters or polygons, read onto any grid as unchanged, changed or unknown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Protocol

import numpy as np
import shapely
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from ..errors import InputError
from ..events import Feedback
from ..jobs.training import LabelledPair, LabelSettings
from ..rasters.date import Date
from ..rasters.files import open_raster
from ..rasters.grid import Grid, blocks, overlap
from ..rasters.resample import Pixels, read_onto
from ..rasters.vectors import Polygons, is_vector, read_polygons
from .label_values import CHANGED, UNKNOWN, Coding, Histogram, coding_of

_STRIP_PIXELS = 4_000_000
_SURVEYED = 200  # labels, to learn a data set's coding from
_LUMINANCE = np.array([0.299, 0.587, 0.114])  # keeps red and green marks apart


class Label(Protocol):
    grid: Grid | None  # its own pixels; polygons have none

    def extent(self, grid: Grid) -> Window | None:
        """The part of a grid outside which nothing is known."""

    def lies_off(self, grid: Grid) -> bool:
        """Whether all that it holds is somewhere else, as happens with a wrong CRS."""

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        """`UNCHANGED`, `CHANGED` or `UNKNOWN` for each pixel."""


class PolygonLabel:
    """Everything outside the polygons is unchanged."""

    grid: Grid | None = None

    def __init__(self, path: str) -> None:
        self._in_crs = cache(lambda crs: Polygons(read_polygons(path, crs)))

    def extent(self, grid: Grid) -> Window | None:
        return grid.window

    def extent_of_polygons(self, grid: Grid) -> Window | None:
        bounds = self._in_crs(grid.crs).bounds
        return grid.window_of(bounds) if bounds else None

    def lies_off(self, grid: Grid) -> bool:
        bounds = self._in_crs(grid.crs).bounds
        return bounds is not None and not shapely.box(*bounds).intersects(shapely.box(*grid.bounds))

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        return self._in_crs(grid.crs).covers(grid, window).view(np.uint8)


class RasterLabel:
    def __init__(self, dataset: Any, grid: Grid, coding: Coding) -> None:
        self.grid: Grid | None = grid
        self._dataset, self._grid, self._coding = dataset, grid, coding

    def extent(self, grid: Grid) -> Window | None:
        return grid.window_of(self._grid.bounds, self._grid.crs)

    def lies_off(self, grid: Grid) -> bool:
        return self.extent(grid) is None

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        pixels = read_onto(self._read_own, self._grid, grid, window, nearest=True)
        if pixels is None:
            return np.full((window.height, window.width), UNKNOWN, np.uint8)
        return np.where(pixels[1], pixels[0][0] >= 0.5, np.uint8(UNKNOWN))

    def _read_own(self, window: Window) -> Pixels:
        label = self._coding.decode(*_read_values(self._dataset, window))
        return (label == CHANGED).view(np.uint8)[None], label != UNKNOWN


class _WithinArea:
    def __init__(self, label: Label, area: Label) -> None:
        self.grid, self._label, self._area = label.grid, label, area

    def extent(self, grid: Grid) -> Window | None:
        known, area = self._label.extent(grid), self._area.extent(grid)
        if isinstance(self._area, PolygonLabel):
            area = self._area.extent_of_polygons(grid)
        return known and area and overlap(known, area)

    def lies_off(self, grid: Grid) -> bool:
        return self._label.lies_off(grid)

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        inside = self._area.read(grid, window) == CHANGED
        return np.where(inside, self._label.read(grid, window) if inside.any() else 0, UNKNOWN).astype(
            np.uint8
        )


class Labels:
    """The label files of one data set. They are surveyed together, since they share a coding."""

    def __init__(self, paths: Iterable[str], settings: LabelSettings, feedback: Feedback) -> None:
        self._settings, self._feedback = settings, feedback
        self._polygons, self._coding = cache(PolygonLabel), cache(self._find_coding)
        self._counts = cache(lambda path: None if is_vector(path) else _count_values(path, feedback))
        distinct = list(dict.fromkeys(paths))
        surveyed = map(self._counts, distinct[:: len(distinct) // _SURVEYED + 1])
        self._others = {frozenset(counts) for counts in surveyed if counts and len(counts) <= 4}
        self._explained = {settings.ignore_value}

    def _find_coding(self, path: str) -> Coding | None:
        """None for polygons."""
        counts = self._counts(path)
        if counts is None:
            return None
        coding = coding_of(path, counts, self._settings, self._others)
        for value in set(coding.ignored) & counts.keys() - self._explained:
            self._feedback.note("The label value {value:g} is taken to mean not known.", value=value)
            self._explained.add(value)
        return coding

    @contextmanager
    def open(self, path: str, area: str | None, places: Sequence[Grid], name: str) -> Iterator[Label]:
        """`places` are the grids of the imagery called `name`.

        Unless both are georeferenced, a raster lies on the first of them that has its size.
        """
        with ExitStack() as stack:
            label: Label = self._polygons(path)
            if coding := self._coding(path):
                dataset = stack.enter_context(open_raster(path))
                label = RasterLabel(dataset, _placed(Grid.of(dataset), places, path, name), coding)
            if area:
                areas = Labels([area], LabelSettings(), self._feedback.child())
                own = [label.grid, *places] if label.grid else places
                label = _WithinArea(label, stack.enter_context(areas.open(area, None, own, name)))
            yield label


def places_on(pair: LabelledPair, before: Date, after: Date) -> list[Grid]:
    """The grids on which a pair's label may lie, the likelier first."""
    dates = (before, after) if pair.label_grid == "before" else (after, before)
    return [stored_grid(date) for date in dates]


def stored_grid(date: Date) -> Grid:
    """A date's pixels as an image viewer shows them: its finest file's, unless it is a mosaic."""
    finest = max(date.pieces, key=lambda piece: piece.file.grid.width)
    is_mosaic = sum(bool(piece.bands.keys() & finest.bands.keys()) for piece in date.pieces) > 1
    return date.grid(date.bands) if is_mosaic else finest.file.grid


def strips(window: Window) -> Sequence[Window]:
    return blocks(window, window.width, max(1, _STRIP_PIXELS // window.width))


def _placed(own: Grid, places: Iterable[Grid], path: str, name: str) -> Grid:
    for place in places:
        if own.georeferenced and place.georeferenced:
            return own
        if (place.width, place.height) == (own.width, own.height):
            return place
    raise InputError(
        "{path} ({width} × {height} pixels) cannot be placed on {name}. Georeference both, or give them "
        "the same size.",
        path=path,
        width=own.width,
        height=own.height,
        name=name,
    )


def _count_values(path: str, feedback: Feedback) -> Histogram:
    counts: Histogram = Counter()
    with open_raster(path) as dataset:
        for strip in strips(Grid.of(dataset).window):
            feedback.check_cancelled()
            values, valid = _read_values(dataset, strip)
            found: Iterable[tuple[Any, ...]]
            if values.dtype == np.uint8:
                found = enumerate(np.bincount(values[valid]).tolist())
            else:
                # Rounding bounds the table for a float image that is no label at all.
                kept = (
                    values[valid] if values.dtype.kind in "iu" else np.round(values[valid].astype(float), 2)
                )
                found = zip(*(part.tolist() for part in np.unique(kept, return_counts=True)), strict=True)
            counts.update({value: count for value, count in found if count})
    return counts


def _read_values(dataset: Any, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """One number for each pixel, also from a colour picture, and where the file says that it has one."""
    if dataset.count >= 3:
        colours = dataset.read((1, 2, 3), window=window)
        values = np.einsum("b,brc->rc", _LUMINANCE, colours).round().astype(colours.dtype)
    else:
        values = dataset.read(1, window=window)
        # A picture's palette is in any order, whereas a GIS raster's only styles its values.
        if dataset.colorinterp[0] == ColorInterp.palette and dataset.driver in ("PNG", "BMP", "GIF"):
            palette = np.array(list(dataset.colormap(1).values()))[:, :3]
            if (palette == palette[:, :1]).all():
                values = palette[:, 0].astype(np.uint8)[values]
    valid = dataset.dataset_mask(window=window) > 0
    return values, valid & np.isfinite(values) if values.dtype.kind == "f" else valid
