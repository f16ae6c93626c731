"""Iteratively reweighted multivariate alteration detection (Nielsen, 2007), which needs no training.

It finds the band combinations that agree best between the dates where nothing changed. What is left of
their differences, in units of its own noise, is a pixel's distance from "no change".
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from .engine import Block
from .normalisation import Statistics

_MOST_PIXELS = 30_000
_MOST_ROUNDS = 30
# Noise that any image is taken to have, as a share of a band's deviation. Without it, two copies of one
# image would leave only rounding errors, and the largest of those would look like change.
_NOISE_FLOOR = 0.02
_FALSE_ALARM_RATE = 1e-6  # of Gaussian noise; real noise has longer tails
_LEAST_UNCHANGED = 0.05  # left alone, the reweighting can shrink onto one pond or roof
_FURTHEST = 3.0  # in thresholds: near enough that smoothing never spreads a strong change to its neighbours


@dataclass(frozen=True)
class Irmad:
    """An engine fitted to one pair. Its probability is 0.5 at a distance of 1, the automatic threshold."""

    weights: np.ndarray  # (variates, both dates' bands)
    centre: np.ndarray
    description: str = "CPU (numpy)"

    def predict(self, block: Block, statistics: tuple[Statistics, Statistics] | None = None) -> np.ndarray:
        odds = np.square(np.square(self.distances(block, _FURTHEST)))
        probability: np.ndarray = odds / (1 + odds)
        return probability

    def distances(self, block: Block, furthest: float) -> np.ndarray:
        pixels = np.concatenate([block.before, block.after], dtype=np.float32)
        pixels -= self.centre[:, None, None]
        alteration = np.einsum("vb,brc->vrc", self.weights, pixels)
        distances = np.minimum(np.sqrt(np.einsum("vrc,vrc->rc", alteration, alteration)), furthest)
        total, share = (
            cv2.GaussianBlur(x, (3, 3), 0.6)
            for x in (distances * block.valid, block.valid.astype(np.float32))
        )
        smoothed: np.ndarray = total / np.maximum(share, 1e-3)
        return smoothed


def fit_irmad(sample: Block) -> Irmad:
    bands = len(sample.before)
    chosen = _textured_pixels(sample)
    pixels = np.concatenate([sample.before[:, *chosen], sample.after[:, *chosen]], dtype=np.float64)
    centre = np.median(pixels, axis=1, keepdims=True)
    spread = np.abs(pixels - centre).mean(axis=1, keepdims=True) * np.sqrt(np.pi / 2)
    spread[spread <= 1e-5 * np.abs(centre)] = 1  # a constant band, but for the rounding of its resampling
    pixels = (pixels - centre) / spread

    squares, survival = _chi_square(max(map(_independent_bands, np.split(pixels, 2))))
    least, median, rare = np.interp([_LEAST_UNCHANGED - 1, -0.5, -_FALSE_ALARM_RATE], -survival, squares)
    weights, previous = np.ones(pixels.shape[1]), np.zeros(bands)
    for _ in range(_MOST_ROUNDS):
        mean = np.average(pixels, axis=1, weights=weights, keepdims=True)
        centred = pixels - mean
        variates, correlations = _alteration_variates((centred * weights) @ centred.T / weights.sum())
        squared = ((variates @ centred) ** 2).sum(axis=0)
        weights = np.interp(
            squared / max(1, np.quantile(squared, _LEAST_UNCHANGED) / least), squares, survival
        )
        if np.abs(correlations - previous).max() < 1e-3:
            break
        previous = correlations

    unscaled = Irmad(
        (variates / spread.T).astype(np.float32), (centre + mean * spread)[:, 0].astype(np.float32)
    )
    threshold = automatic_threshold(unscaled.distances(sample, np.inf)[chosen], median**0.5, rare**0.5)
    return Irmad(unscaled.weights / np.float32(threshold), unscaled.centre)


def _textured_pixels(sample: Block) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns to fit on. Open water agrees so well that it would set the noise level."""
    detail: np.ndarray = np.zeros(sample.valid.shape, np.float32)
    inland = cv2.erode(sample.valid.view(np.uint8), np.ones((3, 3), np.uint8))
    for date in (sample.before, sample.after):
        ranges = (cv2.minMaxLoc(band, sample.valid.view(np.uint8))[:2] for band in date)
        varied = [
            band for band, (low, high) in zip(date, ranges, strict=True) if high - low > 1e-5 * abs(high)
        ]
        for band in varied[:: (len(varied) + 2) // 3 or 1]:
            roughness = np.abs(cv2.Laplacian(band.astype(np.float32), -1)) * inland
            detail += roughness / (roughness.mean() + 1e-12)
    rows, columns = np.nonzero(sample.valid)
    detail = cv2.blur(detail, (5, 5))[rows, columns]
    chance = np.interp(detail / (np.quantile(detail, 0.85) + 1e-12), (0.1, 0.3), (0.01, 1))
    rng = np.random.default_rng(0)
    kept = np.flatnonzero(rng.random(len(chance)) < chance / chance.max())
    kept = rng.choice(kept, min(len(kept), _MOST_PIXELS), replace=False)
    return rows[kept], columns[kept]


def _independent_bands(pixels: np.ndarray) -> int:
    """Constant and repeated bands, and most of a hyperspectral stack's, add no degree of freedom."""
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(pixels, bias=True)))
    return max(1, int(np.count_nonzero(variances > _NOISE_FLOOR**2)))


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
    """Otsu's threshold if the pixels above it are mostly beyond the noise, else the limit of the noise.

    Otsu's alone splits any histogram in two, even one with no change in it.
    """

    def limit_of_noise(unchanged: np.ndarray) -> float:
        return noise_limit * max(1, float(np.median(unchanged)) / noise_median)

    otsu = max(_otsu(np.sort(distances)), noise_median)
    below, above = distances[distances <= otsu], distances[distances > otsu]
    if len(below) and len(above) and np.median(above) > limit_of_noise(below):
        return max(otsu, noise_limit)
    return limit_of_noise(distances)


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
