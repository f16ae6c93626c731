"""The Python API. Each function builds the same job as the command of its name, and takes its options."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cards import ModelCard, built_in_cards
from .events import Feedback
from .jobs import Source
from .jobs.detection import CHANGE, POLYGONS, PROBABILITY, DemoJob, DetectJob, ThresholdJob
from .jobs.results import BatchJob
from .jobs.training import AssessJob, EvaluateJob, TrainJob

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Detection:
    """A finished result. `report` is the content of its `report.json`."""

    report: dict[str, Any]

    @property
    def folder(self) -> Path:
        return Path(self.report["folder"])

    @property
    def change(self) -> Path:
        return self.folder / CHANGE

    @property
    def probability(self) -> Path:
        return self.folder / PROBABILITY

    @property
    def polygons(self) -> Path:
        return self.folder / POLYGONS

    @property
    def changed_area_m2(self) -> float | None:
        area: float | None = self.report["changed_area_m2"]
        return area


def detect(
    before: PathLike | Source,
    after: PathLike | Source,
    out: PathLike,
    *,
    feedback: Feedback | None = None,
    **options: Any,
) -> Detection:
    """Finds what changed between two dates. Raises `InputError` for input that cannot be used."""
    return Detection(DetectJob(Source.of(before), Source.of(after), os.fspath(out), **options).run(feedback))


def threshold(
    folder: PathLike,
    threshold: float | None = None,
    *,
    min_area: float | None = None,
    feedback: Feedback | None = None,
) -> Detection:
    """Rebuilds a result's change raster and polygons, without running the model."""
    return Detection(ThresholdJob(os.fspath(folder), threshold, min_area).run(feedback))


def batch(
    table: PathLike, out: PathLike, *, feedback: Feedback | None = None, **options: Any
) -> list[dict[str, Any]]:
    """Detects changes in many pairs, and returns the rows of the summary. A bad pair's status is `failed`."""
    rows: list[dict[str, Any]] = BatchJob(os.fspath(table), os.fspath(out), **options).run(feedback)["pairs"]
    return rows


def demo(out: PathLike, *, feedback: Feedback | None = None, **options: Any) -> Detection:
    """Draws a synthetic town at two dates, and finds its new buildings."""
    return Detection(DemoJob(os.fspath(out), **options).run(feedback))


def list_models() -> list[ModelCard]:
    """The cards of the bundled models and of `irmad`."""
    return built_in_cards()


def train(
    data: PathLike | None, out: PathLike, *, feedback: Feedback | None = None, **options: Any
) -> dict[str, Any]:
    """Trains a model on a data set, or on `pairs`. Returns its path and its validation figures."""
    return TrainJob(out=os.fspath(out), data=os.fspath(data) if data else None, **options).run(feedback)


def evaluate(data: PathLike, *, feedback: Feedback | None = None, **options: Any) -> dict[str, Any]:
    """Detects on a labelled data set. Returns the scores of its `scenes`, and those `pooled`."""
    return EvaluateJob(os.fspath(data), **options).run(feedback)


def assess(
    prediction: PathLike, reference: PathLike, *, feedback: Feedback | None = None, **options: Any
) -> dict[str, Any]:
    """Scores a map of change against a reference. The figures are under `pooled`."""
    return AssessJob(os.fspath(prediction), os.fspath(reference), **options).run(feedback)
