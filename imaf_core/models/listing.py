"""`imaf models`: the bundled models' cards, or one model's."""

from __future__ import annotations

import dataclasses
import textwrap
from typing import Any

from ..cards import built_in_cards, read_card
from ..events import Feedback
from ..jobs.detection import ModelsJob

_LINES = {
    "finds": "Finds",
    "ignores": "Ignores",
    "imagery": "Imagery",
    "bands": "Bands",
    "smallest_change": "Smallest change",
    "training_data": "Trained on",
    "terms": "Terms",
    "figures": "Figures",
}


def run(job: ModelsJob, feedback: Feedback) -> dict[str, Any]:
    cards = [read_card(job.model)] if job.model else built_in_cards()
    return {"models": [dataclasses.asdict(card) for card in cards]}


def describe(result: dict[str, Any]) -> str:
    return "\n\n".join(map(_described, result["models"]))


def _described(card: dict[str, Any]) -> str:
    figures = "; ".join(f"{name} {value:.3g}" for name, value in card["figures"].items())
    texts = {**card, "bands": ", ".join(card["bands"]), "figures": figures}
    lines = [
        textwrap.fill(texts[key], 100, initial_indent=f"  {label:<17}", subsequent_indent=" " * 19)
        for key, label in _LINES.items()
        if texts[key]
    ]
    return "\n".join([": ".join(filter(None, (card["name"], card["title"]))), *lines])
