"""What each lever gives, by cross-validation on a model's training scenes alone.

python -m benchmarks.learning.levers WORK --levir DIR --oscd DIR --sztaki DIR [--model NAME]
"""

from __future__ import annotations

import argparse
from dataclasses import replace

from . import recipes
from .packs import add_data_arguments, pack_all
from .plans import PLANS
from .trials import Trial, pooled, run_trials

# Each is a change to the folds of the model's plan.
LEVERS: dict[str, dict] = {
    "random": {"recipe": replace(recipes.PLAIN, imagenet=False, encoder_rate=1.0), "start": None},
    "imagenet": {"recipe": recipes.PLAIN, "start": None},
    "sensors": {"recipe": recipes.SENSORS, "start": None},
    "joint": {"recipe": recipes.SENSORS},
    "spliced": {"recipe": recipes.SPLICED, "start": None},
    "joint-spliced": {"recipe": recipes.SPLICED},
}


def lever_trials(model: str, lever: str) -> list[Trial]:
    folds = enumerate(PLANS[model].folds)
    return [replace(trial, name=f"{model}-{lever}-{fold}", **LEVERS[lever]) for fold, trial in folds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--model", choices=("satellite-rgb", "sentinel2", "aerial"), default="satellite-rgb")
    parser.add_argument("--workers", type=int, default=2, help="trainings at once")
    arguments = parser.parse_args()
    pack_all(arguments)
    table = {lever: lever_trials(arguments.model, lever) for lever in LEVERS}
    run_trials([trial for trials in table.values() for trial in trials], arguments.work, arguments.workers)
    for lever, trials in table.items():
        (threshold, best), (_, at_half) = (pooled(trials, arguments.work, given) for given in (None, 0.5))
        print(f"{lever:14} F1 {at_half.f1:.1%} at 0.5, and {best.f1:.1%} at {threshold:.2f}")
