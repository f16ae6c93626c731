"""How each bundled model is trained, and on which held-out scenes its threshold is chosen."""

from __future__ import annotations

from dataclasses import dataclass

from imaf_core.models.bundled_cards import CARDS

from . import recipes
from .levers import building_levers, joint
from .trials import FOLDS, Part, Trial


@dataclass(frozen=True)
class Plan:
    final: Trial
    folds: list[Trial]  # trained alike, but without the scenes that they are scored on


def _small_changes(model: str, pack: str) -> Plan:
    def trial(fold: int | None) -> Trial:
        part, bands = Part(pack, fold=fold), CARDS[model].bands
        held_out = () if fold is None else (part.held_out(),)
        return Trial(
            f"{model}-final-{fold}", (part,), recipes.SPLICED, 1000, held_out, bands, start=joint(fold)
        )

    return Plan(trial(None), [trial(fold) for fold in range(FOLDS)])


def _buildings() -> Plan:
    parts = (
        Part("levir-train"),
        Part("levir-val"),
        Part("town-train"),
        Part("sztaki-train", only_unchanged=True),
    )
    final = Trial("buildings-final", parts, recipes.BUILDINGS, 15_000, (Part("town-train"),))
    return Plan(final, [building_levers()["pasted"]])


PLANS = {
    "buildings": _buildings(),
    "aerial": _small_changes("aerial", "sztaki-train"),
    "satellite-rgb": _small_changes("satellite-rgb", "oscd-rgb-train"),
    "sentinel2": _small_changes("sentinel2", "oscd-train"),
}
