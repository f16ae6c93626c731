"""The speed benchmark's pairs: a synthetic town, repeated to any size, with the earlier date out of register.

inputs.py FOLDER KIND SIDE
inputs.py CHECKPOINT NETWORK      an untrained model, as its recipe would normalise
"""

import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from imaf_core.rasters.grid import blocks
from imaf_core.synthetic import town_blocks, town_profile

PERIOD = 2048
SHIFT = (1.4, -0.7)
SENTINEL2 = {
    "B02": 1,
    "B03": 1,
    "B04": 1,
    "B08": 1,
    "B05": 2,
    "B06": 2,
    "B07": 2,
    "B8A": 2,
    "B11": 2,
    "B12": 2,
}
RAW: dict[str, Any] = {"compress": None}
STORAGE: dict[str, dict[str, Any]] = {"raw": RAW, "speckled": RAW, "striped": {"tiled": False}}


def town(speckled: bool) -> list[np.ndarray]:
    dates = np.zeros((2, 3, PERIOD, PERIOD), np.uint8)
    for window, images in town_blocks(PERIOD, PERIOD):
        dates[..., *window.toslices()] = images[:2]
    if speckled:  # one change in every 11 × 11 pixels
        dates[1] = dates[0]
        dates[1, 0, 5:-5:11, 5:-5:11] ^= 0x80
        return list(dates)
    move = np.column_stack([np.eye(2), SHIFT])
    before = [
        cv2.warpAffine(band, move, band.shape, None, cv2.INTER_CUBIC, cv2.BORDER_WRAP) for band in dates[0]
    ]
    return [np.stack(before), dates[1]]


def repeat(
    image: np.ndarray, path: Path, side: int, metres: float, names: Any = None, **storage: Any
) -> None:
    profile = town_profile(side, side) | {
        "dtype": image.dtype,
        "count": len(image),
        "num_threads": "all_cpus",
    }
    profile["transform"] *= Affine.scale(metres / profile["transform"].a)
    with rasterio.open(path, "w", **(profile | storage)) as raster:
        for window in blocks(Window(0, 0, side, side), image.shape[-1]):
            raster.write(image[:, : window.height, : window.width], window=window)
        if names:
            raster.descriptions = names


def reflectances(image: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    mixed = np.einsum("bc,cyx->byx", rng.uniform(1, 9, (len(SENTINEL2), 3)), image)
    return (mixed + rng.integers(1000, 1016, mixed.shape)).astype(np.uint16)


def write_pair(folder: Path, kind: str, side: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for date, image in zip(("before", "after"), town(kind == "speckled"), strict=True):
        path = folder / f"{date}.tif"
        if kind == "stack":
            repeat(reflectances(image), path, side, 10, list(SENTINEL2), **RAW)
        elif kind in ("bands", "jp2"):
            (folder / date).mkdir(exist_ok=True)
            for (code, factor), band in zip(SENTINEL2.items(), reflectances(image), strict=True):
                path = folder / date / f"{code}.tif"
                small = cv2.resize(band, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
                repeat(small[None], path, side // factor, 10 * factor)
                if kind == "jp2":
                    rasterio.shutil.copy(
                        path, path.with_suffix(".jp2"), "JP2OpenJPEG", quality=100, reversible=True
                    )
                    path.unlink()
        elif kind == "reprojected" and date == "before":
            repeat(image, folder / "utm.tif", side, 0.5)
            with rasterio.open(folder / "utm.tif") as utm, WarpedVRT(utm, crs="EPSG:3857") as mercator:
                rasterio.shutil.copy(mercator, path, "GTiff", tiled=True, compress="deflate", zlevel=1)
        else:
            repeat(image, path, side, 0.5, **STORAGE.get(kind, {}))
    (folder / "complete").touch()


def write_model(path: Path, name: str) -> None:
    from imaf_core.cards import ModelCard
    from imaf_core.models.checkpoint import save_checkpoint
    from imaf_core.networks.base import RGB
    from imaf_core.training.recipes import DEFAULT, RECIPES
    from imaf_core.training.starting import new_network

    network = new_network(name, RGB)
    network.shift_logits(-5)  # random weights would otherwise give a speckle of polygons to trace
    scheme = RECIPES.get(name, DEFAULT).normalisation(RGB)
    save_checkpoint(path, network, ModelCard(name, "", RGB, normalisation=scheme))


if __name__ == "__main__":
    target, kind, *side = sys.argv[1:]
    if side:
        write_pair(Path(target), kind, int(side[0]))
    else:
        write_model(Path(target), kind)
