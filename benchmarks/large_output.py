"""Writes a result raster past 4 GB with the product's writer, and reads its far corner back.

python benchmarks/large_output.py DIR      needs 7 GB of disk
"""

import sys
from pathlib import Path

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.env import set_gdal_config

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from imaf_core.detection.writers import byte_raster
from imaf_core.rasters.grid import Grid, blocks

BLOCK, SIDE = 1024, 65536

if __name__ == "__main__":
    path = Path(sys.argv[1], "large.tif")
    set_gdal_config("GDAL_CACHEMAX", 128 * 2**20)
    grid = Grid(CRS.from_epsg(32631), rasterio.Affine(1, 0, 500_000, 0, -1, 5_000_000), SIDE, SIDE)
    noise = np.random.default_rng(0).integers(0, 101, (1, BLOCK, BLOCK), np.uint8)
    with byte_raster(path, grid, "noise") as raster:
        for window in blocks(grid.window, BLOCK):
            raster.write(noise, window=window)
    with rasterio.open(path) as raster:
        intact = np.array_equal(raster.read(window=window), noise)
    print(f"{path.stat().st_size / 1e9:.1f} GB; the last block reads back {'whole' if intact else 'WRONG'}")
    path.unlink()
