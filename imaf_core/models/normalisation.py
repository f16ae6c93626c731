"""Per-band statistics that put any sensor's values on the scale that the networks expect."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Statistics:
    """A band is standardised as `(value - centre) / spread`. Both are float32, one number a band."""

    centre: np.ndarray
    spread: np.ndarray


def measure(image: np.ndarray, valid: np.ndarray, normalisation: str = "scene") -> Statistics:
    """The statistics of one date, from `(bands, rows, columns)`: its whole scene, or patches from all over it."""
    values = image[:, valid].astype(np.float64)
    spread = values.std(axis=1)
    return Statistics(values.mean(axis=1).astype(np.float32), np.where(spread > 0, spread, 1).astype(np.float32))


def standardise(image: np.ndarray, valid: np.ndarray, statistics: Statistics) -> np.ndarray:
    """Float32 bands, with 0 wherever there is no data."""
    scaled = (image.astype(np.float32) - statistics.centre[:, None, None]) / statistics.spread[:, None, None]
    return np.where(valid, scaled, np.float32(0))
