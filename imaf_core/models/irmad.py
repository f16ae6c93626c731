"""Iteratively reweighted multivariate alteration detection (Nielsen, 2007), which needs no training.

It finds the band combinations that agree best between the dates where nothing changed. What is left of
their differences, in units of its own noise, is a pixel's distance from "no change".
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .engine import Block
from .normalisation import Statistics

_MOST_PIXELS = 60_000
_MOST_ROUNDS = 30
# Noise that any image is taken to have, as a share of a band's deviation. Without it, two copies of one
# image would leave only rounding errors, and the largest of those would look like change.
_NOISE_FLOOR = 0.02
_FALSE_ALARM_RATE = 1e-6  # of Gaussian noise; real noise has longer tails


@dataclass(frozen=True)
class Irmad:
    """An engine fitted to one pair. Its probability is 0.5 at the automatic threshold."""

    before_weights: np.ndarray
    after_weights: np.ndarray
    offset: np.ndarray
    description: str = "CPU (numpy)"

    def predict(self, block: Block, statistics: tuple[Statistics, Statistics] | None = None) -> np.ndarray:
        alteration = (
            np.einsum("vb,brc->vrc", self.before_weights, block.before.astype(np.float32, copy=False))
            - np.einsum("vb,brc->vrc", self.after_weights, block.after.astype(np.float32, copy=False))
            - self.offset[:, None, None]
        )
        odds = np.minimum(np.einsum("vrc,vrc->rc", alteration, alteration), 1e6) ** 2
        probability: np.ndarray = odds / (1 + odds)
        return probability


def fit_irmad(sample: Block) -> Irmad:
    bands = len(sample.before)
    rows, columns = np.nonzero(sample.valid)
    chosen = np.random.default_rng(0).choice(len(rows), min(len(rows), _MOST_PIXELS), replace=False)
    pixels = np.concatenate(
        [date[:, rows[chosen], columns[chosen]] for date in (sample.before, sample.after)]
    )
    centre = np.median(pixels, axis=1, keepdims=True).astype(np.float64)
    spread = np.abs(pixels - centre).mean(axis=1, keepdims=True) * np.sqrt(np.pi / 2)
    spread[spread == 0] = 1
    pixels = (pixels - centre) / spread

    squares, survival = _chi_square(bands)
    weights, previous = np.ones(len(chosen)), np.zeros(bands)
    for _ in range(_MOST_ROUNDS):
        mean = pixels @ weights / weights.sum()
        centred = pixels - mean[:, None]
        variates, correlations = _alteration_variates((centred * weights) @ centred.T / weights.sum())
        squared = ((variates @ centred) ** 2).sum(axis=0)
        weights = np.interp(squared, squares, survival) + 1e-12
        if np.abs(correlations - previous).max() < 1e-3:
            break
        previous = correlations

    median, rare = np.sqrt(np.interp([-0.5, -_FALSE_ALARM_RATE], -survival, squares))
    variates /= automatic_threshold(np.sqrt(squared), median, rare)
    raw = (variates / spread.T).astype(np.float32)
    offset = variates @ (mean + (centre / spread)[:, 0])
    return Irmad(raw[:, :bands], -raw[:, bands:], offset.astype(np.float32))


def _alteration_variates(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that turn both dates' bands into differences of unit variance, and the canonical correlations."""
    bands = len(covariance) // 2
    covariance = covariance + _NOISE_FLOOR**2 * np.eye(2 * bands)
    first, second = (
        np.linalg.inv(np.linalg.cholesky(covariance[p, p])) for p in (slice(bands), slice(bands, None))
    )
    left, correlations, right = np.linalg.svd(first @ covariance[:bands, bands:] @ second.T)
    variates = np.hstack([left.T @ first, -right @ second])
    return variates / np.sqrt(2 * (1 - correlations))[:, None], correlations


def automatic_threshold(distances: np.ndarray, noise_median: float, noise_limit: float) -> float:
    """Otsu's threshold, raised until it clears the noise of the pixels below it.

    Otsu's alone splits any histogram in two, even one with no change in it.
    """
    distances = np.sort(distances)
    threshold = max(_otsu(distances), noise_limit)
    while True:
        unchanged = distances[: np.searchsorted(distances, threshold, "right")]
        clear = float(unchanged[len(unchanged) // 2]) * noise_limit / noise_median if len(unchanged) else 0
        if clear <= threshold:
            return threshold
        threshold = clear


def _otsu(ordered: np.ndarray) -> float:
    # A few glints or clouds must not become the whole upper class.
    ordered = np.minimum(ordered, ordered[int(0.995 * (len(ordered) - 1))])
    below = np.arange(1, len(ordered) + 1)
    separation = np.cumsum(ordered - ordered.mean()) ** 2 / (below * np.maximum(len(ordered) - below, 1))
    return float(ordered[separation.argmax()])


def _chi_square(freedom: int) -> tuple[np.ndarray, np.ndarray]:
    """A table of the chi-square distribution: values, and the chance of exceeding each."""
    roots = np.linspace(1e-6, np.sqrt(freedom) + 8, 4000)
    log_density = (freedom - 1) * np.log(roots) - roots**2 / 2
    tail = np.cumsum(np.exp(log_density - log_density.max())[::-1])[::-1]
    return roots**2, tail / tail[0]
