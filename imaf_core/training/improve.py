"""`imaf improve`: fine-tunes a result's model on the decisions of its review."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import random
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import review_format
from ..cards import ModelCard, model_path, read_card
from ..errors import Cancelled, InputError
from ..events import Feedback
from ..jobs import Source
from ..jobs.training import ImproveJob
from ..messages import Message
from ..rasters.pair import Pair, open_pair
from ..report_format import read_report
from .budget import READING, Budget
from .label_values import UNKNOWN
from .review_label import ReviewLabel
from .workshop import ModelFile, joined, require_torch, training_device

if TYPE_CHECKING:
    from ..networks import ChangeNetwork
    from .cache import Store
    from .resuming import Run
    from .scenes import Scene

_SAVING_SECONDS = 1.5
_MOST_STEPS = 150  # more gain little on the reviewed scene, and cost what the model knew
_LEARNT_SHARE = 0.45  # of the way from the starting weights to the fine-tuned ones


def run(job: ImproveJob, feedback: Feedback) -> dict[str, Any]:
    budget = Budget(job.minutes or (None if job.steps else 1))
    report = read_report(job.folder)
    model, review = _starting_model(report), Path(job.folder, review_format.FILE)
    counts = review_format.count_decisions(review)
    decisions = sum(counts.values()) - counts[review_format.NO_INTEREST]
    if not decisions:
        raise InputError(
            "The review of {folder} has nothing to learn from yet. Accept, reject or draw some changes.",
            folder=job.folder,
        )
    require_torch()
    file, card, settings = ModelFile(job.out), read_card(str(model)), report["settings"]
    feedback.stage(Message("Reading the imagery"), 0, 0)
    before, after = (
        given or _stored(report["inputs"][key])
        for key, given in (("before", job.before), ("after", job.after))
    )
    with file.working():
        with open_pair(
            before, after, feedback.child(), card, pixel_size=settings["pixel_size"], align=settings["align"]
        ) as pair:
            from ..models.checkpoint import load_network
            from .cache import Store

            scenes = _scenes(pair, review, card, Store(file.resume), budget, feedback)
        network = load_network(model)
        feedback.stage(Message("Learning from the review"), 0.03, 0.98)
        finished = _fine_tune(network, scenes, card, job, budget, feedback)
        card = file.save(network, _improved(card, file.path.stem, decisions, finished.steps, job.seed))
    return {
        "path": str(file.path),
        "name": card.name,
        "decisions": decisions,
        "steps": finished.steps,
        "stopped": finished.stopped,
        "seconds": round(budget.seconds, 1),
    }


def describe(result: dict[str, Any]) -> str:
    return "Saved {path}, fine-tuned on {decisions:,} decisions in {seconds:.0f} s.".format(**result)


def _starting_model(report: dict[str, Any]) -> Path:
    used = report["model"]
    if used["path"] is None:
        raise InputError(
            "irmad has no weights to improve: it fits each pair anew. Export the accepted changes, draw "
            "those that it missed in one area, and train a model on them on the settings' Train page."
        )
    # The result may have moved with its model inside, and a bundled model moves with the installation.
    for path in (
        Path(used["path"]),
        Path(report["folder"], Path(used["path"]).name),
        model_path(used["name"]),
    ):
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == used["sha256"]:
            return path
    raise InputError(
        "The model of this result, {path}, is gone or has changed. Detect again into the same folder, "
        "which keeps the review.",
        path=used["path"],
    )


def _stored(date: dict[str, Any]) -> Source:
    return Source(date["path"], date["band_mapping"], date["mask"], date["crs"], date["nodata"], date["name"])


def _scenes(
    pair: Pair, review: Path, card: ModelCard, store: Store, budget: Budget, feedback: Feedback
) -> list[Scene]:
    from .cache import LEAST_PIECES, cache_scene

    label = ReviewLabel(review, pair.grid)
    windows = list(label.windows())
    random.Random(0).shuffle(windows)  # nosec B311
    scenes: list[Scene] = []
    in_time = budget.take(windows, READING, lambda: len(scenes) >= LEAST_PIECES)
    for number, window in enumerate(in_time):
        feedback.advance(number / len(windows))
        scene = cache_scene(pair, window, label.read(window), card, store)
        scenes += [scene] if (scene.label != UNKNOWN).any() else []
    if not scenes:
        raise InputError(
            "No decision in {review} lies on this result's imagery. Review some of its changes.",
            review=review,
        )
    budget.warn_of_unread_data(feedback)
    return scenes


def _fine_tune(
    network: ChangeNetwork,
    scenes: list[Scene],
    card: ModelCard,
    job: ImproveJob,
    budget: Budget,
    feedback: Feedback,
) -> Run:
    """To keep what it knew, the model is its own teacher on unreviewed pixels, and moves only part way."""
    from .loop import fit
    from .recipes import FINE_TUNE

    teacher = copy.deepcopy(network)
    finished = fit(
        network,
        scenes,
        [],
        dataclasses.replace(FINE_TUNE, learning_rate=3e-4, teacher_weight=0.1),
        minutes=budget.minutes_left(reserved_seconds=_SAVING_SECONDS),
        steps=job.steps or _MOST_STEPS,
        seed=job.seed,
        device=training_device(job.device, job.threads),
        normalisation=card.normalisation,
        teacher=teacher,
        feedback=feedback,
    )
    if not finished.steps:
        raise Cancelled
    for tuned, first in zip(network.state_dict().values(), teacher.cpu().state_dict().values(), strict=True):
        if tuned.is_floating_point():
            tuned.lerp_(first, 1 - _LEARNT_SHARE)
    return finished


def _improved(card: ModelCard, name: str, decisions: int, steps: int, seed: int) -> ModelCard:
    """The starting model's figures no longer hold."""
    return dataclasses.replace(
        card,
        name=name,
        training_data=joined(card.training_data, f"a review of {decisions} decisions"),
        figures={},
        training={"recipe": "improve", "seed": seed, "steps": steps, "init": card.name},
    )
