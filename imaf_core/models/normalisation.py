"""Per-band statistics that put any sensor's values on the scale that the networks expect.

A card names one of two schemes. `scene` standardises each band over its own scene. `clahe`, the IMAF paper's
scheme for RGB, scales to 0–1 and then equalises each tile and applies ImageNet's mean and deviation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

SCENE, CLAHE = "scene", "clahe"
_CELL = 8
_MOST_CELLS = 3000
_ROUNDS = 3  # of finding the unchanged cells
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


@dataclass(frozen=True)
class Statistics:
    """A band is standardised as `(value - centre) / spread`. Both are float32, one number a band."""

    centre: np.ndarray
    spread: np.ndarray


def measure(
    before: np.ndarray, after: np.ndarray, valid: np.ndarray, normalisation: str = SCENE
) -> tuple[Statistics, Statistics]:
    """Each date's statistics, from `(bands, rows, columns)`: their whole scene, or patches all over it.

    They give the ordinary, textured ground a mean near 0 and a deviation near 1, and make the dates agree
    where nothing has changed. A band's gain and offset carry through to them.
    """
    if not valid.any():
        neutral = Statistics(np.zeros(len(before), np.float32), np.ones(len(before), np.float32))
        return neutral, neutral
    dates = _Cells(before, valid), _Cells(after, valid)
    ordinary = dates[0].counts * np.minimum(*(date.ordinariness() for date in dates))
    means, deviations = _moments(dates, ordinary)
    # A burn or a flood shifts one date's moments, which would make all the other ground look changed.
    steady_means, steady_deviations = _moments(dates, _unchanged(dates, ordinary))
    matched_means = steady_means + steady_deviations * ((means - steady_means) / steady_deviations).mean(0)
    matched_deviations = steady_deviations * np.sqrt((deviations / steady_deviations).prod(0))
    earlier, later = (
        date.statistics(mean, deviation, normalisation)
        for date, mean, deviation in zip(dates, matched_means, matched_deviations, strict=True)
    )
    return earlier, later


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


class _Cells:
    """The means and variances of one date's cells, with each band's 2nd to 98th percentile scaled to 0–1."""

    def __init__(self, image: np.ndarray, valid: np.ndarray) -> None:
        cells, inside = _sample_cells(image, valid)
        self.values, self.counts = cells[:, inside], inside.sum((1, 2))
        some = self.values[:, :: self.values.shape[1] // 20_000 | 1]
        self.low, high = np.quantile(some, (0.02, 0.98), axis=1).astype(np.float32)
        self.span = high - self.low
        self.varied = self.span > 0
        divisor = np.where(self.varied, self.span, np.inf)
        scaled = ((cells - self.low[:, None, None, None]) / divisor[:, None, None, None]).clip(0, 1) * inside
        self.means = scaled.sum((2, 3), dtype=np.float64) / self.counts
        self.variances = (np.square(scaled).sum((2, 3), dtype=np.float64) / self.counts - self.means**2).clip(
            0
        )

    def ordinariness(self) -> np.ndarray:
        """Near 0 for flat cells (water, haze) and those far from the rest (cloud, glints), and else 1."""
        if not self.varied.any():
            return np.ones(len(self.counts))
        means, variances = self.means[self.varied], self.variances[self.varied]
        texture = np.sqrt(variances)
        busyness = (texture / (np.quantile(texture, 0.85, axis=1, keepdims=True) + 1e-3)).mean(0)
        # Only busy cells say what is usual. Rippled water would outvote the land, and make it the stranger.
        weights = self.counts * np.interp(busyness, (0.2, 0.6), (0.002, 1))
        distances = np.sqrt((means - _weighted_median(means, weights)) ** 2 + variances)
        strangeness = (distances / (_weighted_median(distances, weights) + 0.01)).mean(0)
        strangeness *= np.interp(busyness, (0.25, 0.45), (3, 1))  # calm and far from the rest: water again
        return np.interp(busyness, (0.08, 0.22), (0.002, 1)) * np.interp(strangeness, (3.5, 6), (1, 1e-5))

    def statistics(self, mean: np.ndarray, deviation: np.ndarray, normalisation: str) -> Statistics:
        """In the file's own units."""
        if normalisation == CLAHE and self.values.min() >= 0 and 16 < self.values.max() <= 255:
            # Half a level off, so that black is not taken for nodata.
            return Statistics(np.full_like(self.low, -0.5), np.full_like(self.low, 256))
        centre, spread = self.low + self.span * mean, self.span * deviation
        for band in np.flatnonzero(~self.varied):  # nearly constant
            spread[band] = self.values[band].std(dtype=np.float64) or 1.0
        if normalisation == CLAHE:
            centre, spread = centre - 2.5 * spread, 5 * spread
        return Statistics(centre.astype(np.float32), spread.astype(np.float32))


def _moments(dates: Sequence[_Cells], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted means and deviations, each as `(dates, bands)`."""
    cells, within = np.stack([date.means for date in dates]), np.stack([date.variances for date in dates])
    means = np.average(cells, axis=2, weights=weights)
    variances = np.average((cells - means[..., None]) ** 2 + within, axis=2, weights=weights)
    return means, np.sqrt(variances).clip(0.02)


def _unchanged(dates: Sequence[_Cells], ordinary: np.ndarray) -> np.ndarray:
    """The weights `ordinary`, cut where the dates differ in some band far more than is usual."""
    cells, weights = np.stack([date.means for date in dates]), ordinary
    for _ in range(_ROUNDS):
        earlier, later = cells / _moments(dates, weights)[1][..., None]
        distances = np.abs(earlier - later - _weighted_median(earlier - later, weights))
        unusualness = (distances / (_weighted_median(distances, weights) + 0.03)).max(0)
        weights = ordinary * np.interp(unusualness, (3, 6), (1, 1e-3))
    return weights


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.quantile(values, 0.5, axis=1, weights=weights, method="inverted_cdf", keepdims=True)
