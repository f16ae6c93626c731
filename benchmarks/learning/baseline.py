"""Trains FC-Siam-diff with a bundled model's scenes and recipe, and scores it on the test scenes.

python -m benchmarks.learning.baseline MODEL MINUTES WORK --levir DIR --oscd DIR --sztaki DIR
"""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace

from .packs import PACK_OF, SZTAKI_CROP, add_data_arguments, pack_all
from .plans import PLANS
from .trials import Part, pooled, run_trials

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=PLANS)
    parser.add_argument("minutes", type=float)
    add_data_arguments(parser)
    arguments = parser.parse_args()
    pack_all(arguments)
    model, work = arguments.model, arguments.work
    test = Part(f"{PACK_OF[model]}-test", crop=SZTAKI_CROP if model == "aerial" else None)
    final = PLANS[model].final
    trial = replace(
        final,
        recipe=(final.start or final).recipe,
        name=f"{model}-peer",
        network="peer",
        start=None,
        mined=False,
        steps=sys.maxsize,
        minutes=arguments.minutes,
        scored_on=(test,),
    )
    run_trials([trial], work, workers=2)
    for scene in ("Szada/1", "Tiszadob/3") if model == "aerial" else (None,):
        (threshold, best), (_, at_half) = (pooled([trial], work, given, scene) for given in (None, 0.5))
        print(
            f"{scene or model}: F1 {at_half.f1:.1%} at 0.5; with hindsight, {best.f1:.1%} at {threshold:.2f}"
        )
