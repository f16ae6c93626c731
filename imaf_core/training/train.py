"""`imaf train`: checks the data and the settings, before the seconds that importing torch takes."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..cards import IRMAD, ModelCard, read_card
from ..errors import InputError
from ..evaluation.results import aligned, percent
from ..events import Feedback
from ..jobs.training import DEFAULT_MINUTES, TrainJob
from ..messages import Message
from .budget import Budget
from .datasets import DataSet, data_set_of, read_data_set, with_settings
from .labels import Labels
from .search import parse_grid
from .survey import find_pieces, reading_card
from .workshop import ModelFile, require_torch

_FIGURES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "iou": "IoU", "threshold": "Threshold"}


def run(job: TrainJob, feedback: Feedback) -> dict[str, Any]:
    has_own_length = job.steps or job.recipe in ("imaf", "ccsnet")
    budget = Budget(job.minutes or (None if has_own_length else DEFAULT_MINUTES))
    require_torch()
    parse_grid(job.search)
    file, start = ModelFile(job.out), _starting_card(job)
    feedback.stage(Message("Checking the labels"), 0, 0)
    data = _data_set(job)
    card = reading_card(data.pairs, start, job.bands, feedback)
    labels = Labels((pair.label for pair in data.pairs), job, feedback)
    # Not named by paths, which QGIS makes anew for each run.
    state = file.state_of({**job.to_json(), "data": None, "pairs": None}, [pair.name for pair in data.pairs])
    budget.recall(state)
    pieces = find_pieces(data.pairs, card, labels, feedback, budget)
    with file.working():
        from .course import Course

        return Course(job, data, card, start, file, budget, feedback).run(pieces, labels, state)


def _starting_card(job: TrainJob) -> ModelCard | None:
    start = read_card(job.init) if job.init else None
    if start is IRMAD:
        raise InputError("irmad has no weights to start from. Choose another model, or start from none.")
    if start and job.network not in ("auto", start.network):
        raise InputError(
            "{model} has the network {own}, not {network}. Set the network to auto, or start from none.",
            model=start.name,
            own=start.network,
            network=job.network,
        )
    is_new_ccsnet = not start and "ccsnet" in (job.network, job.recipe) and job.network in ("auto", "ccsnet")
    if not (is_new_ccsnet or (job.channel_attention and job.spatial_attention and job.position_attention)):
        raise InputError(
            "The attention switches shape a new ccsnet. Choose that network, and start from none."
        )
    return start


def _data_set(job: TrainJob) -> DataSet:
    """Without its test pairs, which are never opened."""
    if bool(job.data) == bool(job.pairs):
        raise InputError("Give either a data set or labelled pairs to train on.")
    data = read_data_set(job.data) if job.data else data_set_of(job.pairs, "")
    if not data.split("train"):
        raise InputError("{data} has no pairs for training, only for validation or testing.", data=job.data)
    pairs = tuple(with_settings(pair, job, job.pixel_size) for pair in data.split("train", "val"))
    return dataclasses.replace(data, pairs=pairs)


def describe(result: dict[str, Any]) -> str:
    lines = []
    if result["search"]:
        rows = [
            [" ".join(f"{name}={value:g}" for name, value in entry["settings"].items()) or "the recipe"]
            + [percent(f1) for f1 in (entry["f1"], entry["deviation"], *entry["folds"])]
            for entry in result["search"]
        ]
        lines += [*aligned([["Cross-validation F1", "Mean", "Deviation", *"12345"], *rows]), ""]
    scored = {"New model": result["validation"], "Starting model": result["start"]}
    if rows := [[name, *(percent(own[key]) for key in _FIGURES)] for name, own in scored.items() if own]:
        lines += [*aligned([["Validation, in percent", *_FIGURES.values()], *rows]), ""]
    return "\n".join(
        [
            *lines,
            f"Saved {result['path']} after {result['steps']:,} steps in {result['seconds']:.0f} s.",
            f"Curves and pictures are in {result['folder']}",
        ]
    )
