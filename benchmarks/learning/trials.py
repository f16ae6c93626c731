"""A trial is one training, as data. Trials run side by side, and each leaves its weights and its scores."""

from __future__ import annotations

import json
import multiprocessing
import traceback
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file, save

from imaf_core.metrics import Confusion
from imaf_core.models.torch_engine import working_gpu
from imaf_core.networks.base import RGB, ChangeNetwork
from imaf_core.training.loop import fit
from imaf_core.training.recipes import Recipe
from imaf_core.training.scenes import UNKNOWN, Scene
from imaf_core.training.starting import new_network
from imaf_core.training.validation import Validation, choose_threshold
from imaf_core.whole_files import write_atomically

from .mining import around_false_alarms
from .packs import read_pack

FOLDS = 2


@dataclass(frozen=True)
class Part:
    """Some scenes of a pack."""

    pack: str
    zoom: float = 1.0
    fold: int | None = None  # every scene but those of this fold
    only_unchanged: bool = False  # its changes are of another kind, so they count as unknown
    repeats: int = 1
    crop: tuple[int, int] | None = None  # only this many rows and columns, from the top left, are known

    def held_out(self) -> Part:
        return replace(self, fold=None if self.fold is None else 1 - self.fold, repeats=1)


@dataclass(frozen=True)
class Trial:
    name: str
    parts: tuple[Part, ...]
    recipe: Recipe
    steps: int
    scored_on: tuple[Part, ...] = ()  # with its last weights
    bands: tuple[str, ...] = RGB
    network: str = "imaf-fast"
    start: Trial | None = None
    seed: int = 0
    minutes: float | None = None
    fine: bool = False  # IMAF-fast's setting
    mined: bool = False  # a third of the ground is where the starting network raises false alarms


def run_trials(trials: Sequence[Trial], work: Path, workers: int) -> None:
    """Runs each trial that has no result in `work` yet, after the one it starts from. One may fail alone."""
    waiting: dict[str, Trial] = {}

    def add(trial: Trial) -> None:
        if not is_done(trial, work):
            if trial.start:
                add(trial.start)
            waiting.setdefault(trial.name, trial)

    for trial in trials:
        add(trial)
    running: set[Future] = set()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        while True:
            ready = [t for t in waiting.values() if not t.start or is_done(t.start, work)]
            for trial in ready[: workers - len(running)]:
                running.add(pool.submit(_run, waiting.pop(trial.name), work, workers))
            if not running:
                return
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in finished:
                if error := future.exception():
                    traceback.print_exception(error)


def is_done(trial: Trial, work: Path) -> bool:
    return (work / f"{trial.name}.json").exists()


def trained(trial: Trial, work: Path) -> ChangeNetwork:
    network = _untrained(replace(trial, recipe=replace(trial.recipe, imagenet=False)))
    network.load_state_dict(load_file(work / f"{trial.name}.weights"))
    return network.eval()


def pooled(
    trials: Sequence[Trial], work: Path, threshold: float | None = None, scene: str | None = None
) -> tuple[float, Confusion]:
    """The best threshold, or the given one, and its result on all that these trials were scored on."""
    return choose_threshold(counts_of(trials, work, scene), threshold)


def counts_of(trials: Sequence[Trial], work: Path, scene: str | None = None) -> np.ndarray:
    """As `Validation.count` gives them, summed over the scenes."""
    results = [json.loads((work / f"{trial.name}.json").read_text()) for trial in trials]
    counts = [own for result in results for name, own in result["counts"].items() if scene in (None, name)]
    return np.sum(counts, 0)


@cache
def scenes_of(part: Part, work: Path, bands: tuple[str, ...] = RGB) -> list[Scene]:
    pairs = read_pack(work / f"{part.pack}.npz", bands)
    if part.fold is not None:
        # Dealt out by their amount of change, so that the folds are alike in it.
        ranked = sorted(pairs, key=lambda pair: -np.count_nonzero(pair.label == 1))
        pairs = [pair for rank, pair in enumerate(ranked) if (rank + 1) // 2 % FOLDS != part.fold]
    if part.only_unchanged:
        near = [cv2.dilate(pair.label, np.ones((9, 9), np.uint8)) > 0 for pair in pairs]
        pairs = [replace(p, label=(n * UNKNOWN).astype(np.uint8)) for p, n in zip(pairs, near, strict=True)]
    if part.crop:
        pairs = [pair.known_within(*part.crop) for pair in pairs]
    return [(pair if part.zoom == 1 else pair.resized(part.zoom)).scene() for pair in pairs] * part.repeats


def _untrained(trial: Trial) -> ChangeNetwork:
    torch.manual_seed(trial.seed)
    if trial.network == "peer":
        from .peer import Peer  # TorchGeo is needed for this alone

        return Peer(trial.bands)
    return new_network(trial.network, trial.bands, trial.seed, trial.recipe.imagenet, fine=trial.fine)


def _run(trial: Trial, work: Path, workers: int) -> None:
    torch.set_num_threads(max(multiprocessing.cpu_count() // workers, 1))
    cv2.setNumThreads(1)
    device = working_gpu() or "cpu"
    if trial.start:
        network = trained(replace(trial.start, fine=trial.fine), work)
        network.change_bands(trial.start.bands, trial.bands)
    else:
        network = _untrained(trial)
    scenes = [scene for part in trial.parts for scene in scenes_of(part, work, trial.bands)]
    if trial.mined:
        scenes += around_false_alarms(network, scenes)
    run = fit(
        network,
        scenes,
        [],
        trial.recipe,
        steps=trial.steps,
        minutes=trial.minutes,
        seed=trial.seed,
        device=device,
    )
    weights = {name: tensor.contiguous().clone() for name, tensor in network.state_dict().items()}
    write_atomically(work / f"{trial.name}.weights", save(weights))
    network.to(device)
    counts = {
        scene.name: Validation([scene], network, device=device, pixels=1e9).count(network)[0].tolist()
        for part in trial.scored_on
        for scene in scenes_of(part, work, trial.bands)
    }
    result = {"seconds": run.seconds, "steps": run.steps, "counts": counts}
    write_atomically(work / f"{trial.name}.json", json.dumps(result).encode())
    print(f"{trial.name}: {run.steps} steps in {run.seconds:.0f} s", flush=True)
