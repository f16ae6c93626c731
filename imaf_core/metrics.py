"""How well a map of change agrees with a reference: by pixel, and by connected object."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field
from typing import Any

import cv2
import numpy as np

SIZE_CLASSES = (1, 4, 16, 64, 256, 1024, 4096)  # the least pixels of an object in each class


def _ratio(part: float, whole: float) -> float | None:
    """None where a figure is undefined, such as recall on a scene without change."""
    return part / whole if whole else None


@dataclass(frozen=True)
class Confusion:
    """Counts of pixels. Sums of these pool scenes."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    correct_unchanged: int = 0

    @classmethod
    def of(cls, predicted: np.ndarray, actual: np.ndarray) -> Confusion:
        """From two boolean arrays."""
        hits, said, real = (int(np.count_nonzero(a)) for a in (predicted & actual, predicted, actual))
        return cls(hits, said - hits, real - hits, predicted.size - said - real + hits)

    def __add__(self, other: Confusion) -> Confusion:
        return Confusion(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float | None:
        return _ratio(2 * self.hits, 2 * self.hits + self.false_alarms + self.misses)

    def figures(self) -> dict[str, float | None]:
        """Each from 0 to 1 (kappa from -1), and of the change class unless it says otherwise."""
        hits, false_alarms, misses, unchanged = astuple(self)
        both = [f1 for f1 in (self.f1, Confusion(unchanged, misses, false_alarms, hits).f1) if f1 is not None]
        return {
            "precision": _ratio(hits, hits + false_alarms),
            "recall": _ratio(hits, hits + misses),
            "f1": self.f1,
            "iou": _ratio(hits, hits + false_alarms + misses),
            "overall_accuracy": _ratio(hits + unchanged, hits + false_alarms + misses + unchanged),
            "kappa": _ratio(
                2 * (hits * unchanged - misses * false_alarms),
                (hits + false_alarms) * (false_alarms + unchanged) + (hits + misses) * (misses + unchanged),
            ),
            "mean_f1": _ratio(sum(both), len(both)),
        }


class ObjectCounter:
    """Counts a mask's objects, and those that another mask covers by half or more, from strips in order.

    An object is pixels joined by their sides. Only the objects that touch the last row stay in memory.
    """

    def __init__(self) -> None:
        self._counts = np.zeros((2, len(SIZE_CLASSES)), np.int64)
        self._last_row: np.ndarray | None = None  # indices into `_open`, and -1 outside objects
        self._open = np.zeros((2, 0))  # each one's pixels, and its covered pixels

    def add(self, mask: np.ndarray, cover: np.ndarray) -> None:
        count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
        new = [np.bincount(labels[part], minlength=count)[1:] for part in (mask, mask & cover)]
        first = self._open.shape[1]
        sizes = np.hstack([self._open, new])
        top, bottom = (np.where(row > 0, row - 1 + first, -1) for row in (labels[0], labels[-1]))
        roots = _joined(sizes.shape[1], top, top if self._last_row is None else self._last_row)
        sizes = np.array([np.bincount(roots, row, len(roots)) for row in sizes])
        still_open, self._last_row = np.unique(np.append(roots, -1)[bottom], return_inverse=True)
        if still_open[0] < 0:
            still_open, self._last_row = still_open[1:], self._last_row - 1
        self._open = sizes[:, still_open]
        sizes[:, still_open] = 0
        self._counts += _by_size(sizes)

    def counts(self) -> np.ndarray:
        """The objects, and the covered objects, in each size class."""
        return self._counts + _by_size(self._open)


def _joined(count: int, row: np.ndarray, row_above: np.ndarray) -> np.ndarray:
    """For each object, the one that stands for all that it touches across two rows."""
    parents = np.arange(count)

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = int(parents[parents[index]])
        return index

    touching = (row >= 0) & (row_above >= 0)
    for below, above in set(zip(row[touching].tolist(), row_above[touching].tolist(), strict=True)):
        parents[root(below)] = root(above)
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return parents


def _by_size(sizes: np.ndarray) -> np.ndarray:
    pixels, covered = sizes[:, sizes[0] > 0]
    classes = np.digitize(pixels, SIZE_CLASSES) - 1
    return np.array(
        [np.bincount(c, minlength=len(SIZE_CLASSES)) for c in (classes, classes[2 * covered >= pixels])]
    )


def _no_objects() -> np.ndarray:
    return ObjectCounter().counts()


@dataclass(frozen=True)
class Score:
    """All that is counted on a scene, or on several added together."""

    pixels: Confusion = Confusion()
    unobserved: Confusion = Confusion()  # labelled pixels where the map has no data, as if it said no change
    real_objects: np.ndarray = field(default_factory=_no_objects)
    predicted_objects: np.ndarray = field(default_factory=_no_objects)

    def __add__(self, other: Score) -> Score:
        return Score(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def to_json(self) -> dict[str, Any]:
        real, found = self.real_objects.sum(axis=1).tolist()
        predicted, right = self.predicted_objects.sum(axis=1).tolist()
        return {
            **self.pixels.figures(),
            **vars(self.pixels),
            "unobserved_pixels": sum(astuple(self.unobserved)),
            "f1_with_unobserved": (self.pixels + self.unobserved).f1,
            "object_precision": _ratio(right, predicted),
            "object_recall": _ratio(found, real),
            "objects": real,
            "predicted_objects": predicted,
            "recall_by_size": [
                {"from_pixels": size, "objects": count, "recall": _ratio(covered, count)}
                for size, count, covered in zip(SIZE_CLASSES, *self.real_objects.tolist(), strict=True)
            ],
        }
