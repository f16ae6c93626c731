"""The result's rasters and GeoPackage as files."""

from __future__ import annotations

import errno
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import RasterioError

from ..jobs.detection import NODATA, POLYGON_LAYER
from ..parallel import usable_cores
from ..rasters.grid import Grid

TILE = 256
_POLYGONS_PER_WRITE = 50_000


@contextmanager
def byte_raster(path: Path, grid: Grid, description: str) -> Iterator[Any]:
    """A tiled, compressed GeoTIFF to write. Closing adds overviews, and raises `OSError` unless whole."""
    profile = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "deflate", "zlevel": 1}
    profile |= {"bigtiff": "if_safer", "num_threads": usable_cores(), "nodata": NODATA, "dtype": "uint8"}
    levels = max(1, (max(grid.width, grid.height) // (2 * TILE)).bit_length())
    try:
        with rasterio.Env(GDAL_TIFF_OVR_BLOCKSIZE=TILE, ZLEVEL_OVERVIEW=1, CHECK_DISK_FREE_SPACE=False):
            with rasterio.open(
                path, "w", "GTiff", grid.width, grid.height, 1, grid.crs, grid.transform, **profile
            ) as dataset:
                dataset.set_band_description(1, description)
                yield dataset
                dataset.build_overviews([2**level for level in range(1, levels + 1)], Resampling.nearest)
            _check_whole(path, levels)
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(errno.EIO, str(error.__cause__ or error)) from None


def _check_whole(path: Path, levels: int) -> None:
    """GDAL only logs a write that fails as a file closes, and a missing tile would read as nodata."""
    size = path.stat().st_size
    for level in ({}, *({"overview_level": level} for level in range(levels))):
        with rasterio.open(path, **level) as dataset:
            for (row, column), _ in dataset.block_windows(1):
                offset, length = (
                    int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", 1) or 0)
                    for item in ("OFFSET", "SIZE")
                )
                if not length or offset + length > size:
                    raise OSError(errno.ENOSPC, f"{path.name} is incomplete")


class PolygonWriter:
    """Collects polygons, and appends them to the GeoPackage in batches."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self.count = 0
        self._path, self._grid = path, grid
        self._written = 0
        self._pending = [(np.empty(0, object), np.empty(0), np.empty(0))]

    def add(self, wkb: np.ndarray, areas: np.ndarray, scores: np.ndarray) -> None:
        self._pending.append(
            (wkb, areas if self._grid.has_ground_units else np.full(len(wkb), np.nan), scores)
        )
        self.count += len(wkb)
        if self.count - self._written >= _POLYGONS_PER_WRITE:
            self.flush()

    def flush(self) -> None:
        from ..rasters.ogr import pyogrio

        wkb, areas, scores = map(np.concatenate, zip(*self._pending, strict=True))
        del self._pending[1:]
        self._written = self.count
        creating = {"layer_options": {"FID": "id"}, "dataset_options": {"VERSION": "1.3"}}
        try:
            with warnings.catch_warnings(action="ignore"):  # that there is no CRS
                pyogrio.raw.write(
                    str(self._path),
                    wkb,
                    [areas, scores],
                    ["area_m2", "score"],
                    layer=POLYGON_LAYER,
                    driver="GPKG",
                    geometry_type="Polygon",
                    crs=self._grid.crs and self._grid.crs.to_wkt(),
                    **({"append": True} if self._path.exists() else creating),
                )
            # The last commit and the spatial index can fail without a word.
            info = pyogrio.read_info(str(self._path))
        except (pyogrio.errors.DataLayerError, pyogrio.errors.DataSourceError) as error:
            raise OSError(errno.EIO, str(error)) from None
        if info["features"] != self.count or not info["capabilities"]["fast_spatial_filter"]:
            raise OSError(errno.ENOSPC, f"{self._path.name} is incomplete")
