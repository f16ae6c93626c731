"""How well a map of change agrees with a reference, pixel by pixel."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np


def ratio(part: float, whole: float) -> float | None:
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
        return ratio(2 * self.hits, 2 * self.hits + self.false_alarms + self.misses)

    def figures(self) -> dict[str, float | None]:
        """Each from 0 to 1 (kappa from -1), and of the change class unless it says otherwise."""
        hits, false_alarms, misses, unchanged = astuple(self)
        both = [f1 for f1 in (self.f1, Confusion(unchanged, misses, false_alarms, hits).f1) if f1 is not None]
        return {
            "precision": ratio(hits, hits + false_alarms),
            "recall": ratio(hits, hits + misses),
            "f1": self.f1,
            "iou": ratio(hits, hits + false_alarms + misses),
            "overall_accuracy": ratio(hits + unchanged, hits + false_alarms + misses + unchanged),
            "kappa": ratio(
                2 * (hits * unchanged - misses * false_alarms),
                (hits + false_alarms) * (false_alarms + unchanged) + (hits + misses) * (misses + unchanged),
            ),
            "mean_f1": ratio(sum(both), len(both)),
        }
