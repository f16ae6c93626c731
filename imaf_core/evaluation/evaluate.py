"""`imaf evaluate`: runs the real detection on each pair of a data set, and scores what it writes."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from ..cards import read_card
from ..errors import InputError
from ..events import Event, Feedback, Note, Progress
from ..jobs.detection import CHANGE, DetectJob
from ..jobs.training import ERROR_MAP, EvaluateJob, LabelledPair
from ..messages import Message
from ..rasters.bands import RGB
from ..rasters.files import open_raster
from ..rasters.grid import Grid
from ..rasters.pair import open_dates
from ..training.datasets import DataSet, read_data_set, with_settings
from ..training.label_values import Coding
from ..training.labels import Labels, RasterLabel, places_on
from . import results
from .comparison import parse_crop, score_map
from .score import Score

describe = results.describe


def run(job: EvaluateJob, feedback: Feedback) -> dict[str, Any]:
    parse_crop(job.crop)
    data = read_data_set(job.data, rgb=job.model != "auto" and set(read_card(job.model).bands) == set(RGB))
    split, pairs = _chosen(data, job)
    feedback.stage(Message("Reading the labels"), 0, 0)
    labels = Labels((pair.label for pair in pairs), job, feedback)
    scores, models, uses = {}, {}, Counter(pair.label for pair in pairs)
    with results.result_files(job.out, [job.data, *(pair.label for pair in pairs)]) as folder:
        feedback.stage(Message("Detecting and scoring"), 0, 1)
        for number, pair in enumerate(pairs):
            inner = _feedback_for(number, len(pairs), feedback)
            error_map = folder and _error_map_path(folder, pair.name)
            scores[pair.name], report = _score(job, pair, labels, error_map, inner, uses[pair.label] > 1)
            models[report["model"]["name"]] = {
                "sha256": report["model"]["sha256"],
                "threshold": report["settings"]["threshold"],
            }
        return results.summarise(
            scores,
            folder,
            data=data.name,
            split=split,
            models=models,
            crop=job.crop,
            folder=job.out and str(Path(job.out).absolute()),
        )


def _chosen(data: DataSet, job: EvaluateJob) -> tuple[str, list[LabelledPair]]:
    split = job.split
    if split == "auto":
        split = next((name for name in ("test", "val") if data.split(name)), "all")
    pairs = data.pairs if split == "all" else data.split(split)
    if not pairs:
        raise InputError("{data} has no {split} pairs. Choose another split.", data=job.data, split=split)
    return split, [with_settings(pair, job, job.pixel_size) for pair in pairs]


def _score(
    job: EvaluateJob,
    pair: LabelledPair,
    labels: Labels,
    error_map: Path | None,
    feedback: Feedback,
    shares_label: bool,
) -> tuple[Score, dict[str, Any]]:
    with open_dates(pair.before, pair.after, feedback) as dates:
        places = places_on(pair, *dates)
    with (
        labels.open(pair.label, pair.area, places, pair.after.path) as reference,
        tempfile.TemporaryDirectory(prefix="imaf-") as result,
    ):
        settings: dict[str, Any] = {**job.settings(), "pixel_size": pair.pixel_size}
        report = DetectJob(pair.before, pair.after, result, **settings).run(feedback)
        change = str(Path(result, CHANGE))
        with open_raster(change) as raster:
            predicted = RasterLabel(raster, Grid.of(raster), Coding())
            grid = reference.grid or Grid.of(raster)
            score = score_map(predicted, reference, grid, feedback.child(), parse_crop(job.crop), error_map)
        # One layer of polygons may serve many pairs, and need not have changes on each.
        is_misplaced = reference.lies_off(grid) and not shares_label
    if score.is_empty or is_misplaced:
        raise InputError(
            "{prediction} and {reference} have no pixel in common. Check their CRS and the area.",
            prediction=pair.after.path,
            reference=pair.label,
        )
    return score, report


def _feedback_for(number: int, count: int, feedback: Feedback) -> Feedback:
    """Passes on one pair's progress as part of the whole, and each warning once."""

    said = {str(note.message) for note in feedback.notes}

    def listen(event: Event) -> None:
        if isinstance(event, Progress):
            feedback.advance((number + event.fraction) / count)
        elif isinstance(event, Note) and event.warning and str(event.message) not in said:
            feedback.say(event)

    return feedback.child(listen)


def _error_map_path(folder: Path, name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "_", name)[:100]
    while (folder / f"{stem}-{ERROR_MAP}").exists():
        stem += "_"
    return folder / f"{stem}-{ERROR_MAP}"
