"""All that is counted when a map is scored: pixels, and connected objects by size."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
from rasterio.windows import Window

from ..detection.regions import RUN, RegionFinder, region_totals, runs_in
from ..metrics import Confusion, ratio

SIZE_CLASSES = (1, 4, 16, 64, 256, 1024, 4096)  # the least pixels of an object in each class


class ObjectCounter:
    """Counts a mask's objects, and those that another mask covers by half or more, from strips in order."""

    def __init__(self) -> None:
        self._finder, self._counts, self._row = RegionFinder(), _no_objects(), 0

    def add(self, mask: np.ndarray, cover: np.ndarray) -> None:
        rows, columns = mask.shape
        # Summed along a run, this gives its pixels plus its covered pixels.
        weights = mask.astype(np.uint8) + (mask & cover)
        runs = runs_in(weights, 1, Window(0, self._row, columns, rows))
        self._count(self._finder.add(runs, self._row, self._row + rows - 1))
        self._row += rows

    def finish(self) -> np.ndarray:
        """The objects, and the covered objects, in each size class."""
        self._count(self._finder.add(np.zeros(0, RUN), self._row, None))
        return self._counts

    def _count(self, runs: np.ndarray) -> None:
        pixels = region_totals(runs, runs["end"] - runs["start"])
        covered = region_totals(runs, runs["percent"]) - pixels
        classes = np.digitize(pixels, SIZE_CLASSES) - 1
        self._counts += [
            np.bincount(c, minlength=len(SIZE_CLASSES)) for c in (classes, classes[2 * covered >= pixels])
        ]


def _no_objects() -> np.ndarray:
    return np.zeros((2, len(SIZE_CLASSES)), np.int64)


@dataclass(frozen=True)
class Score:
    """All that is counted on a scene, or on several added together."""

    pixels: Confusion = field(default_factory=Confusion)
    # Labelled pixels where the map has no data, counted as if it said no change.
    unobserved: Confusion = field(default_factory=Confusion)
    real_objects: np.ndarray = field(default_factory=_no_objects)
    predicted_objects: np.ndarray = field(default_factory=_no_objects)

    def __add__(self, other: Score) -> Score:
        return Score(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def is_empty(self) -> bool:
        return self.pixels == Confusion()

    def to_json(self) -> dict[str, Any]:
        real, found = self.real_objects.sum(axis=1).tolist()
        predicted, right = self.predicted_objects.sum(axis=1).tolist()
        return {
            **self.pixels.figures(),
            **vars(self.pixels),
            "unobserved_pixels": sum(astuple(self.unobserved)),
            "f1_with_unobserved": (self.pixels + self.unobserved).f1,
            "object_precision": ratio(right, predicted),
            "object_recall": ratio(found, real),
            "objects": real,
            "predicted_objects": predicted,
            "recall_by_size": [
                {"from_pixels": size, "objects": count, "recall": ratio(covered, count)}
                for size, count, covered in zip(SIZE_CLASSES, *self.real_objects.tolist(), strict=True)
            ],
        }
