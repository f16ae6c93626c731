"""`imaf assess`: one map of change against its reference."""

from __future__ import annotations

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..detection.report import stored_path
from ..errors import InputError
from ..events import Feedback
from ..jobs import Source
from ..jobs.detection import CHANGE
from ..jobs.training import ERROR_MAP, AssessJob, LabelSettings
from ..messages import Message
from ..rasters.date import Date
from ..rasters.files import is_local, open_raster
from ..rasters.grid import Grid
from ..rasters.vectors import is_vector
from ..report_format import read_report
from ..training.labels import Labels, stored_grid
from . import results
from .comparison import parse_crop, score_map

describe = results.describe


def run(job: AssessJob, feedback: Feedback) -> dict[str, Any]:
    crop = parse_crop(job.crop)
    prediction = (
        str(Path(job.prediction, CHANGE)) if Path(job.prediction, CHANGE).is_file() else job.prediction
    )
    feedback.stage(Message("Reading the labels"), 0, 0)
    places = [_grid_of(path) for path in (prediction, job.reference) if not is_vector(path)][:1]
    if not places:
        raise InputError(
            "{prediction} and {reference} are both polygons. Give one as a raster, such as change.tif.",
            prediction=prediction,
            reference=job.reference,
        )
    if Path(prediction).name == CHANGE:
        places += _grids_of_dates(Path(prediction).parent, feedback)
    predictions, references = (
        Labels([prediction], LabelSettings(), feedback),
        Labels([job.reference], job, feedback),
    )
    with (
        predictions.open(prediction, None, places, job.reference) as predicted,
        references.open(job.reference, job.area, places, prediction) as reference,
        results.result_files(job.out, (prediction, job.reference, job.area)) as folder,
    ):
        feedback.stage(Message("Scoring"), 0.1, 1)
        grid = reference.grid or places[0]
        score = score_map(predicted, reference, grid, feedback, crop, folder and folder / ERROR_MAP)
        if score.is_empty or predicted.lies_off(grid) or reference.lies_off(grid):
            raise InputError(
                "{prediction} and {reference} have no pixel in common. Check their CRS and the area.",
                prediction=prediction,
                reference=job.reference,
            )
        return results.summarise(
            {Path(stored_path(job.prediction)).name: score},
            folder,
            prediction=stored_path(prediction),
            reference=stored_path(job.reference),
            crop=job.crop,
            folder=job.out and str(Path(job.out).absolute()),
        )


def _grid_of(path: str) -> Grid:
    with open_raster(path) as dataset:
        return Grid.of(dataset)


def _grids_of_dates(result: Path, feedback: Feedback) -> list[Grid]:
    """A reference without georeferencing may lie on either date that a result was made from."""
    grids = []
    with suppress(InputError):
        inputs = read_report(result)["inputs"]
        for stored in (inputs["after"], inputs["before"]):
            if is_local(stored["path"]):
                with closing(Date(Source(stored["path"], crs=stored["crs"]), feedback)) as date:
                    grids.append(stored_grid(date))
    return grids
