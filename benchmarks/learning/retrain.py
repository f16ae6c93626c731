"""Trains bundled models from the public data sets, scores them on the test scenes, and replaces their files.

python -m benchmarks.learning.retrain WORK --levir DIR --oscd DIR --sztaki DIR [--models NAME ...]

What is finished in WORK is not done again, so the training may happen on a GPU elsewhere (`--train-only`).
"""

from __future__ import annotations

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

import imaf_core
from imaf_core.cards import BUNDLED, model_path
from imaf_core.models.bundled_cards import CARDS
from imaf_core.models.checkpoint import save_checkpoint

from .packs import PACK_OF, add_data_arguments, pack_all
from .plans import PLANS
from .trials import pooled, run_trials, trained


def ship(name: str, work: Path, data: Path | None) -> None:
    plan, path = PLANS[name], model_path(name)
    network = trained(plan.final, work)
    threshold, held_out = pooled(plan.folds, work)
    network.shift_logits(-math.log(threshold / (1 - threshold)))
    training = {"recipe": plan.final.recipe.name, "seed": plan.final.seed, "steps": plan.final.steps}
    card = replace(CARDS[name], figures={"validation_f1": round(held_out.f1 or 0, 4)}, training=training)
    save_checkpoint(path, network, card)
    print(f"{name}: F1 {held_out.f1:.1%} on held-out training scenes at {threshold:.2f}, now moved to 0.5")
    if data:
        result = imaf_core.evaluate(data, model=name)
        (work / f"{name}-test.json").write_text(json.dumps(result, indent=1))
        tested = {f"test_{key}": round(result["pooled"][key], 4) for key in ("f1", "precision", "recall")}
        save_checkpoint(path, network, replace(card, figures=card.figures | tested))
        print(f"{name}: {tested}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--models", nargs="+", choices=BUNDLED, default=BUNDLED)
    parser.add_argument("--workers", type=int, default=2, help="trainings at once")
    parser.add_argument("--train-only", action="store_true")
    arguments = parser.parse_args()
    pack_all(arguments)
    plans = [PLANS[name] for name in arguments.models]
    run_trials(
        [trial for plan in plans for trial in (plan.final, *plan.folds)], arguments.work, arguments.workers
    )
    for name in () if arguments.train_only else arguments.models:
        ship(name, arguments.work, getattr(arguments, PACK_OF[name].removesuffix("-rgb")))
