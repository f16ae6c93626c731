"""Five-fold cross-validation of a recipe, and grid search over its settings."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..events import Event, Feedback, Note, Progress
from ..whole_files import write_atomically

if TYPE_CHECKING:
    from .cache import Store
    from .recipes import Recipe
    from .resuming import Run
    from .splits import Split, Units

# A recipe's settings that can be searched, each with its kind and its range.
_SETTINGS: dict[str, tuple[type, float, float]] = {
    "learning_rate": (float, 1e-9, 10),
    "weight_decay": (float, 0, 1),
    "batch": (int, 1, 1024),
    "encoder_rate": (float, 0, 10),
    "around_change": (float, 0, 1),
    "tversky_alpha": (float, 0, 1),
    "tversky_gamma": (float, 0.1, 10),
}

Trial = Callable[["Recipe", "Split", float | None, Feedback], "Run"]


def parse_grid(entries: Sequence[str]) -> dict[str, list[float]]:
    grid = {}
    # Processing has one text for them all, and cuts it at each comma.
    for entry in filter(None, re.split(r"[,;\s]+(?=[\w-]+=)", ",".join(entries))):
        name, _, values = entry.partition("=")
        name = name.strip().replace("-", "_")
        try:
            kind, lowest, highest = _SETTINGS[name]
            grid[name] = list(dict.fromkeys(kind(value) for value in values.split(",")))
            usable = all(lowest <= value <= highest for value in grid[name])
        except (KeyError, ValueError):
            usable = False
        if not usable:
            raise InputError(
                "Cannot search {entry}. Write NAME=VALUE,VALUE with values in the setting's range: {ranges}.",
                entry=entry,
                ranges=", ".join(f"{name} {low:g}–{high:g}" for name, (_, low, high) in _SETTINGS.items()),
            )
    return grid


def cross_validate(
    grid: dict[str, list[float]],
    recipe: Recipe,
    units: Units,
    store: Store,
    trial: Trial,
    minutes: float | None,
    journal: Path,
    feedback: Feedback,
) -> list[dict[str, Any]]:
    """Each candidate's settings and its F1 on each fold, best first. `journal` keeps the finished folds."""
    from sklearn.model_selection import ParameterGrid, PredefinedSplit

    folds, candidates = PredefinedSplit(units.folds), list(ParameterGrid(grid))
    if units.changed_units < max(folds.get_n_splits(), 2):
        raise InputError(
            "The labels hold too few changes for five folds. Label more, or do not cross-validate."
        )
    scores: list[float] = json.loads(journal.read_bytes()) if journal.exists() else []
    count = len(candidates) * folds.get_n_splits()
    deadline = time.monotonic() + 60 * (minutes or math.inf) * (1 - len(scores) / count)

    def pass_on(event: Event) -> None:
        if isinstance(event, Progress):
            feedback.advance((len(scores) + event.fraction) / count)

    for fold, (_, held_out) in enumerate(folds.split()):
        split = units.split(held_out.tolist(), store)
        for settings in candidates[max(0, len(scores) - fold * len(candidates)) :]:
            share = minutes and max(deadline - time.monotonic(), 0.01) / 60 / (count - len(scores))
            try:
                best = trial(
                    dataclasses.replace(recipe, **settings), split, share, feedback.child(pass_on)
                ).best
            except InputError as error:  # a rate that diverges loses, and the others go on
                feedback.say(Note(error.message))
                best = None
            feedback.check_cancelled()
            scores.append(best.f1 if best else 0.0)
            write_atomically(journal, json.dumps(scores).encode())
    results = [
        {"settings": settings, "f1": statistics.mean(own), "deviation": statistics.stdev(own), "folds": own}
        for number, settings in enumerate(candidates)
        for own in [scores[number :: len(candidates)]]
    ]
    return sorted(results, key=lambda result: -result["f1"])
