"""What each lever gives, by cross-validation on a model's training scenes alone.

python -m benchmarks.learning.levers WORK --levir DIR --oscd DIR --sztaki DIR [--models NAME ...]
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from imaf_core.metrics import Confusion
from imaf_core.networks.base import ChangeNetwork
from imaf_core.training.validation import Validation, choose_threshold

from . import recipes
from .packs import add_data_arguments, pack_all
from .plans import PLANS
from .trials import Trial, counts_of, run_trials, scenes_of, trained

MODELS = ("satellite-rgb", "sentinel2", "aerial")
# Each is a change to a plain trial of 700 steps, which starts from the training on all three sets.
_LEVERS: dict[str, dict] = {
    "random": {"recipe": replace(recipes.PLAIN, imagenet=False, encoder_rate=1.0), "start": None},
    "imagenet": {"recipe": recipes.PLAIN, "start": None},
    "sensors": {"recipe": recipes.SENSORS, "start": None},
    "joint": {"recipe": recipes.SENSORS},
    "spliced": {},
    "longer": {"steps": 2100},
}


def ladder(model: str) -> dict[str, list[Trial]]:
    """Each lever's folds. The last two are the stages of the bundled model."""
    mined = PLANS[model].folds
    first = [trial.start for trial in mined if trial.start]
    plain = [replace(trial, recipe=recipes.SPLICED, steps=700, fine=False) for trial in first]
    rungs = {
        lever: [replace(trial, name=f"{model}-{lever}-{fold}", **change) for fold, trial in enumerate(plain)]
        for lever, change in _LEVERS.items()
    }
    return rungs | {"fine or wide": first, "mined": mined}


class Averaged(ChangeNetwork):
    """The mean probability of some networks, each on some flips of its input."""

    def __init__(self, networks: Sequence[ChangeNetwork], flips: Sequence[tuple[int, ...]] = ((),)) -> None:
        super().__init__()
        self.networks, self.flips = torch.nn.ModuleList(networks), flips
        self.tiling, self.size_multiple = max((n.tiling for n in networks), key=lambda t: t.step), 64

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        votes = [
            network(before.flip(axes), after.flip(axes)).flip(axes).float().sigmoid()
            for network in self.networks
            for axes in self.flips
        ]
        return torch.stack(votes).mean(0).logit(1e-6)


def averaged_counts(rungs: Sequence[list[Trial]], work: Path, **options: tuple) -> np.ndarray:
    counts = []
    for trials in zip(*rungs, strict=True):
        network = Averaged([trained(trial, work) for trial in trials], **options)
        scenes = scenes_of(trials[0].scored_on[0], work, trials[0].bands)
        counts.append(Validation(scenes, network, pixels=1e9).count(network)[0])
    return np.sum(counts, 0)


def average_precision(counts: np.ndarray) -> float:
    """The area under the curve of precision against recall, which is steadier than the best F1."""
    false_alarms, hits = counts[:, ::-1].cumsum(1)
    return float(np.sum(np.diff(hits, prepend=0) / hits[-1] * hits / np.maximum(hits + false_alarms, 1)))


def _percent(confusion: Confusion) -> str:
    return f"{100 * (confusion.f1 or 0):.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--workers", type=int, default=2, help="trainings at once")
    arguments = parser.parse_args()
    pack_all(arguments)
    for model in arguments.models:
        rungs, work = ladder(model), arguments.work
        run_trials([trial for trials in rungs.values() for trial in trials], work, arguments.workers)
        table = {lever: counts_of(trials, work) for lever, trials in rungs.items()}
        table["flips"] = averaged_counts([rungs["mined"]], work, flips=((), (-1,), (-2,), (-2, -1)))
        table["ensemble"] = averaged_counts([rungs[name] for name in ("mined", "longer", "spliced")], work)
        print(model)
        for lever, counts in table.items():
            (threshold, best), (_, at_half) = (choose_threshold(counts, given) for given in (None, 0.5))
            print(
                f"  {lever:13} F1 {_percent(at_half)} at 0.5, and {_percent(best)} at {threshold:.2f}; "
                f"average precision {100 * average_precision(counts):.1f}",
                flush=True,
            )
