"""A training as the Train page and the algorithm both run it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..imaf_core.events import Feedback
from ..imaf_core.jobs.training import TrainJob
from . import user_models, worker
from .layers.labelled import LabelledInput
from .layers.workspace import session_workspace

_SECONDS_TO_SAVE = 90  # after Stop, for the last step, a validation and the export of a large network


def train(inputs: Sequence[LabelledInput], options: dict[str, Any], feedback: Feedback) -> dict[str, Any]:
    """Blocks until the model is saved and listed. A cancel keeps the best model so far."""
    workspace = session_workspace()
    pairs = tuple(labelled.pair(workspace, feedback) for labelled in inputs)
    result = worker.run_job(TrainJob(pairs=pairs, **options), feedback, _SECONDS_TO_SAVE)
    user_models.add(result["path"])
    return result
