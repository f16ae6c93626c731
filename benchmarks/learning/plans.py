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
    fine, bands = model != "aerial", CARDS[model].bands
    recipe = recipes.SATELLITE if fine else recipes.AERIAL

    def trial(fold: int | None, first_steps: int, mined_steps: int) -> Trial:
        part = Part(f"{PACK_OF[model]}-train", fold=fold)
        scored_on = () if fold is None else (part.held_out(),)
        first = Trial(
            f"{model}-first-{fold}",
            (part,),
            recipe,
            first_steps,
            scored_on,
            bands,
            start=joint(fold),
            fine=fine,
        )
        slower = replace(recipe, learning_rate=1e-3)
        return replace(
            first, name=f"{model}-final-{fold}", recipe=slower, steps=mined_steps, start=first, mined=True
        )

    return Plan(trial(None, 1500, 2000), [trial(fold, 500, 400) for fold in range(FOLDS)])


def _buildings() -> Plan:
    train, validation, town = Part("levir-train"), Part("levir-val"), Part("town-train")
    villages = Part("sztaki-train", fold=0, only_unchanged=True)
    first = Trial("buildings-first", (train, town, villages), recipes.BUILDINGS, 19_631, (validation,))
    second = replace(
        first,
        name="buildings-second",
        recipe=recipes.BUILDINGS_WIDE,
        steps=11_000,
        start=first,
        seed=1,
        mined=True,
    )
    parts = (train, replace(validation, repeats=2), town)
    return Plan(
        Trial("buildings-final", parts, recipes.BUILDINGS_FINISH, 2200, start=second, seed=2), [second]
    )


PLANS = {model: _buildings() if model == "buildings" else _small_changes(model) for model in CARDS}
