"""Measures how far date 1 lies from date 2, by phase correlation of patches from all over the scene."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from ..models.engine import Block
from .shift import NODES, Shift

PATCH = 128
FURTHEST = 28  # pixels that a patch of that size can measure
_NARROWEST = 40
# Peak heights, in standard deviations of a correlation surface.
_SCENE_PEAK = 6.0
_PATCH_PEAK = 5.5
_RIVAL_SHARE = 0.8  # a second peak this high means rows of like houses, one straight road, or nothing at all
_FEWEST_FOR_FIELD = 16
_FEW_FREQUENCIES = 8


def measure_shift(
    patches: list[Block], centres: np.ndarray, size: tuple[int, int], reach: int, may_vary: bool
) -> Shift | None:
    """The shift within `reach` pixels, or None if the patches do not show one reliably.

    `centres` are the patches' columns and rows, in a scene of `size`.
    """
    usable = [place for place, patch in enumerate(patches) if _has_room(patch.valid)]
    if not usable:
        return None
    surfaces = np.stack([_correlation(patches[place], reach) for place in usable])
    # Summing the surfaces lets weak patches add up, while changed, cloudy and watery ones cancel out.
    overall = _peak(surfaces.sum(axis=0) / np.sqrt(len(surfaces)), _SCENE_PEAK)
    constant = None if overall is None else Shift.constant(overall, size)
    if not may_vary:
        return constant
    peaks = {
        place: peak
        for place, s in zip(usable, surfaces, strict=True)
        if (peak := _peak(s, _PATCH_PEAK)) is not None
    }
    if len(peaks) < _FEWEST_FOR_FIELD:
        return constant
    return _smooth_field(centres[list(peaks)], np.array(list(peaks.values())), size) or constant


def _has_room(valid: np.ndarray) -> bool:
    return bool(min(valid.any(axis=0).sum(), valid.any(axis=1).sum(), valid.sum() ** 0.5) >= _NARROWEST)


@cache
def _filters() -> tuple[np.ndarray, np.ndarray]:
    inside = np.minimum(np.arange(PATCH) + 0.5, PATCH - 0.5 - np.arange(PATCH))
    ramp = np.sin(np.pi / 2 * np.minimum(1, inside / 32)) ** 2
    # The finest detail is mostly noise and JPEG's block grid, which does not move with the ground.
    frequency = np.hypot(np.fft.fftfreq(PATCH)[:, None], np.fft.rfftfreq(PATCH))
    return np.outer(ramp, ramp).astype(np.float32), np.exp(-((frequency / 0.25) ** 2)).astype(np.float32)


def _detail(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Brightness less its local mean, which leaves no edge where the data ends."""
    known = valid.astype(np.float32)
    grey = np.zeros(valid.shape, np.float32)
    for band in image.astype(np.float32):
        mean, deviation = (moment.item() for moment in cv2.meanStdDev(band, mask=valid.view(np.uint8)))
        grey += (band - mean) * (known / (deviation + 1e-12))
    local = cv2.blur(grey, (9, 9)) / np.maximum(cv2.blur(known, (9, 9)), 1e-3)
    detail: np.ndarray = (grey - local) * known * _filters()[0]
    return detail


def _correlation(patch: Block, reach: int) -> np.ndarray:
    before, after = (np.fft.rfft2(_detail(image, patch.valid)) for image in (patch.before, patch.after))
    cross = before * after.conj()
    strength = np.abs(cross)
    if np.partition(strength.ravel(), -_FEW_FREQUENCIES)[-_FEW_FREQUENCIES:].sum() > strength.sum() / 2:
        return np.zeros((2 * reach + 1,) * 2)  # furrows or waves, which fit at many shifts
    surface = np.fft.irfft2(cross * (_filters()[1] / (strength + 1e-9)))
    near = slice(PATCH // 2 - reach, PATCH // 2 + reach + 1)
    scaled: np.ndarray = np.fft.fftshift(surface)[near, near] / (surface.std() + 1e-12)
    return scaled


def _peak(surface: np.ndarray, lowest: float) -> np.ndarray | None:
    """The columns and rows from the surface's centre to its one clear peak."""
    row, column = map(int, np.unravel_index(surface.argmax(), surface.shape))
    height, last = surface[row, column], len(surface) - 1
    if height < lowest or not (0 < row < last and 0 < column < last):
        return None
    rest = surface.copy()
    rest[max(row - 4, 0) : row + 5, max(column - 4, 0) : column + 5] = 0
    if rest.max() > _RIVAL_SHARE * height:
        return None
    lines = np.array([surface[row, column - 1 : column + 2], surface[row - 1 : row + 2, column]])
    low, middle, high = np.log(np.maximum(lines, 0.05 * height)).T  # the filter makes the peak a Gaussian
    offset: np.ndarray = (
        np.array([column, row]) - last / 2 + (low - high) / (2 * (low + high - 2 * middle) - 1e-9)
    )
    return offset


def _smooth_field(centres: np.ndarray, shifts: np.ndarray, size: tuple[int, int]) -> Shift | None:
    """A varying shift, if it predicts patches that it has not seen far better than one shift for all."""
    places = centres / max(size)
    scatter = np.linalg.norm(shifts - np.median(shifts, axis=0), axis=1).mean()
    fits = []
    for radius in (0.07, 0.12, 0.2, 0.4, 2.0):
        trust = np.ones(len(places))
        for _ in range(3):
            others = _local_planes(places, places, shifts, trust * (1 - np.eye(len(places))), radius)
            errors = np.linalg.norm(others - shifts, axis=1)
            trust = 1 / (1 + (errors / max(3 * float(np.median(errors)), 0.2)) ** 4)
        fits.append((np.minimum(errors, 3 * scatter).mean(), radius, trust))
    error, radius, trust = min(fits, key=lambda fit: fit[0])
    if scatter < 0.25 or error > 0.6 * scatter:
        return None
    nodes = np.stack(np.meshgrid(*(np.linspace(0, side / max(size), NODES) for side in size)), axis=-1)
    field = _local_planes(nodes.reshape(-1, 2), places, shifts, trust, radius)
    trusted = shifts[trust > 0.5]
    slack = 0.2 * np.ptp(trusted, axis=0)
    field = np.clip(field, trusted.min(axis=0) - slack, trusted.max(axis=0) + slack)
    return Shift(field.T.reshape(2, NODES, NODES), size)


def _local_planes(
    targets: np.ndarray, places: np.ndarray, shifts: np.ndarray, trust: np.ndarray, radius: float
) -> np.ndarray:
    """At each target, the value of a plane fitted to the shifts around it."""
    offsets = (places - targets[:, None]) / radius
    weights = trust * (np.exp(-0.5 * (offsets**2).sum(axis=-1)) + 1e-6)
    weights /= weights.sum(axis=1, keepdims=True)
    design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=-1)
    weighted = (design * weights[..., None]).transpose(0, 2, 1)
    planes: np.ndarray = np.linalg.solve(weighted @ design + np.diag([0, 1e-3, 1e-3]), weighted @ shifts)
    return planes[:, 0]
