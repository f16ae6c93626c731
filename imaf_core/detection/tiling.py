"""Which window a network must see to answer for a block, as plain arithmetic."""

from __future__ import annotations

from rasterio.windows import Window

from ..cards import Tiling


def context_window(block: Window, tiling: Tiling, anchor: tuple[int, int] = (0, 0)) -> Window:
    """The block grown to the network's lattice, and then by its margin.

    The lattice is counted from `anchor` pixels before the grid, so it lies on the same ground
    whatever the block size, the overlap or the area of interest.
    """
    sides = []
    for start, length, origin in zip(
        (block.col_off, block.row_off), (block.width, block.height), anchor, strict=True
    ):
        first = start - (start + origin) % tiling.step
        sides.append(
            (first - tiling.margin, round_up(start + length - first, tiling.step) + 2 * tiling.margin)
        )
    (column, width), (row, height) = sides
    return Window(column, row, width, height)


def round_up(length: int, step: int) -> int:
    return -(-length // step) * step
