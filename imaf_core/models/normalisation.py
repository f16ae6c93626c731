"""Per-band statistics that put any sensor's values on the scale that the networks expect.

A card names one of two schemes. `scene` standardises each band over its own scene. `clahe`, the IMAF paper's
scheme for RGB, scales to 0–1 and then equalises each tile and applies ImageNet's mean and deviation.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

SCENE, CLAHE = "scene", "clahe"
_CELL = 8
_MOST_CELLS = 3000
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


@dataclass(frozen=True)
class Statistics:
    """A band is standardised as `(value - centre) / spread`. Both are float32, one number a band."""

    centre: np.ndarray
    spread: np.ndarray


def measure(image: np.ndarray, valid: np.ndarray, normalisation: str = SCENE) -> Statistics:
    """The statistics of one date, from `(bands, rows, columns)`: its whole scene, or patches all over it.

    They are the mean and deviation of the ordinary, textured ground: flat areas (water, haze) and areas far
    from the rest (cloud, glints) count for little. A band's gain and offset carry through to them.
    """
    if not valid.any():
        return Statistics(np.zeros(len(image), np.float32), np.ones(len(image), np.float32))
    cells, inside = _sample_cells(image, valid)
    values = cells[:, inside]
    low, high = np.quantile(values[:, :: values.shape[1] // 20_000 | 1], (0.02, 0.98), axis=1)
    if normalisation == CLAHE and values.min() >= 0 and 16 < values.max() <= 255:
        # Half a level off, so that black is not taken for nodata.
        return Statistics(np.full(len(image), -0.5, np.float32), np.full(len(image), 256, np.float32))

    varied = high > low
    centre, spread = low.astype(np.float64), np.ones(len(image))
    if varied.any():
        floor, span = (bound[varied].astype(np.float32) for bound in (low, high - low))
        scaled = ((cells[varied] - floor[:, None, None, None]) / span[:, None, None, None]).clip(0, 1)
        mean, deviation = _ground_moments(scaled * inside, inside)
        centre[varied], spread[varied] = floor + span * mean, span * deviation
    for band in np.flatnonzero(~varied):  # nearly constant
        spread[band] = values[band].std(dtype=np.float64) or 1.0
    if normalisation == CLAHE:
        centre, spread = centre - 2.5 * spread, 5 * spread
    return Statistics(centre.astype(np.float32), spread.astype(np.float32))


def standardise(image: np.ndarray, valid: np.ndarray, statistics: Statistics) -> np.ndarray:
    """Float32 bands, with 0 wherever there is no data."""
    scaled: np.ndarray = np.subtract(image, statistics.centre[:, None, None], dtype=np.float32)
    if not valid.all():
        np.copyto(scaled, 0, where=~valid)
    scaled *= 1 / statistics.spread[:, None, None]
    return scaled


def prepare_tile(tile: np.ndarray, normalisation: str) -> np.ndarray:
    """What the network is shown for one standardised `(bands, rows, columns)` tile. Nodata stays 0."""
    if normalisation != CLAHE:
        return tile
    import cv2

    rgb = np.ascontiguousarray((tile.transpose(1, 2, 0) * 256).clip(0, 255), np.uint8)
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(8, 8)).apply(lab[..., 0])
    equalised = cv2.cvtColor(lab, cv2.COLOR_LAB2RGB).astype(np.float32) / 255
    return ((equalised - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).transpose(2, 0, 1) * tile.any(0)


def _sample_cells(image: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Small squares from all over the valid area, as `(bands, cells, 8, 8)`, and their valid pixels."""
    padding = [(0, -size % _CELL) for size in valid.shape]
    if np.any(padding):
        image, valid = np.pad(image, [(0, 0), *padding]), np.pad(valid, padding)
    shape = (valid.shape[0] // _CELL, _CELL, valid.shape[1] // _CELL, _CELL)
    rows, columns = np.nonzero(valid.reshape(shape).any((1, 3)))
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_CELLS)).astype(int)
    rows, columns = rows[chosen], columns[chosen]
    inside = valid.reshape(shape).swapaxes(1, 2)[rows, columns]
    cells = image.reshape(-1, *shape).swapaxes(2, 3)[:, rows, columns]
    return np.ascontiguousarray(np.where(inside, cells, 0), np.float32), inside


def _ground_moments(cells: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each band's weighted mean and deviation, from cells that lie in 0–1 and are 0 outside `inside`."""
    counts = inside.sum((1, 2))
    means = cells.sum((2, 3), dtype=np.float64) / counts
    variances = (np.square(cells).sum((2, 3), dtype=np.float64) / counts - means**2).clip(0)

    texture = np.sqrt(variances)
    busyness = (texture / (np.quantile(texture, 0.85, axis=1, keepdims=True) + 1e-3)).mean(0)
    weights = counts * np.interp(busyness, (0.08, 0.22), (0.002, 1))

    distances = np.sqrt((means - _weighted_median(means, weights)) ** 2 + variances)
    strangeness = (distances / (_weighted_median(distances, weights) + 0.01)).mean(0)
    weights = weights * np.interp(strangeness, (3.5, 6), (1, 1e-5))

    mean = np.average(means, axis=1, weights=weights)
    variance = np.average((means - mean[:, None]) ** 2 + variances, axis=1, weights=weights)
    return mean, np.sqrt(variance).clip(0.02)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.quantile(values, 0.5, axis=1, weights=weights, method="inverted_cdf", keepdims=True)
