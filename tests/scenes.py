"""Real pairs as arrays, and ways to save them as people do. Needs the runtime's Python."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio import warp
from rasterio.enums import ColorInterp, Resampling

from imaf_core.cli import main
from imaf_core.rasters.files import open_raster

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
UTM = "EPSG:32614"
SENTINEL2_CODES = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")


def real_data(relative):
    if not (DATA / relative).exists():
        pytest.skip("the public imagery in ../shared/data is absent")
    return DATA / relative


def north_up(pixel_size, left=600_000, top=3_350_000):
    return Affine(pixel_size, 0, left, 0, -pixel_size, top)


@dataclass(frozen=True)
class Image:
    values: np.ndarray
    transform: Affine | None = None
    crs: str | None = None

    @classmethod
    def read(cls, path):
        with open_raster(path) as dataset:
            return cls(dataset.read(), dataset.transform, dataset.crs)

    def replace(self, values=None, **changes):
        return dataclasses.replace(self, values=self.values if values is None else values, **changes)

    def cut(self, column, row, width, height):
        values = self.values[:, row : row + height, column : column + width]
        return self.replace(values, transform=self.transform * Affine.translation(column, row))

    def painted(self, where, value):
        values = self.values.copy()
        values[:, where] = value
        return self.replace(values)

    def warped(self, crs=None, transform=None, shape=None, resampling=Resampling.cubic, fill=0):
        crs = crs or self.crs
        if transform is None:
            rows, columns = self.values.shape[1:]
            bounds = rasterio.transform.array_bounds(rows, columns, self.transform)
            transform, width, height = warp.calculate_default_transform(self.crs, crs, columns, rows, *bounds)
            shape = (height, width)
        values = np.full((len(self.values), *shape), fill, self.values.dtype)
        places = {
            "src_transform": self.transform,
            "src_crs": self.crs,
            "dst_transform": transform,
            "dst_crs": crs,
        }
        warp.reproject(self.values, values, resampling=resampling, init_dest_nodata=False, **places)
        return Image(values, transform, crs)

    def save(
        self, path, driver="GTiff", names=None, colours=None, mask=None, scale=None, nodata=None, **options
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        count, height, width = self.values.shape
        profile = ("GTiff", width, height, count, self.crs, self.transform, self.values.dtype, nodata)
        staged = path if driver == "GTiff" else path.with_name("staged.tif")
        with rasterio.open(staged, "w", *profile, **(options if staged == path else {})) as dataset:
            if colours:
                dataset.colorinterp = [ColorInterp[colour] for colour in colours]
            dataset.write(self.values)
            if names:
                dataset.descriptions = names
            if scale:
                dataset.scales, dataset.offsets = [scale[0]] * count, [scale[1]] * count
            if mask is not None:
                dataset.write_mask(mask)
        if staged != path:
            rasterio.shutil.copy(staged, path, driver=driver, **options)
            staged.unlink()
        return path


def levir_pair(name="test_12", split="val", side=512):
    """A LEVIR pair's top-left corner, placed in UTM at its true 0.5 m."""
    return [
        Image(
            Image.read(real_data(f"levir/{split}/{date}/{name}.jpg")).values[:, :side, :side],
            north_up(0.5),
            UTM,
        )
        for date in "AB"
    ]


def sentinel2_bands(date):
    """Montpellier's thirteen bands by code, each at its own resolution."""
    return {
        path.stem[-3:]: Image.read(path) for path in sorted(real_data(f"geo/montpellier/{date}").iterdir())
    }


@dataclass(frozen=True)
class Result:
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text(encoding="utf-8"))

    @property
    def change(self):
        return Image.read(self.folder / "change.tif")

    @property
    def mask(self):
        return self.change.values[0]

    @property
    def percent(self):
        return Image.read(self.folder / "probability.tif").values[0]

    def contents(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}


def imaf(*arguments):
    """Runs the command line in this process, and returns its exit status."""
    return main([str(argument) for argument in arguments])


def detect(before, after, out, *options):
    assert imaf("detect", before, after, "--out", out, "--device", "cpu", *options) == 0
    return Result(out)


def f1(found, expected):
    return 200 * (found & expected).sum() / (found.sum() + expected.sum())


def agreement(result, clean):
    """F1 between two results, compared by place on the clean one's grid, where both have data."""
    own, reference = result.change, clean.change
    if (own.transform, own.values.shape) != (reference.transform, reference.values.shape):
        own = own.warped(
            reference.crs, reference.transform, reference.values.shape[1:], Resampling.nearest, 255
        )
    both = (own.values != 255) & (reference.values != 255)
    assert (reference.values[both] == 1).sum() > 200, "too little change to compare"
    return f1(own.values[both] == 1, reference.values[both] == 1)
