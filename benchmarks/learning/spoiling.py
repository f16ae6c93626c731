"""What happens to real imagery, done to a `(bands, rows, columns)` image on the scale of 8-bit pictures."""

from __future__ import annotations

import cv2
import numpy as np


def as_picture(image: np.ndarray) -> np.ndarray:
    """A pack's image on that scale. It holds Sentinel-2 standardised."""
    return (image if len(image) == 3 else 90 + 25 * image).astype(np.float32)


def resized(image: np.ndarray, zoom: float) -> np.ndarray:
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return np.stack([cv2.resize(plane, None, fx=zoom, fy=zoom, interpolation=how) for plane in image])


def shifted(image: np.ndarray) -> np.ndarray:
    return np.pad(image, ((0, 0), (0, 0), (2, 0)), mode="edge")[..., :-2]


def compressed(image: np.ndarray) -> np.ndarray:
    levels = image.clip(0, 255).round().astype(np.uint8)
    pictures = [levels[::-1].transpose(1, 2, 0)] if len(image) == 3 else list(levels)
    decoded = [cv2.imdecode(cv2.imencode(".jpg", p, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], -1) for p in pictures]
    return (decoded[0].transpose(2, 0, 1)[::-1] if len(image) == 3 else np.stack(decoded)).astype(np.float32)


def hazy(image: np.ndarray) -> np.ndarray:
    """A veil that lets 60 to 90% of the ground through, unevenly."""
    bumps = np.random.default_rng(0).uniform(0.1, 0.4, (4, 4)).astype(np.float32)
    veil = cv2.resize(bumps, image.shape[:0:-1], interpolation=cv2.INTER_CUBIC)
    return image * (1 - veil) + 220 * veil


def gamma(image: np.ndarray) -> np.ndarray:
    return 255 * (image.clip(0) / 255) ** 0.6


def mosaicked(image: np.ndarray) -> np.ndarray:
    exposures = np.array([[0.8, 1.1], [1.25, 0.95]], np.float32)
    return image * cv2.resize(exposures, image.shape[:0:-1], interpolation=cv2.INTER_NEAREST)


def beside_water(image: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    dark = np.quantile(image, 0.01, axis=(1, 2), keepdims=True) * rng.uniform(0.6, 1.0, (len(image), 1, 1))
    return np.concatenate([image, dark + rng.normal(0, 1.2, image.shape)], 2).astype(np.float32)
