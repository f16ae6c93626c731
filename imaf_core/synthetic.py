"""A synthetic town at two dates, of any size, for the demo, tests and benchmarks.

Each city block is drawn from its own seed, so a scene is made a block at a time and is never whole in memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

from .rasters.grid import blocks

PIXEL_SIZE = 0.5
CELL = 256
_LOT = 56
_ROAD = 16
_ROOFS = ((150, 148, 146), (112, 110, 114), (186, 182, 176), (142, 112, 96), (96, 98, 104), (205, 203, 198))
_GROUNDS = ((104, 112, 78), (128, 120, 92), (92, 106, 72), (138, 128, 104))
_SHADOW = np.array([3, 3])


def write_town(folder: str | Path, width: int, height: int, seed: int = 0) -> tuple[Path, Path, Path]:
    """Writes `before.tif`, `after.tif` and `label.tif` (1 on new buildings), and returns their paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    before, after, label = (Path(folder, f"{name}.tif") for name in ("before", "after", "label"))
    with ExitStack() as stack:
        files = [
            stack.enter_context(rasterio.open(path, "w", count=count, **town_profile(width, height)))
            for path, count in ((before, 3), (after, 3), (label, 1))
        ]
        for file in files:
            file.update_tags(TIFFTAG_IMAGEDESCRIPTION="A synthetic town, drawn by IMAF")
        for window, images in town_blocks(width, height, seed):
            for file, image in zip(files, images, strict=True):
                file.write(image, window=window)
    return before, after, label


def town_profile(width: int, height: int) -> dict[str, Any]:
    return {
        "driver": "GTiff",
        "width": width,
        "height": height,
        "dtype": "uint8",
        "crs": "EPSG:32631",
        "transform": Affine(PIXEL_SIZE, 0, 500_000, 0, -PIXEL_SIZE, 5_000_000),
        "tiled": True,
        "compress": "deflate",
        "zlevel": 1,
        "bigtiff": "if_safer",
    }


def town_blocks(width: int, height: int, seed: int = 0) -> Iterator[tuple[Window, list[np.ndarray]]]:
    """Each window with its before, after and label, as `(bands, rows, columns)`."""
    for window in blocks(Window(0, 0, width, height), CELL):
        images = draw_cell(np.random.default_rng([seed, window.row_off, window.col_off]))
        yield window, [np.moveaxis(image, -1, 0)[:, : window.height, : window.width] for image in images]


def draw_cell(rng: np.random.Generator) -> list[np.ndarray]:
    ground = (
        np.array(_GROUNDS[rng.integers(len(_GROUNDS))], np.float32)
        + _texture(rng, 32, 9)
        + _texture(rng, 6, 6)
    )
    # The later date has another season and other light, which are not change.
    dates = [
        ground + _texture(rng, 2, 4),
        ground * np.array([1.05, 1, 0.93], np.float32) + _texture(rng, 24, 5),
    ]
    label = np.zeros((CELL, CELL, 1), np.uint8)
    for image in dates:
        for street in (image[:_ROAD], image[:, :_ROAD], image[130:142]):
            street[:] = 0.15 * street + (122, 120, 118)
    built, growing = rng.choice([0.15, 0.5, 0.8]), rng.choice([0.0, 0.25, 0.7])
    for row in (_ROAD + 2, _ROAD + 2 + _LOT, 144, 144 + _LOT):
        for column in range(_ROAD + 6, CELL - _LOT + 1, _LOT):
            centre = np.array([column, row]) + _LOT / 2 + rng.uniform(-4, 4, 2)
            if rng.random() < built:
                _draw_house(dates, None, centre, rng)
            elif rng.random() < growing:
                _draw_house(dates[1:], label, centre, rng)
            else:
                _draw_trees(dates, centre, rng)
    noisy = [cv2.GaussianBlur(image, (0, 0), 0.6) + _texture(rng, 1, 2.5) for image in dates]
    return [*(np.clip(image, 1, 254).astype(np.uint8) for image in (noisy[0], noisy[1] * 1.06 + 4)), label]


def _texture(rng: np.random.Generator, grain: int, strength: float) -> np.ndarray:
    noise = rng.standard_normal((CELL // grain, CELL // grain), np.float32) * strength
    return cv2.resize(noise, (CELL, CELL), interpolation=cv2.INTER_CUBIC)[..., None]


def _draw_house(
    images: list[np.ndarray], label: np.ndarray | None, centre: np.ndarray, rng: np.random.Generator
) -> None:
    half_length, half_width = rng.uniform(13, 19), rng.uniform(9, 13)
    angle = rng.normal(0, 0.06) + rng.integers(2) * np.pi / 2
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (half_length, half_width) @ turn + centre
    ridge = np.array([(-1, 0), (1, 0)]) * (half_length - 0.8 * half_width) @ turn + centre
    slopes = (
        [corners[0], corners[1], ridge[1], ridge[0]],
        [corners[1], corners[2], ridge[1]],
        [corners[2], corners[3], ridge[0], ridge[1]],
        [corners[3], corners[0], ridge[0]],
    )
    roof = np.array(_ROOFS[rng.integers(len(_ROOFS))]) + rng.normal(0, 4)
    drive = centre + np.array([(-3, 0), (4, 0), (4, 27), (-3, 27)]) * (1, rng.choice([-1, 1]))
    for image in images:
        _fill(image, drive, (184, 180, 170))
        _fill(image, corners + _SHADOW, (38, 42, 46))
        for slope, light in zip(slopes, (1.14, 0.92, 0.8, 1.04), strict=True):
            _fill(image, np.array(slope), roof * light)
    if label is not None:
        _fill(label, corners, (1,))


def _draw_trees(images: list[np.ndarray], centre: np.ndarray, rng: np.random.Generator) -> None:
    for _ in range(rng.integers(5)):
        place, radius = (centre + rng.uniform(-17, 17, 2)).astype(int), int(rng.integers(4, 8))
        for image, leaves in zip(images, ((54, 78, 48), (70, 82, 48)), strict=True):
            cv2.circle(image, (place + _SHADOW).tolist(), radius, (40, 48, 42), -1)
            cv2.circle(image, place.tolist(), radius, leaves, -1)


def _fill(image: np.ndarray, corners: np.ndarray, colour: Any) -> None:
    cv2.fillConvexPoly(image, corners.round().astype(np.int32), [float(channel) for channel in colour])
