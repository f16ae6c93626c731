"""One date's imagery, whatever files it is in, read onto any grid."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rasterio.windows import Window

from ..errors import InputError
from ..events import Feedback
from ..jobs import Source
from ..messages import redact
from .bands import apply_mapping, position_of
from .files import RasterFile
from .folders import Piece, find_pieces
from .grid import Grid
from .masks import RasterMask, masked_by, nonzero_is_masked, quality_classifier
from .resample import Pixels, read_onto

if TYPE_CHECKING:
    from .vectors import Polygons


class Date:
    def __init__(self, source: Source, feedback: Feedback) -> None:
        self.source = source
        self.name = redact(source.name or source.path)
        self.files: dict[str, RasterFile] = {}
        self._feedback = feedback
        self._lock = threading.Lock()
        self._placed: dict[Grid, tuple[np.ndarray, Polygons | None]] = {}
        self._polygon_mask: str | None = None
        try:
            self.pieces, self.masks = find_pieces(source.path, self._open)
            if source.bands:
                self._rename(source.bands)
            if source.mask:
                self._add_mask(source.mask)
        except BaseException:
            self.close()
            raise
        self.bands = _band_names(self.pieces)

    def _open(self, path: str) -> RasterFile:
        self._feedback.check_cancelled()
        if path not in self.files:
            self.files[path] = RasterFile(path, self.source, self._feedback.check_cancelled)
        return self.files[path]

    def _rename(self, mapping: str) -> None:
        names = _band_names(self.pieces)
        renamed = dict(zip(names, apply_mapping(mapping, names, self.name), strict=True))
        self.pieces = [
            Piece(p.file, {renamed[name]: index for name, index in p.bands.items()}) for p in self.pieces
        ]

    def _add_mask(self, path: str) -> None:
        from .vectors import is_vector

        if is_vector(path):
            self._polygon_mask = path
            return
        file = self.files[path] = RasterFile(path, Source(path), self._feedback.check_cancelled)
        own = self.pieces[0].file.grid
        if not (file.grid.georeferenced and own.georeferenced):
            if (file.grid.width, file.grid.height) != (own.width, own.height):
                raise InputError(
                    "The mask {path} cannot be placed on {date}. Georeference both, or give them the same "
                    "size.",
                    path=path,
                    date=self.name,
                )
            file.grid = own
        self.masks.append(RasterMask(file, 1, quality_classifier(Path(path).stem) or nonzero_is_masked))

    def own_name(self, band: str) -> str | None:
        """This date's name for a band that is asked for by name or by position."""
        if band in self.bands:
            return band
        position = position_of(band)
        return self.bands[position - 1] if position and position <= len(self.bands) else None

    def missing(self, bands: Sequence[str]) -> list[str]:
        return [band for band in bands if self.own_name(band) is None]

    def pieces_with(self, band: str) -> list[Piece]:
        name = self.own_name(band)
        return [piece for piece in self.pieces if name in piece.bands]

    def band_numbers(self, bands: Sequence[str]) -> dict[str, int]:
        """Each band's number in its file."""
        return {band: self.pieces_with(band)[0].bands[self.own_name(band) or band] for band in bands}

    def grid(self, bands: Sequence[str]) -> Grid:
        """A north-up grid over all the files that hold these bands, as fine as the finest."""
        grids = list(dict.fromkeys(piece.file.grid for band in bands for piece in self.pieces_with(band)))
        if not grids[0].georeferenced:
            return max(grids, key=lambda grid: grid.width)
        # Sheets of one series differ a little in ground size; only a real difference picks another lattice.
        finest = min(grid.pixel_size or 1 for grid in grids)
        return next(grid for grid in grids if (grid.pixel_size or 1) < 1.2 * finest).covering(grids)

    def check_sheets_have(self, bands: Sequence[str]) -> None:
        names = {self.own_name(band) for band in bands}
        if all(len(piece.bands) == 1 for piece in self.pieces):
            return
        for piece in self.pieces:
            if not names <= piece.bands.keys():
                raise InputError(
                    "{path} has other bands ({bands}) than the sheets beside it. Move it out of the folder.",
                    path=piece.file.path,
                    bands=", ".join(piece.bands),
                )

    def stretch_unplaced_files(self, grid: Grid) -> None:
        """Band files without georeferencing show the same ground, at whatever resolution."""
        for file in self.files.values():
            if not file.grid.georeferenced and file.grid != grid:
                scale = grid.transform.scale(grid.width / file.grid.width, grid.height / file.grid.height)
                file.grid = dataclasses.replace(file.grid, transform=grid.transform * scale)

    def read(self, grid: Grid, window: Window, bands: Sequence[str]) -> Pixels:
        """Where files overlap, the first by name that has data counts."""
        bounds, polygons = self._place_on(grid)
        near = (bounds[:, 0] < window.col_off + window.width) & (bounds[:, 2] > window.col_off)
        near &= (bounds[:, 1] < window.row_off + window.height) & (bounds[:, 3] > window.row_off)
        names = [self.own_name(band) for band in bands]
        found: dict[str | None, Pixels] = {}
        for piece in (self.pieces[place] for place in np.flatnonzero(near)):
            wanted = [name for name in names if name in piece.bands]
            read = partial(piece.file.read, [piece.bands[name] for name in wanted])
            if not wanted or (pixels := read_onto(read, piece.file.grid, grid, window)) is None:
                continue
            if len(self.pieces) == 1:
                values, valid = pixels
                break
            for name, plane in zip(wanted, pixels[0], strict=True):
                first = found.get(name)
                found[name] = (
                    (np.where(first[1], first[0], plane), first[1] | pixels[1])
                    if first
                    else (plane, pixels[1])
                )
        else:
            if len(found) < len(names):
                shape = (window.height, window.width)
                return np.zeros((len(names), *shape), np.uint8), np.zeros(shape, bool)
            values = np.stack([found[name][0] for name in names])
            valid = np.logical_and.reduce([found[name][1] for name in names])
        if self.masks:
            valid &= ~masked_by(self.masks, grid, window)
        if polygons is not None:
            valid &= ~polygons.covers(grid, window)
        return values, valid

    def _place_on(self, grid: Grid) -> tuple[np.ndarray, Polygons | None]:
        with self._lock:
            if grid not in self._placed:
                polygons = None
                if self._polygon_mask:
                    from .vectors import Polygons, read_polygons

                    polygons = Polygons(read_polygons(self._polygon_mask, grid.crs))
                bounds = [
                    grid.pixel_bounds(piece.file.grid.bounds, piece.file.grid.crs) for piece in self.pieces
                ]
                self._placed[grid] = np.array(bounds), polygons
            return self._placed[grid]

    def close(self) -> None:
        for file in self.files.values():
            file.close()


def _band_names(pieces: list[Piece]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for piece in pieces for name in piece.bands))
