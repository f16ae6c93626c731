"""The runs that the dock and Processing share. Each blocks, so belongs in a background thread."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from qgis.core import QgsReferencedRectangle

from ..imaf_core.events import Feedback
from ..imaf_core.jobs.detection import CHANGE, POLYGONS, PROBABILITY, DetectJob, ThresholdJob
from .layers.locks import released
from .layers.pair import PairInput
from .layers.workspace import result_workspace, session_workspace, temporary_folder
from .worker import run_job

Report = dict[str, Any]


def replacing(folder: Path) -> AbstractContextManager[None]:
    return released(folder / name for name in (CHANGE, PROBABILITY, POLYGONS))


def detect(pair: PairInput, settings: dict[str, Any], folder: Path, feedback: Feedback) -> Report:
    DetectJob("", "", str(folder), **settings)  # type: ignore[arg-type]  # refuses bad settings before a download
    with result_workspace(folder) as workspace:
        job = DetectJob(out=str(folder), **{**settings, **pair.options(workspace, feedback)})
        with replacing(folder):
            return run_job(job, feedback)


def preview(
    pair: PairInput, settings: dict[str, Any], view: QgsReferencedRectangle, feedback: Feedback
) -> Report:
    options = pair.options(session_workspace(), feedback, view)
    return run_job(DetectJob(out=str(temporary_folder("preview")), **{**settings, **options}), feedback)


def apply_threshold(job: ThresholdJob, feedback: Feedback) -> Report:
    with released(Path(job.folder, name) for name in (CHANGE, POLYGONS)):
        return run_job(job, feedback)
