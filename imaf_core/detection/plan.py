"""`imaf plan`: what a detection would do, from the files' headers alone."""

from __future__ import annotations

from typing import Any

from ..cards import IRMAD
from ..events import Feedback
from ..jobs.detection import PlanJob
from ..models.engines import likely_device
from ..parallel import usable_cores
from .predictor import enlarges
from .report import describe_grid, describe_notes
from .setup import set_up

# Core seconds for a million pixels, rounded from the speed benchmark.
_READING_A_BAND = 0.02
_NETWORKS = {"irmad": 0.03, "imaf-fast": 0.15, "imaf": 8.0, "ccsnet": 5.0}
_START_SECONDS = 1.0


def run(job: PlanJob, feedback: Feedback) -> dict[str, Any]:
    with set_up(job, feedback) as setup:
        card, pair = setup.card, setup.pair
        grid = pair.grid.cut(setup.area.window)
        device = "cpu" if card is IRMAD else likely_device(job.device)
        passes = (4 if job.thorough else 1) * (4 if enlarges(card, pair) else 1)
        passes *= 4 if card.network_settings.get("fine") else 1
        network = passes * _NETWORKS.get(card.network, 1) / (1 if device == "cpu" else 20)
        shrunk = (pair.grid.pixel_size or 1) / (pair.after_grid.pixel_size or 1)
        work = grid.width * grid.height / 1e6 * (network + _READING_A_BAND * len(pair.bands) * shrunk**2)
        return {
            "model": {"name": card.name, "finds": card.finds, "terms": card.terms},
            "bands": list(pair.bands),
            "grid": describe_grid(grid, pair.layout.pixel_size),
            "overlap": pair.layout.overlap,
            "device": device,
            "seconds": _START_SECONDS + work / (job.threads or usable_cores()),
            **describe_notes(feedback),
        }


def describe(plan: dict[str, Any]) -> str:
    grid = plan["grid"]
    size = f" of {grid['pixel_size_m']:.3g} m" if grid["pixel_size_m"] else ""
    return (
        f"Model:   {plan['model']['name']}\n"
        f"Bands:   {', '.join(plan['bands'])}\n"
        f"Grid:    {grid['width']} × {grid['height']} pixels{size}\n"
        f"Overlap: {plan['overlap']:.0%} of the later date\n"
        f"Device:  {plan['device']}, roughly {plan['seconds']:.0f} s"
    )
