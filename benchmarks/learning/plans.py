"""How each bundled model is trained, and on which held-out scenes its threshold is chosen."""

from __future__ import annotations

from dataclasses import dataclass, replace

from imaf_core.models.bundled_cards import CARDS

from . import recipes
from .packs import PACK_OF
from .trials import FOLDS, Part, Trial


@dataclass(frozen=True)
class Plan:
    final: Trial
    folds: list[Trial]  # trained alike, but without the scenes that they are scored on


def joint(fold: int | None) -> Trial:
    """All three sets together, without the held-out scenes of any."""
    parts = (
        Part("levir-train", zoom=1 / 4),
        Part("sztaki-train", fold=fold),
        Part("sztaki-train", zoom=1 / 3, fold=fold),
        Part("oscd-rgb-train", fold=fold),
    )
    return Trial(f"joint-{fold}", parts, recipes.SENSORS, 2000 if fold is None else 1500)


def _small_changes(model: str) -> Plan:
    recipe = recipes.SENSORS if model == "sentinel2" else recipes.SPLICED  # the better in cross-validation

    def trial(fold: int | None, steps: int) -> Trial:
        part = Part(f"{PACK_OF[model]}-train", fold=fold)
        scored_on = () if fold is None else (part.held_out(),)
        name, bands = f"{model}-final-{fold}", CARDS[model].bands
        return Trial(name, (part,), recipe, steps, scored_on, bands, start=joint(fold))

    return Plan(trial(None, 3000), [trial(fold, 700) for fold in range(FOLDS)])


def _buildings() -> Plan:
    train, validation, town = Part("levir-train"), Part("levir-val"), Part("town-train")
    villages = Part("sztaki-train", fold=0, only_unchanged=True)
    first = Trial("buildings-first", (train, town, villages), recipes.BUILDINGS, 19_631, (validation,))
    parts = (train, replace(validation, repeats=2), town)
    return Plan(Trial("buildings-final", parts, recipes.BUILDINGS_FINISH, 4437, start=first, seed=1), [first])


PLANS = {model: _buildings() if model == "buildings" else _small_changes(model) for model in CARDS}
