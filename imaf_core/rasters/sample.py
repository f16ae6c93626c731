"""Patches from all over a scene, which stand for it in statistics and alignment."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np
from rasterio.windows import Window

from ..models.engine import Block
from ..parallel import threaded_map
from .alignment import PATCH
from .grid import Grid

PATCHES = 64


def sample_scene(grid: Grid, read: Callable[[Window], Block]) -> dict[Window, Block]:
    """A small scene whole; else an even lattice of patches, made denser while too few of them hold data.

    It is empty only if no pixel of the scene is valid.
    """
    found: dict[Window, Block] = {}
    for density, windows in enumerate(_ever_denser(grid)):
        for window, block in zip(windows, threaded_map(read, windows), strict=True):
            if block.valid.any():
                found[window] = block
        pixels = sum(np.count_nonzero(block.valid) for block in found.values())
        if pixels >= PATCHES * PATCH**2 / 4 or (found and density >= 3):
            break
    return found


def as_image(blocks: list[Block]) -> Block:
    """Patches one above the other."""
    return Block(
        np.concatenate([block.before for block in blocks], axis=1),
        np.concatenate([block.after for block in blocks], axis=1),
        np.concatenate([block.valid for block in blocks]),
    )


def _ever_denser(grid: Grid) -> Iterator[list[Window]]:
    columns, rows = math.ceil(grid.width / PATCH), math.ceil(grid.height / PATCH)
    seen: set[tuple[int, int]] = set()
    wanted = PATCHES
    while len(seen) < columns * rows:
        down = min(rows, wanted, max(1, round(math.sqrt(wanted * rows / columns))))
        across = min(columns, math.ceil(wanted / down))
        cells = {
            (int((row + 0.5) * rows / down), int((column + 0.5) * columns / across))
            for row in range(down)
            for column in range(across)
        }
        yield [Window(column * PATCH, row * PATCH, PATCH, PATCH) for row, column in sorted(cells - seen)]
        seen |= cells
        wanted *= 3
