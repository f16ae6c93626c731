"""A pack: aligned, labelled pairs in one file, as JPEG pictures of three bands each.

Training from packs needs neither rasterio nor the data sets, so they can travel to a rented GPU.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from imaf_core.models.engine import Block
from imaf_core.models.normalisation import SCENE, measure, standardise
from imaf_core.networks.base import RGB
from imaf_core.training.scenes import UNKNOWN, Scene

from .spoiling import resized

# In threes of like bands, which compress well together.
SENTINEL2_ALL = (
    *RGB,
    "rededge2",
    "rededge3",
    "nir08",
    "rededge1",
    "swir1",
    "swir2",
    "coastal",
    "watervapour",
    "cirrus",
    "nir",
)
PACK_OF = {"buildings": "levir", "aerial": "sztaki", "satellite-rgb": "oscd-rgb", "sentinel2": "oscd"}
SZTAKI_CROP = (448, 784)  # on which results are customarily taken
_NODATA = 254
_LEVELS_PER_UNIT, _ZERO_LEVEL = 46, 110  # of the inverse hyperbolic sine of a standardised value


@dataclass(frozen=True)
class Labelled:
    name: str
    block: Block  # 8-bit values for RGB, standardised values for other bands
    label: np.ndarray

    def scene(self, normalisation: str = SCENE) -> Scene:
        dates, valid = (self.block.before, self.block.after), self.block.valid
        before, after = (
            standardise(image, valid, own).astype(np.float16)
            for image, own in zip(dates, measure(*dates, valid, normalisation), strict=True)
        )
        return Scene(before, after, np.where(valid, self.label, UNKNOWN).astype(np.uint8), self.name)

    def known_within(self, rows: int, columns: int) -> Labelled:
        label = np.full_like(self.label, UNKNOWN)
        label[:rows, :columns] = self.label[:rows, :columns]
        return Labelled(self.name, self.block, label)

    def resized(self, zoom: float) -> Labelled:
        masks = np.stack([self.label == 1, self.label != UNKNOWN, self.block.valid])
        before, after, (changed, known, valid) = (
            resized(planes.astype(np.float32), zoom)
            for planes in (self.block.before, self.block.after, masks)
        )
        block = Block(before, after, valid > 0.99)
        return Labelled(self.name, block, np.where(known > 0.5, changed > 0.5, UNKNOWN).astype(np.uint8))


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("work", type=Path, help="a folder for the packs and the results")
    parser.add_argument(
        "--levir", type=Path, help="LEVIR-CD, as train, val and test folders of A, B and label"
    )
    parser.add_argument("--oscd", type=Path, help="OSCD, as published")
    parser.add_argument("--sztaki", type=Path, help="SZTAKI AirChange, as published")


def pack_all(arguments: argparse.Namespace) -> None:
    """Writes each pack whose data set is given and that is not there yet."""
    if not (arguments.levir or arguments.oscd or arguments.sztaki):
        return
    from .packing import read_pairs, town

    for name, folder, bands in (
        ("levir", arguments.levir, RGB),
        ("sztaki", arguments.sztaki, RGB),
        ("oscd-rgb", arguments.oscd, RGB),
        ("oscd", arguments.oscd, SENTINEL2_ALL),
    ):
        for split in ("train", "val", "test"):
            path = arguments.work / f"{name}-{split}.npz"
            if folder and not path.exists() and (pairs := list(read_pairs(folder, split, bands))):
                write_pack(path, pairs)
    if not (path := arguments.work / "town-train.npz").exists():
        write_pack(path, [town()])


def write_pack(path: Path, pairs: Sequence[Labelled]) -> None:
    settings = [cv2.IMWRITE_JPEG_QUALITY, 93, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    if not path.name.startswith("levir"):  # whose own files have colour at half size
        settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    arrays = {}
    for pair in pairs:
        arrays[f"{pair.name}|label"] = np.where(pair.block.valid, pair.label, _NODATA).astype(np.uint8)
        for date, image in enumerate((pair.block.before, pair.block.after)):
            levels = image if len(image) == 3 else np.arcsinh(image) * _LEVELS_PER_UNIT + _ZERO_LEVEL
            for start in range(0, len(image), 3):
                picture = levels[start : start + 3][::-1].transpose(1, 2, 0).round().clip(0, 255)
                arrays[f"{pair.name}|{date}|{start}"] = cv2.imencode(
                    ".jpg", picture.astype(np.uint8), settings
                )[1]
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **arrays)  # type: ignore[arg-type]


@cache
def read_pack(path: Path, bands: tuple[str, ...] = RGB) -> list[Labelled]:
    def image(prefix: str) -> np.ndarray:
        pictures = [cv2.imdecode(pack[key], cv2.IMREAD_UNCHANGED) for key in pack if key.startswith(prefix)]
        levels = np.concatenate([np.atleast_3d(picture)[..., ::-1] for picture in pictures], 2).transpose(
            2, 0, 1
        )
        if len(levels) == 3:
            return levels
        chosen = levels[[SENTINEL2_ALL.index(band) for band in bands]]
        return np.sinh((chosen.astype(np.float32) - _ZERO_LEVEL) / _LEVELS_PER_UNIT)

    pairs = []
    with np.load(path) as pack:
        for name in [key.removesuffix("|label") for key in pack if key.endswith("|label")]:
            label = pack[f"{name}|label"]
            block = Block(image(f"{name}|0|"), image(f"{name}|1|"), label != _NODATA)
            pairs.append(Labelled(name, block, np.where(block.valid, label, UNKNOWN).astype(np.uint8)))
    return pairs
