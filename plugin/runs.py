"""The runs that the dock and Processing share. Each blocks, so belongs in a background thread."""

from __future__ import annotations

import itertools
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from qgis.core import QgsReferencedRectangle

from ..imaf_core import cards
from ..imaf_core.events import Feedback
from ..imaf_core.jobs.detection import (
    CHANGE,
    POLYGONS,
    PROBABILITY,
    DetectJob,
    DetectSettings,
    PlanJob,
    ThresholdJob,
)
from ..imaf_core.jobs.training import ImproveJob
from . import user_models
from .layers.locks import released
from .layers.pair import PairInput
from .layers.workspace import result_workspace, session_workspace, temporary_folder
from .result import Result
from .worker import run_job

Report = dict[str, Any]
_SAVING_SECONDS = 60  # a cancelled training still saves what it has learnt


def replacing(folder: Path) -> AbstractContextManager[None]:
    return released(folder / name for name in (CHANGE, PROBABILITY, POLYGONS))


def detect(pair: PairInput, settings: dict[str, Any], folder: Path, feedback: Feedback) -> Report:
    DetectSettings(**settings)  # refuses a bad one before any download
    with result_workspace(folder) as workspace:
        workspace.used.update(map(Path, pair.files))  # an earlier run's export may be this one's input
        job = DetectJob(out=str(folder), **{**settings, **pair.options(workspace, feedback)})
        with replacing(folder):
            return run_job(job, feedback)


def preview(
    pair: PairInput, settings: dict[str, Any], view: QgsReferencedRectangle, feedback: Feedback
) -> Report:
    options = pair.options(session_workspace(), feedback, view)
    return run_job(DetectJob(out=str(temporary_folder("preview")), **{**settings, **options}), feedback)


def plan(pair: PairInput, settings: dict[str, Any], feedback: Feedback) -> Report:
    """Downloads and converts nothing."""
    options = pair.options(session_workspace(), feedback, sketch=True)
    return run_job(PlanJob(**{**settings, **options}), feedback)


def improve(result: Result, feedback: Feedback) -> None:
    """Fine-tunes on the review, and runs the new model with the result's own inputs and settings."""
    names = (result.folder / f"improved-{number}{cards.SUFFIX}" for number in itertools.count(1))
    model = next(path for path in names if not path.exists())
    dates: dict[str, Any] = {"before": result.before.source, "after": result.after.source}
    run_job(ImproveJob(folder=str(result.folder), out=str(model), **dates), feedback, _SAVING_SECONDS)
    user_models.add(model)
    settings = {
        name: value for name, value in result.report["settings"].items() if name in DetectJob.options()
    }
    settings.update(model=str(model), threshold=None, scheduler=None)
    with replacing(result.folder):
        run_job(DetectJob(out=str(result.folder), **dates, **settings), feedback)


def apply_threshold(job: ThresholdJob, feedback: Feedback) -> Report:
    with released(Path(job.folder, name) for name in (CHANGE, POLYGONS)):
        return run_job(job, feedback)
