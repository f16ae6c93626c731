"""What each lever gives, by cross-validation on training scenes alone. Needs a GPU to finish in minutes.

python -m benchmarks.learning.levers WORK --levir DIR --oscd DIR --sztaki DIR
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from imaf_core.models.bundled_cards import SENTINEL2_BANDS

from . import recipes
from .packs import add_data_arguments, pack_all
from .trials import FOLDS, Part, Trial, is_done, pooled, run_trials

SHORT = 700  # steps


def joint(fold: int | None, steps: int = 1500, **changes: object) -> Trial:
    """All three sets together, without the held-out scenes of any."""
    parts = (
        Part("levir-train", zoom=1 / 4),
        Part("sztaki-train", fold=fold),
        Part("sztaki-train", zoom=1 / 3, fold=fold),
        Part("oscd-rgb-train", fold=fold),
    )
    return replace(Trial(f"joint-{fold}", parts, recipes.SMALL_CHANGES, steps), **changes)  # type: ignore[arg-type]


def small_change_levers(model: str, pack: str, fold: int) -> dict[str, Trial]:
    part = Part(pack, fold=fold)
    plain = Trial("", (part,), recipes.PLAIN, SHORT, scored_on=(part.held_out(),))
    if model == "sentinel2":
        plain = replace(plain, bands=SENTINEL2_BANDS)
    sensors = replace(plain, recipe=recipes.SMALL_CHANGES)
    teacher = replace(sensors, name=f"{model}-teacher-{fold}", network="teacher", settings={"cell": 8})
    teacher = replace(teacher, recipe=replace(teacher.recipe, batch=16))
    levers = {
        "imagenet": plain,
        "sensors": sensors,
        "teacher": teacher,
        "joint": replace(sensors, start=joint(fold)),
        "spliced": replace(plain, recipe=recipes.SPLICED),
        "distilled": replace(plain, recipe=recipes.taught(recipes.SPLICED), teachers=(teacher,)),
        "fine": replace(sensors, settings={"fine": True}, recipe=replace(sensors.recipe, batch=16)),
        "random": replace(plain, recipe=replace(recipes.PLAIN, imagenet=False, encoder_rate=1.0)),
        "longer": replace(sensors, steps=3 * SHORT),
    }
    return {name: replace(trial, name=f"{model}-{name}-{fold}") for name, trial in levers.items()}


def building_levers() -> dict[str, Trial]:
    scored_on = (Part("levir-val"), Part("levir-val", zoom=5 / 3), Part("town-train"))
    plain = Trial("", (Part("levir-train"),), recipes.PLAIN_BUILDINGS, 2000, scored_on)
    pasted = replace(plain, recipe=recipes.BUILDINGS)
    levers = {
        "teacher": replace(pasted, network="teacher", steps=1500),
        "pasted": pasted,
        "sensors": replace(plain, recipe=recipes.BUILDING_SENSORS),
        "imagenet": plain,
        "random": replace(plain, recipe=replace(plain.recipe, imagenet=False, encoder_rate=1.0)),
    }
    return {name: replace(trial, name=f"buildings-{name}") for name, trial in levers.items()}


def all_levers() -> dict[tuple[str, str], list[Trial]]:
    table = {("buildings", name): [trial] for name, trial in building_levers().items()}
    packs = {"satellite-rgb": "oscd-rgb-train", "sentinel2": "oscd-train", "aerial": "sztaki-train"}
    folds = {
        model: [small_change_levers(model, pack, k) for k in range(FOLDS)] for model, pack in packs.items()
    }
    for name in folds["aerial"][0]:
        table |= {(model, name): [fold[name] for fold in folds[model]] for model in packs}
    return table


def report(table: dict[tuple[str, str], list[Trial]], work: Path) -> None:
    for (model, name), trials in sorted(table.items(), key=lambda row: row[0][0]):
        if all(is_done(trial, work) for trial in trials):
            threshold, best = pooled(trials, work)
            parts = range(len(trials[0].scored_on))
            at_half = " ".join(f"{pooled(trials, work, part, 0.5)[1].f1:.1%}" for part in parts)
            print(f"{model:14}{name:12} F1 {best.f1:.1%} at {threshold:.2f}; at 0.5: {at_half}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--workers", type=int, default=8, help="0 only reports the finished trials")
    arguments = parser.parse_args()
    pack_all(arguments)
    table = all_levers()
    if arguments.workers:
        run_trials(
            [trial for trials in table.values() for trial in trials], arguments.work, arguments.workers
        )
    report(table, arguments.work)
