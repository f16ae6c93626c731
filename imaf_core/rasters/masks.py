"""Clouds and other places to leave out: products' quality bands, and the user's own masks."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from .files import RasterFile
from .grid import Grid, grown, slices
from .resample import read_onto

CLEAR, FILL, CLOUD = 0, 1, 2
_CLOUD_RIM_METRES = 60
Classifier = Callable[[np.ndarray], np.ndarray]


def _scene_classes(codes: np.ndarray) -> np.ndarray:
    """Sentinel-2 L2A: 0 no data, 1 defective, 3 cloud shadow, 8 and 9 cloud, 10 cirrus."""
    return np.where(np.isin(codes, (1, 3, 8, 9, 10)), CLOUD, codes == 0)


def _bits(fill: int, cloud: int) -> Classifier:
    def classify(codes: np.ndarray) -> np.ndarray:
        bits = np.nan_to_num(codes).astype(np.int32)
        return np.where(bits & cloud, CLOUD, bits & fill != 0)

    return classify


QUALITY_BANDS: dict[str, Classifier] = {
    "scl": _scene_classes,
    # Landsat Collection 2: bit 0 fill, 1 dilated cloud, 2 cirrus, 3 cloud, 4 shadow.
    "qa_pixel": _bits(0b1, 0b11110),
    # Landsat Collection 1: bit 0 fill, 3 shadow, 5 cloud.
    "pixel_qa": _bits(0b1, 0b101000),
}
QUALITY_NAME = re.compile(rf"(?i)(?<![a-z0-9])({'|'.join(QUALITY_BANDS)})(?![a-z0-9])")


def quality_classifier(name: str | None) -> Classifier | None:
    """How to read a quality band, if this file name or description is one's."""
    match = QUALITY_NAME.search(name or "")
    return QUALITY_BANDS[match[1].lower()] if match else None


def nonzero_is_masked(codes: np.ndarray) -> np.ndarray:
    return np.where(np.nan_to_num(codes) != 0, CLOUD, CLEAR)


@dataclass(frozen=True)
class RasterMask:
    file: RasterFile
    index: int
    classify: Classifier

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray] | None:
        def read_classes(part: Window) -> tuple[np.ndarray, np.ndarray]:
            classes = self.classify(self.file.read_codes(self.index, part))
            return np.stack([classes == CLOUD, classes == FILL]).view(np.uint8), np.ones(classes.shape, bool)

        return read_onto(read_classes, self.file.grid, grid, window, nearest=True)


def near_cloud(masks: list[RasterMask], grid: Grid, window: Window) -> np.ndarray:
    """Where a product's cloud mask may have missed a cloud's thin edge, or its shadow's."""
    reach = min(round(_CLOUD_RIM_METRES / (grid.pixel_size or 30)), 32)
    wide = grown(window, reach)
    cloud = np.zeros((wide.height, wide.width), np.uint8)
    for mask in masks:
        if mask.classify is not nonzero_is_masked and (pixels := mask.read(grid, wide)) is not None:
            cloud |= (pixels[0][0] >= 0.5) & pixels[1]
    return cv2.dilate(cloud, np.ones((2 * reach + 1,) * 2, np.uint8))[slices(window, wide)] > 0


def masked_by(masks: list[RasterMask], grid: Grid, window: Window) -> np.ndarray:
    """Cloud in any mask, or fill that no other granule's mask makes up for."""
    cloud, fill, seen = np.zeros((3, window.height, window.width), bool)
    for mask in masks:
        if (pixels := mask.read(grid, window)) is not None:
            (is_cloud, is_fill), inside = pixels[0] >= 0.5, pixels[1]
            cloud |= is_cloud & inside
            fill |= is_fill & inside
            seen |= ~is_fill & inside
    masked: np.ndarray = cloud | (fill & ~seen)
    return masked
