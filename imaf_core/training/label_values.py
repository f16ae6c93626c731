"""Works out which values of a label raster mean change, from how often each occurs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..jobs.training import LabelSettings

UNCHANGED, CHANGED, UNKNOWN = 0, 1, 255
Histogram = Counter[float]
_FEW_VALUES = 16  # more are shades from smoothing or compression, not classes


@dataclass(frozen=True)
class Coding:
    lowest_change: float = 0.5
    change_values: tuple[float, ...] = ()  # replaces `lowest_change`
    ignored: tuple[float, ...] = ()
    # Rasterising tools declare their background of 0 as nodata, and drawing tools leave it transparent.
    masked_zero_is_unchanged: bool = False

    def decode(self, values: np.ndarray, valid: np.ndarray) -> np.ndarray:
        changed = np.isin(values, self.change_values) if self.change_values else values >= self.lowest_change
        known = valid | (values == 0) if self.masked_zero_is_unchanged else valid
        return np.where(known & ~np.isin(values, self.ignored), changed, np.uint8(UNKNOWN))


def coding_of(
    path: str, counts: Histogram, settings: LabelSettings, others: Collection[frozenset[float]] = ()
) -> Coding:
    """`others` are the values of each label in the same data set. They settle what one label leaves open."""
    ignored: tuple[float, ...] = () if settings.ignore_value is None else (settings.ignore_value,)
    values = set(counts) - set(ignored)
    if settings.change_values:
        return Coding(0, settings.change_values, ignored, values <= set(settings.change_values))
    marks = {value for other in (values, *others) for value in _ignore_marks(other)}
    ignored += tuple(marks)
    values -= marks
    one_two = any(other - set(ignored) == {1, 2} for other in (values, *others))
    if one_two and values <= {1, 2}:
        return Coding(2, ignored=ignored)
    top = max(values, default=0) or 1
    if top < 0 or not _is_two_tone(Counter({value: counts[value] for value in values}), top):
        raise InputError(
            "{path} holds the values {values}, and it is unclear which mean change. Name them with the "
            "change values option (--change-values), and any that means not known with --ignore-value.",
            path=path,
            values=", ".join(f"{value:g}" for value in sorted(values)[:8]) + ("…" if len(values) > 8 else ""),
        )
    return Coding(top / 2, ignored=ignored, masked_zero_is_unchanged=min(values, default=top) >= top / 2)


def _ignore_marks(values: Collection[float]) -> set[float]:
    """The value far outside 0/1 or 1/2, such as 255 or -1, that marks pixels as not known."""
    outside = {value for value in values if not 0 <= value <= 2}
    inside = set(values) - outside
    if len(outside) != 1 or not inside <= {0, 1, 2}:
        return set()
    return outside if min(outside) < 0 or (min(outside) >= 255 and inside - {0}) else set()


def _is_two_tone(counts: Histogram, top: float) -> bool:
    """Whether the values are a dark background and one bright class, give or take stray greys."""
    if set(counts) <= {0, top}:
        return True
    if min(counts) < 0 or 1 < top < 32:
        return False
    bright = sum(count for value, count in counts.items() if value > top * 7 / 8)
    if len(counts) <= _FEW_VALUES:
        return all(count <= max(8, bright / 20) for value, count in counts.items() if value not in (0, top))
    greys = sum(count for value, count in counts.items() if top / 8 < value <= top * 7 / 8)
    return greys < min(2 * bright, counts.total() / 4)
