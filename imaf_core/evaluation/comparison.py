"""Compares a prediction with a reference strip by strip, and draws where they differ."""

from __future__ import annotations

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ..detection.writers import byte_raster
from ..errors import InputError
from ..events import Feedback
from ..metrics import Confusion
from ..rasters.grid import Grid, moved, overlap
from ..training.label_values import CHANGED, UNKNOWN
from ..training.labels import Label, strips
from .score import ObjectCounter, Score

_ERROR_CODES = "0 correct no change, 1 miss, 2 false alarm, 3 hit"  # 2 × predicted + actual
_ERROR_COLOURS = {0: (0, 0, 0), 1: (0, 255, 0), 2: (255, 0, 0), 3: (255, 255, 255)}


def parse_crop(crop: str | None) -> Window | None:
    if crop is None:
        return None
    size = re.fullmatch(r"\s*([1-9]\d*)\s*[xX×]\s*([1-9]\d*)\s*", crop)
    if not size:
        raise InputError("The crop must be a width and a height such as 784x448, not {crop}.", crop=crop)
    return Window(0, 0, int(size[1]), int(size[2]))


def score_map(
    prediction: Label,
    reference: Label,
    grid: Grid,
    feedback: Feedback,
    crop: Window | None = None,
    error_map: Path | None = None,
) -> Score:
    window = reference.extent(grid)
    window = window and overlap(window, crop or window)
    if window is None:
        return Score()
    pixels = unobserved = Confusion()
    real, predicted = ObjectCounter(), ObjectCounter()
    with ExitStack() as stack:
        errors = error_map and stack.enter_context(byte_raster(error_map, grid.cut(window), _ERROR_CODES))
        if errors:
            errors.write_colormap(1, _ERROR_COLOURS)
        for strip in strips(window):
            feedback.advance((strip.row_off - window.row_off) / window.height)
            truth, said = reference.read(grid, strip), prediction.read(grid, strip)
            scored = (truth != UNKNOWN) & (said != UNKNOWN)
            missed = truth[(truth != UNKNOWN) & ~scored] == CHANGED
            is_change, said_change = (truth == CHANGED) & scored, (said == CHANGED) & scored
            pixels += Confusion.of(said_change[scored], is_change[scored])
            unobserved += Confusion.of(np.zeros_like(missed), missed)
            real.add(is_change, said_change)
            predicted.add(said_change, is_change)
            if errors:
                codes = np.where(scored, 2 * said + truth, np.uint8(UNKNOWN))
                errors.write(codes, 1, window=moved(strip, -window.col_off, -window.row_off))
    return Score(pixels, unobserved, real.finish(), predicted.finish())
