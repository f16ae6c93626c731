"""The training loop: a network, some scenes, a recipe and a budget in; the best weights out."""

from __future__ import annotations

import contextlib
import hashlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import Cancelled, InputError
from ..events import Feedback, Measurement
from ..models.normalisation import SCENE
from ..networks import ChangeNetwork
from .learner import Learner
from .recipes import Recipe
from .resuming import Run, load_state, save_state
from .sampling import Sampler
from .scenes import Scene
from .validation import Validation

_VALIDATIONS = 10  # in a run, besides one after each epoch of a recipe that stops early
_VALIDATION_SHARE = 0.12  # of a time budget, at most
_POINTS = 100  # on the training curve
_SAVE_SECONDS = 20.0


def fit(
    network: ChangeNetwork,
    train: Sequence[Scene],
    validation: Sequence[Scene],
    recipe: Recipe,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    normalisation: str = SCENE,
    score_start: bool = False,
    teacher: nn.Module | None = None,
    state_path: Path | None = None,
    feedback: Feedback | None = None,
) -> Run:
    """Trains `network` in place, and leaves it on the CPU with the weights that `Run.best` scores.

    The run ends with `minutes`, `steps` or the recipe's epochs, whichever comes first, or on
    `feedback.cancel()`. Without validation scenes the last weights are kept. With `score_start` the starting
    weights compete too. The state is saved to `state_path` as it goes, and a like call resumes from there.
    """
    began, feedback = time.monotonic(), feedback or Feedback()
    sampler = Sampler(train, recipe, seed, device)
    epoch = math.ceil(sampler.epoch_patches / recipe.batch)
    most_steps = min(steps or math.inf, recipe.epochs * epoch or math.inf)
    seconds = minutes * 60 if minutes else math.inf
    if most_steps == seconds == math.inf:
        raise ValueError("This recipe needs minutes or steps")
    learner = Learner(network, recipe, device, normalisation, teacher)
    judge = _Judge(
        learner, Validation(validation, network, recipe, normalisation=normalisation, device=device)
    )
    identity = _identity(network, [*train, *validation], recipe, seed, steps) if state_path else ""

    run = Run(recipe.batch)
    if state_path and (state := load_state(state_path, identity, learner)):
        run, judge.best_weights = state
        began -= run.seconds
        feedback.note("Resuming the interrupted training from step {step}.", step=run.steps)

    def progress() -> float:
        run.seconds = time.monotonic() - began
        return max(run.steps / most_steps, (run.seconds + judge.seconds) / seconds)

    pending: list[Tensor] = []
    saved = time.monotonic()
    reported = validated = progress()
    try:
        if score_start and not run.steps:
            _record(run, judge.consider(run, feedback), feedback)
            run.start = run.best
        done = min(progress(), 0.5) if not run.steps else progress()  # however slow the start, take a step
        while done < 1:
            feedback.advance(done)
            pending += _step(run, sampler, learner, done, feedback)
            done = progress()
            gap = max(1 / _VALIDATIONS, judge.seconds / _VALIDATION_SHARE / seconds)
            due = done >= 1 or (done - validated >= gap and 1 - done > gap / 2)
            due |= bool(recipe.patience) and run.steps % epoch == 0
            if pending and (due or done - reported >= 1 / _POINTS):
                values = _training_figures(pending, run) | (judge.consider(run, feedback) if due else {})
                _record(run, values | {"epoch": run.steps / epoch}, feedback)
                pending, reported, validated = [], done, done if due else validated
                if due and run.best and 0 < recipe.patience * epoch <= run.steps - run.best_step:
                    run.stopped = "early"
                    break
            if state_path and time.monotonic() - saved > _SAVE_SECONDS:
                save_state(state_path, identity, run, learner, judge.best_weights)
                saved = time.monotonic()
    except Cancelled:
        run.stopped = "cancelled"
        if run.steps and (run.best is None or judge.seconds < 1):
            _record(run, judge.consider(run, Feedback()), feedback)

    network.load_state_dict(judge.best_weights or learner.average.state_dict())
    network.zero_grad()
    network.cpu().eval().checkpointing = False
    progress()
    return run


class _Judge:
    """Validates, and keeps the best weights so far."""

    def __init__(self, learner: Learner, validation: Validation) -> None:
        self.learner, self.validation = learner, validation
        self.best_weights: dict[str, Tensor] = {}
        self.seconds = 0.0  # that the last validation took

    def consider(self, run: Run, feedback: Feedback) -> dict[str, float]:
        if not self.validation.windows:
            return {}
        began, recipe, network = time.monotonic(), self.learner.recipe, self.learner.average
        score = self.validation.score(network, None if recipe.calibrate else 0.5, feedback.check_cancelled)
        if not math.isfinite(score.loss):
            raise _diverged(run)
        best = run.best
        # F1 cannot tell weights apart where nothing is found, so the loss breaks a tie.
        by_f1 = recipe.keep == "f1" and best and score.f1 != best.f1
        if best is None or (score.f1 > best.f1 if by_f1 else score.loss < best.loss):
            run.best, run.best_step = score, run.steps
            self.best_weights = {
                name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()
            }
        self.seconds = time.monotonic() - began
        accuracy = score.confusion.figures()["overall_accuracy"] or 0.0
        return {"validation_loss": score.loss, "validation_f1": score.f1, "validation_accuracy": accuracy}


def _step(run: Run, sampler: Sampler, learner: Learner, done: float, feedback: Feedback) -> list[Tensor]:
    """The step's figures, or none if the GPU's memory ran out and the batch was halved instead."""
    seed = (sampler.seed * 1_000_003 + run.steps) % 2**63
    torch.default_generator.manual_seed(seed)
    if learner.device != "cpu":
        torch.get_device_module(learner.device).manual_seed(seed)
    with contextlib.suppress(torch.OutOfMemoryError):
        began = time.monotonic()
        planes = sampler.fetch(run.steps, run.batch)
        cutting_seconds = time.monotonic() - began
        figures = learner.step(planes, run.steps, done)
        run.data_seconds += cutting_seconds + learner.augmentation_seconds
        run.steps += 1
        return [figures]
    if run.batch == 1:
        raise InputError("The GPU has too little free memory to train. Close other programs, or use the CPU.")
    run.batch //= 2
    feedback.note("The batch was cut to {size} patches to fit the GPU's memory.", size=run.batch)
    return []


def _training_figures(pending: list[Tensor], run: Run) -> dict[str, float]:
    loss, accuracy = torch.stack(pending).mean(0).tolist()
    if not math.isfinite(loss):
        raise _diverged(run)
    return {"loss": loss, "accuracy": accuracy}


def _record(run: Run, values: dict[str, float], feedback: Feedback) -> None:
    run.history.append({"step": run.steps, "seconds": run.seconds, **values})
    feedback.emit(Measurement(run.history[-1]))


def _diverged(run: Run) -> InputError:
    return InputError(
        "The training diverged by step {step}: its loss is no longer a number. Use a lower learning rate.",
        step=run.steps,
    )


def _identity(network: ChangeNetwork, scenes: Sequence[Scene], *settings: object) -> str:
    """Tells a run from one with other starting weights, data or settings, whose state it must not resume."""
    digest = hashlib.sha256(repr((network.name, network.settings, settings)).encode())
    for parameter in network.parameters():
        digest.update(parameter.detach().cpu().numpy().tobytes())
    for scene in scenes:
        stride = max(scene.label.shape[0] // 16, 1)
        for part in (scene.label, scene.before[:, ::stride], scene.after[:, ::stride]):
            for row in part:
                digest.update(row.tobytes())
    return digest.hexdigest()
